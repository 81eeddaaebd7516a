/* SPDX-License-Identifier: MIT */
/*
 * TDMA_OPEN_FORK_COPY over a window that a fork shares. The child replaces the window with a
 * private copy of the used extents, while the parent waits in fork(). So the memory for the copy is
 * the child's, and running out of it does not harm the parent.
 *
 * The fork handlers call these, in this order, with every allocator locked.
 */
#ifndef TDMA_CORE_SNAPSHOT_H
#define TDMA_CORE_SNAPSHOT_H

void tdma_snapshots_prepare(void);
/* In the parent: returns once the child has its copies, or has died, or the fork has failed. */
void tdma_snapshots_wait(void);
/* In the child, before its stores become inherited ones. */
void tdma_snapshots_take(void);

#endif /* TDMA_CORE_SNAPSHOT_H */
