// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "arena/grow.h"
#include "base/cancel.h"
#include "heap/check.h"
#include "small/cpu_heap.h"
#include "small/use.h"

#define MOST_HEAPS	128	/* further processors share them */
#define LEAST_CHUNK	(4 * GRANULE)

/* Each wait for the lock adds to the score, and each use without one takes one off. */
#define CONTENTION_PER_WAIT	64
#define CONTENTION_TO_START	256
/* A workload that keeps dissolving the heaps pays for that only once in so many calls. */
#define COOLDOWN		4096
/* A heap that is dissolved sooner has cost more than it saved. */
#define WORTHWHILE_ALLOCATIONS	64
/* If one heap alone borrows this many chunks in a row, the other threads have probably gone. */
#define LONGEST_STREAK		16

/*
 * Invariants, while arena is not NULL:
 *
 *   heap.owned_bytes == the sum of the chunks
 *   nr_stashed >= 2 * nr_buffers, so that dissolving needs no malloc()
 */
struct tdma_cpu_heap {
	struct tdma_lock lock;
	struct tdma_arena *arena;
	size_t nr_buffers;
	uint64_t allocations;
	size_t largest_allocation;
	struct tdma_descriptors stash;	/* spare descriptors of the arena's heap */
	size_t nr_stashed;
	struct tdma_heap heap;
} __cache_aligned;

#define for_each_heap(cpu, set) \
	for (struct tdma_cpu_heap *(cpu) = (set)->heaps; \
	     (cpu) && (cpu) < (set)->heaps + (set)->nr_heaps; (cpu)++)

static struct tdma_cpu_heap *lock_local(struct tdma_cpu_heaps *set)
{
	struct tdma_cpu_heap *cpu = &set->heaps[sched_getcpu() & (set->nr_heaps - 1)];

	tdma_lock(&cpu->lock);
	return cpu;
}

static void *place(struct tdma_cpu_heap *cpu, size_t size, size_t align)
{
	size_t span = align_up(size, align);
	struct tdma_extent *e;
	uintptr_t start;

	tdma_assert_held(&cpu->lock);
	if (cpu->nr_stashed < 2 * (cpu->nr_buffers + 1) || tdma_heap_preload(&cpu->heap))
		return NULL;
	e = cpu->arena->slack ? tdma_heap_fit_with_slack(&cpu->heap, span, align) :
				tdma_heap_fit(&cpu->heap, span, align);
	if (!e)
		return NULL;
	start = align_up(e->offset, align);
	e = tdma_heap_take(&cpu->heap, e, start,
			   span + tdma_arena_slack_at(cpu->arena, start + span));
	tdma_large_init(e, size, false);
	cpu->nr_buffers++;
	cpu->allocations++;
	cpu->largest_allocation = max_size(cpu->largest_allocation, span);
	return (void *)e->offset;
}

void *tdma_cpu_heap_alloc(struct tdma_cpu_heaps *set, size_t size, size_t align)
{
	struct tdma_cpu_heap *cpu = lock_local(set);
	void *ptr = place(cpu, size, align);

	tdma_unlock(&cpu->lock);
	return ptr;
}

static bool is_sparse(const struct tdma_cpu_heap *cpu)
{
	return cpu->heap.owned_bytes > 2 * cpu->heap.used_bytes + LEAST_CHUNK;
}

bool tdma_cpu_heap_free(struct tdma_cpu_heaps *set, struct tdma_map_leaf *leaf, uintptr_t addr,
			bool *now_sparse)
{
	_Atomic uint8_t *borrower = &tdma_map_granule(leaf, addr)->borrower;
	size_t number = load_acquire(borrower);
	struct tdma_extent *e = NULL;
	struct tdma_cpu_heap *cpu;
	bool freed;

	if (!number)
		return false;
	cpu = &set->heaps[number - 1];
	tdma_lock(&cpu->lock);
	if (load_relaxed(borrower) == number && cpu->arena == tdma_map_arena(leaf, addr))
		e = tdma_map_large(leaf, addr);
	freed = tdma_is_plain_buffer(e, addr);
	if (freed) {
		tdma_map_remove_large(addr);
		tdma_heap_put(&cpu->heap, e, false);
		cpu->nr_buffers--;
		*now_sparse = is_sparse(cpu);
	}
	tdma_unlock(&cpu->lock);
	return freed;
}

static void set_borrower(const struct tdma_extent *chunk, size_t number)
{
	for (uintptr_t addr = chunk->offset; addr < tdma_extent_end(chunk); addr += GRANULE)
		store_release(&tdma_map_granule_of(addr)->borrower, number);
}

