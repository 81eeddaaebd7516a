/* SPDX-License-Identifier: MIT */
/* tdmactl apply: make the machine as its configuration file says. */
#ifndef TDMACTL_APPLY_H
#define TDMACTL_APPLY_H

int run_apply(char **args);

#endif /* TDMACTL_APPLY_H */
