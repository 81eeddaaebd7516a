/* SPDX-License-Identifier: MIT */
/* tdmactl clients: list the clients and the memory that each holds. */
#ifndef TDMACTL_CLIENTS_H
#define TDMACTL_CLIENTS_H

#include "record.h"

int run_clients(char **args);

/* Largest first, counting used, exported and quarantined memory. */
void sort_by_held_bytes(struct records *clients);

/* Print a heading, at most @max_rows clients, and one line that sums up the rest. */
void show_clients(const struct records *clients, uint64_t max_rows);

/* Print how much of the pools is held by others than @clients: other users or closed clients. */
void show_unlisted(const struct records *clients);

#endif /* TDMACTL_CLIENTS_H */
