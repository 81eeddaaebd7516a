/* SPDX-License-Identifier: MIT */
/* tdmactl top: a live view of the pools and their clients. */
#ifndef TDMACTL_TOP_H
#define TDMACTL_TOP_H

int run_top(char **args);

#endif /* TDMACTL_TOP_H */
