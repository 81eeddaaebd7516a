/* SPDX-License-Identifier: MIT */
#ifndef TDMA_FORK_H
#define TDMA_FORK_H

#include <stdbool.h>

/* Installs the fork handlers, and returns whether that worked. */
bool tdma_fork_init(void);

#endif /* TDMA_FORK_H */
