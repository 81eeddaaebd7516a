/* SPDX-License-Identifier: MIT */
/*
 * An allocator, and how long it lives. Documentation/library-design.md has the
 * order of the locks.
 *
 * The struct is recycled but never freed. So whoever finds a pointer to one, in
 * the map or in a thread's cache, may take its lock and then look again.
 */
#ifndef TDMA_ALLOCATOR_H
#define TDMA_ALLOCATOR_H

#include "arena/map.h"
#include "backend/options.h"
#include "base/lock.h"

struct tdma_fences {
	struct tdma_fence *first, **end;	/* oldest first */
	size_t count;
	size_t survivors;			/* of the last poll */
	uint64_t last_serial;
};

/* All that @lock guards. Sizes are allocated sizes. */
struct tdma_state {
	struct tdma_arena *arena;	/* NULL in a forked child until it allocates */
	size_t taken;			/* in live buffers and in threads' caches */
	size_t limit;			/* SIZE_MAX for none */
	size_t peak;
	size_t largest;
	uint64_t allocations;		/* less those that caches have yet to hand in */
	bool watched;			/* something has to see each buffer come and go */
	bool scattered;			/* see tdma_caches_review() */
	bool closed;
	bool has_reporter;

	struct tdma_config config;
	struct tdma_arena *inherited;	/* from the processes that forked this one */
	struct tdma_cache *caches;
	struct tdma_recorder *recorder;
	struct tdma_fences fences;
	size_t fenced;
	size_t total;
	size_t bookkeeping;		/* less what the heaps and the map use */
	char damage[128];		/* the first that was noticed */
};

struct tdma_allocator {
	struct tdma_lock lock;
	atomic_bool detached;
	atomic_bool in_use;
	struct tdma_state state;
	atomic_size_t handles;

	struct tdma_lock poll_lock;	/* held while fences are called */

	struct tdma_lock report_lock;	/* guards these two, and is held while they are used */
	void (*report)(void *context, const struct tdma_event *event);
	void *report_context;

	struct tdma_allocator *next;	/* never changes */
} __cache_aligned;

/* Guards the default allocator. */
extern __internal struct tdma_lock tdma_default_lock;
/* Held while an allocator is made, so that a fork sees all of it or none. */
extern __internal struct tdma_lock tdma_open_lock;
extern __internal struct tdma_allocator *_Atomic tdma_allocators;

/* Unused ones too, which have no arenas and nothing else. */
#define tdma_for_each_allocator(a) \
	for (struct tdma_allocator *(a) = load_acquire(&tdma_allocators); (a); (a) = (a)->next)

/* Locks and returns the allocator that owns the granule at @addr, or returns NULL. */
static inline struct tdma_allocator *tdma_lock_owner(uintptr_t addr)
{
	struct tdma_allocator *a;

	while ((a = tdma_map_allocator(addr))) {
		tdma_lock(&a->lock);
		if (likely(tdma_map_allocator(addr) == a))
			break;
		tdma_unlock(&a->lock);
	}
	return a;
}

/* The rest need the lock. */

static inline bool tdma_within_limit(const struct tdma_state *state, size_t more)
{
	return state->taken <= state->limit && more <= state->limit - state->taken;
}

static inline void tdma_count_taken(struct tdma_state *state, size_t bytes)
{
	state->taken += bytes;
	state->peak = max_size(state->peak, state->taken);
}

static inline void tdma_count_allocation(struct tdma_state *state, size_t bytes)
{
	tdma_count_taken(state, bytes);
	state->largest = max_size(state->largest, bytes);
	state->allocations++;
}

/* To be called when a reporter or a recorder comes or goes. */
void tdma_update_watched(struct tdma_allocator *a);
/* Gives @a an arena over @source, which it takes over. Returns 0 or as tdma_fail(). */
int tdma_attach_source(struct tdma_allocator *a, struct tdma_source *source);
void tdma_drop_empty_inherited(struct tdma_allocator *a);
/* To be called after memory has come back: it may be the end of a closed allocator. */
void tdma_settle(struct tdma_allocator *a);

#endif /* TDMA_ALLOCATOR_H */
