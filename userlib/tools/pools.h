/* SPDX-License-Identifier: MIT */
/* tdmactl pools: a summary of each pool. */
#ifndef TDMACTL_POOLS_H
#define TDMACTL_POOLS_H

#include "record.h"

int run_pools(char **args);

/* Returns the number of lines printed. */
int show_pool(const struct record *pool);

#endif /* TDMACTL_POOLS_H */
