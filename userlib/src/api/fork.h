/* SPDX-License-Identifier: MIT */
#ifndef TDMA_API_FORK_H
#define TDMA_API_FORK_H

/* Installs the fork handlers. Returns 0 or -ENOMEM. */
int tdma_fork_init(void);

#endif /* TDMA_API_FORK_H */