/* Makes @e, of the arena's heap, what @inner is in the CPU heap. Damage is kept as it is. */
static void take_over(struct tdma_arena *arena, struct tdma_extent *e,
		      const struct tdma_extent *inner)
{
	if (inner->kind == TDMA_EXTENT_FREE) {
		tdma_ledger_uncharge(arena->ledger, e->size);
		tdma_arena_put(arena, e, false);
		return;
	}
	tdma_map_remove_large(e->offset);
	tdma_large_init(e, load_relaxed(&inner->requested), false);
	e->checksum = inner->checksum;
	tdma_ledger_uncharge(arena->ledger, tdma_large_slack(arena, e));
}

/* Cuts @chunk as the CPU heap has cut it, from @inner on. Returns the extent after its last. */
static const struct tdma_extent *dissolve_chunk(struct tdma_arena *arena, struct tdma_extent *chunk,
						const struct tdma_extent *inner)
{
	set_borrower(chunk, 0);
	while (inner->size < chunk->size) {
		struct tdma_extent *rest = tdma_heap_split(&arena->heap, chunk, inner->size);

		take_over(arena, chunk, inner);
		chunk = rest;
		inner = inner->next;
	}
	take_over(arena, chunk, inner);
	return inner->next;
}

static void dissolve(struct tdma_cpu_heap *cpu)
{
	struct tdma_arena *arena = cpu->arena;

	tdma_assert_arena_locked(arena);
	tdma_assert_held(&cpu->lock);
	tdma_assert(!tdma_heap_check(&cpu->heap) && cpu->nr_stashed >= 2 * cpu->nr_buffers);
	for (; cpu->nr_stashed; cpu->nr_stashed--)
		tdma_descriptor_put(&arena->heap.descriptors, tdma_descriptor_get(&cpu->stash));
	for (const struct tdma_extent *e = cpu->heap.head.next; e->kind != TDMA_EXTENT_END;) {
		struct tdma_granule *first;
		struct tdma_extent *chunk;

		if (e->kind == TDMA_EXTENT_HOLE) {
			e = e->next;
			continue;
		}
		first = tdma_map_granule_of(e->offset);
		chunk = first->data;
		first->data = NULL;
		e = dissolve_chunk(arena, chunk, e);
	}
	tdma_heap_destroy(&cpu->heap);
	tdma_ledger_count(arena->ledger, cpu->allocations, cpu->largest_allocation);
	cpu->arena = NULL;
	cpu->nr_buffers = 0;
	cpu->allocations = 0;
	cpu->largest_allocation = 0;
}

void tdma_cpu_heaps_stop(struct tdma_cpu_heaps *set)
{
	if (!set->arena)
		return;
	store_relaxed(&set->active, false);
	for_each_heap(cpu, set) {
		if (!cpu->arena)
			continue;
		tdma_lock(&cpu->lock);
		dissolve(cpu);
		tdma_unlock(&cpu->lock);
	}
	set->arena = NULL;
	set->last_borrower = NULL;
	set->contention = 0;
	set->cooldown = COOLDOWN;
}

void tdma_cpu_heaps_dissolve_sparse(struct tdma_cpu_heaps *set)
{
	bool premature = false;

	for_each_heap(cpu, set) {
		if (!cpu->arena)
			continue;
		tdma_lock(&cpu->lock);
		if (is_sparse(cpu)) {
			premature |= cpu->allocations < WORTHWHILE_ALLOCATIONS;
			dissolve(cpu);
		}
		tdma_unlock(&cpu->lock);
	}
	if (premature)
		tdma_cpu_heaps_stop(set);
}

static int start(struct tdma_cpu_heap *cpu, struct tdma_arena *arena)
{
	size_t length = arena->heap.tail.offset - arena->base;

	if (tdma_heap_init(&cpu->heap, arena->base, length, length))
		return -ENOMEM;
	cpu->arena = arena;
	return 0;
}

/* Enough for twice as many buffers, so that it is seldom needed again. */
static int fill_stash(struct tdma_cpu_heap *cpu)
{
	struct tdma_heap *from = &cpu->arena->heap;

	for (; cpu->nr_stashed < 4 * (cpu->nr_buffers + 4); cpu->nr_stashed++) {
		if (tdma_heap_preload(from))
			return -ENOMEM;
		tdma_descriptor_put(&cpu->stash, tdma_descriptor_get(&from->descriptors));
	}
	return 0;
}

static bool is_roomy(const struct tdma_ledger *ledger, size_t more, size_t total_bytes)
{
	return ledger->limit == SIZE_MAX && ledger->allocated_bytes + more < total_bytes / 2;
}

