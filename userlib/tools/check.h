/* SPDX-License-Identifier: MIT */
/* tdmactl check: diagnose the machine's set-up, and print the command that fixes each fault. */
#ifndef TDMACTL_CHECK_H
#define TDMACTL_CHECK_H

int run_check(char **args);

#endif /* TDMACTL_CHECK_H */
