/* SPDX-License-Identifier: MIT */
/*
 * A ledger is the lock and the counters that an allocator shares with its arenas. It is never
 * freed, so whoever finds a pointer to one, in the page map or in a thread cache, may take its lock
 * and then check that the pointer is still current.
 *
 * The counters change only through the functions here, all of which need the lock.
 */
#ifndef TDMA_ARENA_LEDGER_H
#define TDMA_ARENA_LEDGER_H

#include "base/lock.h"

struct tdma_tally {
	uint64_t added, removed;
	uint64_t peak;			/* of added - removed */
};

/*
 * Invariants, in allocated sizes:
 *
 *   allocated_bytes == live buffers + blocks in thread caches
 *   fenced_bytes == buffers that are freed, but that a fence still holds
 *   peak_bytes >= allocated_bytes
 */
struct tdma_ledger {
	struct tdma_lock lock;
	size_t allocated_bytes;
	size_t limit;			/* on allocated_bytes; SIZE_MAX for none */
	bool limit_counts_fenced;	/* it is on fenced_bytes too */
	size_t peak_bytes;
	size_t largest_allocation;
	uint64_t allocations;		/* without those that only thread caches have counted yet */
	size_t fenced_bytes;
	size_t bookkeeping_bytes;	/* from tdma_ledger_malloc() */
	struct tdma_tally grants, granted_bytes;	/* those that are kept whole, and imports */
	char damage[128];		/* the first corruption that was found, or "" */
};

static inline bool tdma_within_limit(const struct tdma_ledger *ledger, size_t more)
{
	size_t counted = ledger->allocated_bytes;

	tdma_assert_held(&ledger->lock);
	if (ledger->limit_counts_fenced)
		counted += ledger->fenced_bytes;
	return counted <= ledger->limit && more <= ledger->limit - counted;
}

static inline void tdma_ledger_charge(struct tdma_ledger *ledger, size_t bytes)
{
	tdma_assert_held(&ledger->lock);
	ledger->allocated_bytes += bytes;
	ledger->peak_bytes = max_size(ledger->peak_bytes, ledger->allocated_bytes);
}

static inline void tdma_ledger_uncharge(struct tdma_ledger *ledger, size_t bytes)
{
	tdma_assert_held(&ledger->lock);
	tdma_assert(bytes <= ledger->allocated_bytes);
	ledger->allocated_bytes -= bytes;
}

/* Counts @count allocations, each of @bytes. */
static inline void tdma_ledger_count(struct tdma_ledger *ledger, uint64_t count, size_t bytes)
{
	tdma_assert_held(&ledger->lock);
	ledger->allocations += count;
	if (count)
		ledger->largest_allocation = max_size(ledger->largest_allocation, bytes);
}

static inline void tdma_ledger_add_buffer(struct tdma_ledger *ledger, size_t bytes)
{
	tdma_ledger_charge(ledger, bytes);
	tdma_ledger_count(ledger, 1, bytes);
}

void tdma_ledger_add_fenced(struct tdma_ledger *ledger, size_t bytes);
void tdma_ledger_remove_fenced(struct tdma_ledger *ledger, size_t bytes);
void tdma_ledger_add_grant(struct tdma_ledger *ledger, size_t bytes);
void tdma_ledger_remove_grant(struct tdma_ledger *ledger, size_t bytes);

/* For a new allocator. A @limit of 0 means none, here and below. */
void tdma_ledger_reset(struct tdma_ledger *ledger, size_t limit, bool limit_counts_fenced);
void tdma_ledger_set_limit(struct tdma_ledger *ledger, size_t limit);
void tdma_ledger_clear_stats(struct tdma_ledger *ledger);

/*
 * Ordinary memory that counts as bookkeeping. It is not zeroed. @align is CACHE_LINE, or no more
 * than malloc() gives. Freeing NULL does nothing.
 */
void *tdma_ledger_malloc(struct tdma_ledger *ledger, size_t size, size_t align);
void tdma_ledger_free(struct tdma_ledger *ledger, void *ptr, size_t size);

#define tdma_ledger_new(ledger, type) tdma_ledger_malloc(ledger, sizeof(type), _Alignof(type))

/* Keeps the first such message, for tdma_check(). */
void tdma_note_damage(struct tdma_ledger *ledger, const char *fmt, ...)
	__attribute__((cold, format(printf, 2, 3)));

#endif /* TDMA_ARENA_LEDGER_H */
