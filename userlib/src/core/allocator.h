/* SPDX-License-Identifier: MIT */
/*
 * The core layer. An allocator is what tdma_open() returns: a ledger, a store (store.h), thread
 * caches, and a list of fences (fence.h). A buffer is what it hands out (buffer.h): a small one is
 * a block of a slab, a large one is an extent of the arena, and an import is a file (import.h). A
 * request that neither a thread cache nor the heap can serve takes the slow path (slow_path.h). A
 * reporter or a recorder traces each allocation and free (trace.h).
 *
 * An allocator is destroyed once it is closed and has no buffer and no fence. Its struct is then
 * recycled but never freed, because its ledger must outlive any stale pointer.
 * Documentation/library-design.md has the lock order.
 */
#ifndef TDMA_CORE_ALLOCATOR_H
#define TDMA_CORE_ALLOCATOR_H

#include "core/pending.h"
#include "core/store.h"
#include "small/cache.h"

/* What the ledger's lock guards besides the ledger. It is all zero in an unused allocator. */
struct tdma_state {
	struct tdma_store *store;	/* NULL in a forked child until it allocates */
	bool instrumented;		/* debug mode, tracing or a sanitizer: no fast path */
	bool closed;
	bool has_reporter;

	struct tdma_config config;
	struct tdma_store *inherited;	/* from the processes that forked this one */
	struct tdma_ring *imports;	/* live or fenced; see import.h */
	size_t imported_bytes;
	struct tdma_recorder *recorder;
	struct tdma_fences fences;
	size_t total_bytes;		/* see tdma_store_total() */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it avoids false sharing */
struct tdma_allocator {
	struct tdma_ledger ledger;
	struct tdma_state state;
	atomic_bool detached;
	bool in_use;
	atomic_size_t handles;

	struct tdma_lock poll_lock;	/* held while fences are called */

	struct tdma_lock report_lock;	/* guards the next two, and is held during the call */
	void (*report)(void *context, const struct tdma_event *event);
	void *report_context;

	struct tdma_allocator *next;	/* never changes */
	struct tdma_allocator *next_unused;

	struct tdma_caches caches;	/* last, as it starts a cache line */
} __cache_aligned;

_Static_assert(!offsetof(struct tdma_allocator, ledger), "the two casts below map NULL to NULL");

static inline struct tdma_ledger *tdma_ledger_of(struct tdma_allocator *a)
{
	return (struct tdma_ledger *)a;
}

static inline struct tdma_allocator *tdma_allocator_of(struct tdma_ledger *ledger)
{
	return (struct tdma_allocator *)ledger;
}

static inline void tdma_allocator_lock(struct tdma_allocator *a)
{
	tdma_lock(&a->ledger.lock);
}

static inline void tdma_allocator_unlock(struct tdma_allocator *a)
{
	tdma_unlock(&a->ledger.lock);
}

#define tdma_assert_locked(a) tdma_assert_held(&(a)->ledger.lock)

/* Guards the default allocator. */
extern __internal struct tdma_lock tdma_default_lock;
/* Held while an allocator is added, so that a fork sees all of it or none. */
extern __internal struct tdma_lock tdma_open_lock;
extern __internal struct tdma_allocator *_Atomic tdma_allocators;

/* This includes the unused ones. */
#define tdma_for_each_allocator(a) \
	for (struct tdma_allocator *(a) = load_acquire(&tdma_allocators); (a); (a) = (a)->next)

/* The allocator's own store, and then the inherited ones. */
#define tdma_for_each_store(each, a)							\
	for (struct tdma_store *(each) = (a)->state.store ?: (a)->state.inherited; (each);	\
	     (each) = (each)->arena.inherited ? (each)->next : (a)->state.inherited)

/* Returns a locked allocator that owns @config and has no store yet, or NULL. */
struct tdma_allocator *tdma_allocator_create_locked(const struct tdma_config *config);

/* The rest need the lock. */

/* Gives @a its store, over @backend. On success the store owns @backend. */
int tdma_allocator_attach(struct tdma_allocator *a, struct tdma_backend_handle *backend);
/* The same, over the backend that its options name. */
int tdma_allocator_open_backend(struct tdma_allocator *a);
/* In a forked child: moves its store to the inherited ones. */
void tdma_allocator_inherit_store(struct tdma_allocator *a);
/* Turns the fast paths on or off, after a close or when a reporter or a recorder comes or goes. */
void tdma_update_fast_paths(struct tdma_allocator *a);

/* After the lock was taken for a large buffer; @contended is what tdma_lock() returned. */
static inline void tdma_count_large_lock(struct tdma_allocator *a, bool contended)
{
	if (unlikely(contended | a->caches.cpu.contention | a->caches.cpu.cooldown) &&
	    a->caches.slabs && a->caches.enabled && !a->state.instrumented)
		tdma_cpu_heaps_count_lock(&a->caches.cpu, a->caches.slabs->arena, contended,
					  a->state.total_bytes);
}

/* Destroys the inherited stores that have no buffer left. */
void tdma_destroy_empty_inherited(struct tdma_allocator *a);
/* Destroys @a if it is closed, and has no buffer and no fence. The lock stays held. */
void tdma_destroy_if_unused(struct tdma_allocator *a);

#endif /* TDMA_CORE_ALLOCATOR_H */