static int borrow_chunk(struct tdma_cpu_heaps *set, struct tdma_cpu_heap *cpu, size_t least,
			size_t total_bytes)
{
	size_t size = align_up(max_size(least, cpu->heap.used_bytes / 8), GRANULE), dirty;
	struct tdma_arena *arena = cpu->arena;
	struct tdma_extent *chunk, *e;

	set->streak = set->last_borrower == cpu ? set->streak + 1 : 0;
	set->last_borrower = cpu;
	if (set->streak == LONGEST_STREAK)
		return TDMA_NO_ROOM;
	size = max_size(size, LEAST_CHUNK);
	if (!is_roomy(arena->ledger, size, total_bytes) || tdma_heap_preload(&cpu->heap))
		return TDMA_NO_ROOM;
	chunk = tdma_arena_take(arena, size, GRANULE, &dirty);
	if (!chunk && !tdma_arena_grow(arena, size, GRANULE, TDMA_GRANT_FREE_ONLY))
		chunk = tdma_arena_take(arena, size, GRANULE, &dirty);
	if (!chunk)
		return TDMA_NO_ROOM;
	store_relaxed(&chunk->use, TDMA_USE_CHUNK);
	tdma_map_granule_of(chunk->offset)->data = chunk;
	tdma_ledger_charge(arena->ledger, size);
	set_borrower(chunk, cpu - set->heaps + 1);

	e = tdma_heap_next_hole(&cpu->heap, chunk->offset);
	e = tdma_heap_adopt(&cpu->heap, e, chunk->offset, size);
	e->starts_range = true;
	tdma_heap_put(&cpu->heap, e, false);
	return 0;
}

void *tdma_cpu_heap_grow_and_alloc(struct tdma_cpu_heaps *set, size_t size, size_t align,
				   size_t total_bytes)
{
	struct tdma_cpu_heap *cpu;
	void *ptr = NULL;
	bool sparse;

	if (!set->arena)
		return NULL;
	tdma_assert_arena_locked(set->arena);
	cpu = lock_local(set);
	if ((cpu->arena || !start(cpu, set->arena)) && !fill_stash(cpu)) {
		ptr = place(cpu, size, align);
		if (!ptr && !borrow_chunk(set, cpu, size + cpu->arena->slack, total_bytes))
			ptr = place(cpu, size, align);
	}
	sparse = ptr && is_sparse(cpu);
	tdma_unlock(&cpu->lock);
	if (!ptr)
		tdma_cpu_heaps_stop(set);
	else if (sparse)
		tdma_cpu_heaps_dissolve_sparse(set);
	return ptr;
}

static __cold_path void activate(struct tdma_cpu_heaps *set, struct tdma_arena *arena)
{
	if (!set->heaps) {
		TDMA_DEFER_CANCEL;
		size_t processors = min_size(get_nprocs_conf(), MOST_HEAPS);
		size_t count = (size_t)1 << highest_bit(2 * processors - 1);

		set->heaps = aligned_alloc(CACHE_LINE, count * sizeof(*set->heaps));
		if (!set->heaps)
			return;
		memset(set->heaps, 0, count * sizeof(*set->heaps));
		set->nr_heaps = count;
	}
	set->arena = arena;
	store_release(&set->active, true);
}

void tdma_cpu_heaps_count_lock(struct tdma_cpu_heaps *set, struct tdma_arena *arena,
			       bool contended, size_t total_bytes)
{
	tdma_assert_arena_locked(arena);
	if (set->arena)
		return;
	if (set->cooldown)
		set->cooldown--;
	else if (contended)
		set->contention = min_size(set->contention + CONTENTION_PER_WAIT,
					   CONTENTION_TO_START);
	else
		set->contention--;
	if (set->contention == CONTENTION_TO_START && is_roomy(arena->ledger, 0, total_bytes))
		activate(set, arena);
}

void tdma_cpu_heaps_reset_locks(struct tdma_cpu_heaps *set)
{
	for_each_heap(cpu, set)
		cpu->lock = (struct tdma_lock){};
}

void tdma_cpu_heaps_add_stats(struct tdma_cpu_heaps *set, struct tdma_stats *stats)
{
	for_each_heap(cpu, set) {
		stats->bookkeeping_bytes += sizeof(*cpu);
		if (!cpu->arena)
			continue;
		tdma_lock(&cpu->lock);
		stats->allocations += cpu->allocations;
		if (cpu->largest_allocation > stats->largest_allocation)
			stats->largest_allocation = cpu->largest_allocation;
		stats->bytes_in_use -= cpu->heap.owned_bytes - cpu->heap.used_bytes;
		stats->bookkeeping_bytes += tdma_heap_bookkeeping(&cpu->heap);
		tdma_unlock(&cpu->lock);
	}
}
