/* SPDX-License-Identifier: MIT */
/* tdmactl clients: list the clients and files, and the memory that each holds. */
#ifndef TDMACTL_CLIENTS_H
#define TDMACTL_CLIENTS_H

#include "record.h"

int run_clients(char **args);

/*
 * The clients and files, largest first, counting used, exported and quarantined
 * memory. Files have their paths, so free the result with free_located().
 */
struct records list_holders(void);

/* Print a heading, at most @max_rows holders, and one line that sums up the rest. */
void show_holders(const struct records *holders, uint64_t max_rows);

/* Print how much of the pools is held by others than @holders: other users or closed clients. */
void show_unlisted(const struct records *holders);

#endif /* TDMACTL_CLIENTS_H */
