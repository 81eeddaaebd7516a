/* SPDX-License-Identifier: MIT */
/* tdmactl run: execute a program with the preload library. */
#ifndef TDMACTL_RUN_H
#define TDMACTL_RUN_H

int run_program(char **args);

#endif /* TDMACTL_RUN_H */
