/* SPDX-License-Identifier: MIT */
/* tdmactl why: explain failed allocations, suggest a fix, and list the largest clients. */
#ifndef TDMACTL_WHY_H
#define TDMACTL_WHY_H

int run_why(char **args);

#endif /* TDMACTL_WHY_H */
