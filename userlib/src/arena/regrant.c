// SPDX-License-Identifier: MIT
/*
 * How an arena that keeps its grants whole gets room for a request. No buffer can cross the end of
 * a grant, so each end wastes some memory, and each grant costs a registration. Hence:
 *
 * - A new grant has room for several more such requests, so that grants are large and few. That
 *   part is speculative: it takes only free granules, and shrinks when it is refused.
 * - Empty grants are raw material, like holes. Neighbours are registered again as one, together
 *   with as much of the holes beside them as is missing, and what is left over goes back.
 * - The lowest place comes first, which keeps the grants next to each other.
 *
 * The holes are obtained before anything is unregistered, so a shortage changes nothing.
 */
#include "arena/grant.h"
#include "arena/holes.h"
#include "arena/regrant.h"
#include "base/error.h"

/* A new grant is about this fraction of the busy ones, which makes their number logarithmic. */
#define FLOOR_FRACTION	20
/* It grows further while rounding it up to granules would waste more than this fraction of it. */
#define WASTE_FRACTION	32
/* io_uring registers no more at once. */
#define LARGEST_FLOOR	((size_t)1 << 30)
/* About this much may count as in use only because a thread's cache holds it. */
#define CACHED_BYTES	(2 * GRANULE)
/* Each costs a flush of the caches, so after these it waits for new churn. */
#define MOST_PUT_OFFS	64

struct growth {
	size_t size, align;	/* of the request */
	size_t least;		/* the shortest grant that holds it */
	size_t length;		/* of the grant to try */
	unsigned int flags;	/* for the backend */
	bool optional;		/* the caller can do without it */
};

static size_t excess(size_t a, size_t b)
{
	return a > b ? a - b : 0;
}

/* The length of a grant for as many such requests as fit in @bytes, and at least one. */
static size_t whole_requests(const struct growth *growth, size_t bytes)
{
	size_t stride = align_up(growth->size, growth->align);

	return align_up(excess(bytes, growth->size) / stride * stride + growth->size, GRANULE);
}

/* Speculation stays within the budget and the limit, and within a quarter of the backend. */
static size_t preferred_length(const struct tdma_arena *arena, const struct growth *growth)
{
	size_t busy = arena->heap.owned_bytes - arena->registry.empty_bytes;
	size_t stride = align_up(growth->size, growth->align);
	size_t spare = min_size(tdma_backend_capacity(arena->backend) / 4,
				excess(tdma_registry_budget(&arena->registry), busy));
	size_t most = min_size(growth->least + min_size(spare, LARGEST_FLOOR),
			       excess(arena->ledger->limit, arena->ledger->allocated_bytes));
	size_t length = whole_requests(growth, min_size(align_up(busy / FLOOR_FRACTION, GRANULE),
							min_size(most, LARGEST_FLOOR)));

	while (stride <= length && length % stride > length / WASTE_FRACTION) {
		size_t longer = align_up(length - length % stride + stride, GRANULE);

		if (longer > most)
			break;
		length = longer;
	}
	return length;
}

static int register_as_empty(struct tdma_arena *arena, struct growth *growth, struct tdma_extent *e,
			     bool fresh)
{
	int err = tdma_arena_register(arena, e, growth->size, growth->optional);

	if (err > 0)
		growth->length = growth->least;
	if (err)
		return err;
	tdma_arena_poison(arena, e->offset, e->size);
	e = tdma_heap_put(&arena->heap, e,
			  fresh && arena->backend->grants_zeroed && !arena->poisons);
	tdma_registry_add_empty(&arena->registry, e);
	return 0;
}

static int add_anywhere(struct tdma_arena *arena, struct growth *growth)
{
	struct tdma_grant_request request = {
		.length = growth->length,
		.align = growth->align > GRANULE ? growth->align : GRANULE,
		.flags = growth->flags,
	};
	struct tdma_extent *e;

	return tdma_arena_obtain(arena, &request, &e) ?: register_as_empty(arena, growth, e, true);
}

/*
 * The next two work on a range that has only holes and empty grants, and so each used extent in it
 * is one that they have just obtained. @before is an extent below the range that they do not touch.
 */

static int obtain_holes(struct tdma_arena *arena, struct tdma_extent *before, uintptr_t start,
			uintptr_t end, unsigned int flags)
{
	struct tdma_extent *e;
	int err = 0;

	for (e = before->next; !err && e->offset < end; e = e->next) {
		uintptr_t from = max_size(e->offset, start), to = min_size(tdma_extent_end(e), end);
		struct tdma_grant_request request = {
			.offset = from - arena->base,
			.length = to - from,
			.flags = flags | TDMA_GRANT_AT,
		};

		if (e->kind == TDMA_EXTENT_HOLE && from < to)
			err = tdma_arena_obtain(arena, &request, &e);
	}
	for (e = before; err && e->next->offset < end;) {
		if (e->next->kind != TDMA_EXTENT_USED) {
			e = e->next;
		} else {
			/* That may merge @e, if it is a hole. */
			struct tdma_extent *stable = e->kind == TDMA_EXTENT_HOLE ? e->prev : e;

			tdma_arena_give_back(arena, e->next);
			e = stable;
		}
	}
	return err;
}

/* Returns one used extent that covers the range, and all of the empty grants that it touches. */
static struct tdma_extent *absorb_empty(struct tdma_arena *arena, struct tdma_extent *before,
					uintptr_t start, uintptr_t end)
{
	struct tdma_extent *e = before->next;

	while (tdma_extent_end(e) <= start)
		e = e->next;
	if (e->kind == TDMA_EXTENT_FREE)
		e = tdma_arena_unregister_empty(arena, e);
	while (tdma_extent_end(e) < end) {
		if (e->next->kind == TDMA_EXTENT_FREE)
			tdma_arena_unregister_empty(arena, e->next);
		tdma_heap_join(&arena->heap, e);
	}
	return e;
}

/* Gives back the parts of @e outside the range. Without the bookkeeping for that, they stay. */
static struct tdma_extent *cut_to(struct tdma_arena *arena, struct tdma_extent *e, uintptr_t start,
				  uintptr_t end)
{
	if (e->offset < start && !tdma_heap_preload(&arena->heap)) {
		struct tdma_extent *front = e;

		e = tdma_heap_split(&arena->heap, front, start - front->offset);
		tdma_arena_give_back(arena, front);
	}
	if (tdma_extent_end(e) > end && !tdma_heap_preload(&arena->heap))
		tdma_arena_give_back(arena, tdma_heap_split(&arena->heap, e, end - e->offset));
	return e;
}

/* The end of the empty grants from @e on, and with @holes of those too. It stops at @enough. */
static uintptr_t reach(const struct tdma_extent *e, bool holes, uintptr_t enough)
{
	while (e->offset < enough &&
	       (tdma_is_empty_grant(e) || (holes && e->kind == TDMA_EXTENT_HOLE)))
		e = e->next;
	return min_size(e->offset, enough);
}

/* The length of the grant that could start at the first aligned address in @first, or 0. */
static size_t length_from(const struct tdma_extent *first, const struct growth *growth, bool holes)
{
	uintptr_t start = align_up(first->offset, growth->align);
	size_t room;

	if (start < first->offset)
		return 0;
	room = excess(reach(first, holes, start + min_size(growth->length, ~start)), start);
	return room >= growth->least ? room : 0;
}

static int add_from(struct tdma_arena *arena, struct growth *growth, struct tdma_extent *first,
		    size_t length)
{
	uintptr_t start = align_up(first->offset, growth->align), end = start + length;
	size_t was_empty = arena->registry.empty_bytes;
	struct tdma_extent *before = first->prev, *e;
	int err;

	if (before->kind == TDMA_EXTENT_HOLE)
		before = before->prev;
	err = obtain_holes(arena, before, start, end, growth->flags);
	if (err)
		return err;
	e = cut_to(arena, absorb_empty(arena, before, start, end), start, end);
	return register_as_empty(arena, growth, e, arena->registry.empty_bytes == was_empty);
}

#define for_each_empty(link, registry)					\
	for (struct tdma_ring *(link) = (registry)->empty; (link);	\
	     (link) = (link)->next == (registry)->empty ? NULL : (link)->next)

/* Uses the lowest neighbours that are enough by themselves. */
static int merge_empty(struct tdma_arena *arena, struct growth *growth)
{
	struct tdma_extent *best = NULL;

	for_each_empty(link, &arena->registry) {
		struct tdma_extent *e = tdma_arena_empty_extent(arena, link);

		if (!tdma_is_empty_grant(e->prev) && (!best || e->offset < best->offset) &&
		    length_from(e, growth, false))
			best = e;
	}
	if (!best)
		return TDMA_NO_ROOM;
	/* A short hole below them would be stranded. */
	if (best->prev->kind == TDMA_EXTENT_HOLE && best->prev->size < growth->least) {
		size_t offset = best->offset, size = best->size;
		size_t length = length_from(best->prev, growth, true);
		int err = add_from(arena, growth, best->prev, length);

		best = tdma_heap_next_free(&arena->heap, size, offset);
		if (err <= 0 || !best || best->offset != offset || !tdma_is_empty_grant(best) ||
		    !length_from(best, growth, false))
			return err;
	}
	return add_from(arena, growth, best, length_from(best, growth, false));
}

/* Starts at a hole, or at the empty grants just below it. */
static int add_nearby(struct tdma_arena *arena, struct growth *growth)
{
	struct tdma_hole_search search = {};
	struct tdma_extent *first;
	int err = TDMA_NO_ROOM;

	while (err > 0 && (first = tdma_next_hole_to_try(&arena->heap, &search))) {
		size_t length;

		while (tdma_is_empty_grant(first->prev))
			first = first->prev;
		length = length_from(first, growth, true);
		if (length) {
			search.tries++;
			err = add_from(arena, growth, first, length);
		}
	}
	return err;
}

static int add(struct tdma_arena *arena, struct growth *growth, unsigned int nearby_flags,
	       unsigned int flags)
{
	int err = TDMA_NO_ROOM;

	growth->flags = nearby_flags;
	if (arena->backend->has_window)
		err = add_nearby(arena, growth);
	growth->flags = flags;
	return err > 0 ? add_anywhere(arena, growth) : err;
}

static int add_optional(struct tdma_arena *arena, size_t length)
{
	struct growth growth = {
		.size = TDMA_MADE_FOR_ANY,
		.align = GRANULE,
		.least = length,
		.length = length,
		.optional = true,
	};

	return add(arena, &growth, TDMA_GRANT_FREE_ONLY, TDMA_GRANT_FREE_ONLY);
}

/*
 * It is tried again once use has halved. If little but cached blocks is in use, the work is over,
 * and after this drain it takes new churn: grants that served a whole round are good enough.
 */
static void put_off(struct tdma_registry *registry, size_t in_use)
{
	bool gives_up = !(++registry->put_offs % MOST_PUT_OFFS);

	registry->put_off_at = gives_up ? 0 : max_size(in_use, 2 * CACHED_BYTES);
	if (gives_up || in_use <= CACHED_BYTES)
		registry->churned = false;
}

void tdma_arena_consolidate(struct tdma_arena *arena)
{
	struct tdma_registry *registry = &arena->registry;
	size_t had = registry->empty_bytes, room;
	int err = TDMA_NO_ROOM;

	registry->consolidation_due = false;
	/* Grants that are still busy would cut the range. */
	if (!had || arena->heap.owned_bytes - had > had / 16) {
		put_off(registry, tdma_arena_in_use(arena));
		return;
	}
	tdma_arena_release_free(arena);
	room = align_down(excess(tdma_registry_budget(registry), arena->heap.owned_bytes), GRANULE);
	if (room > had)
		err = add_optional(arena, room);
	if (err > 0)
		err = add_optional(arena, had);
	registry->churned = false;
	registry->put_off_at = 0;
	registry->consolidated_for = registry->peak;
	registry->no_consolidation = err;
}

/* Returns whether the arena has room for the request even without those. */
static bool release_oversize(struct tdma_arena *arena, size_t size, size_t align)
{
	struct tdma_extent *e;

	while ((e = tdma_heap_fit(&arena->heap, size, align)) &&
	       tdma_is_oversize(&arena->registry, e, size))
		tdma_arena_release_empty(arena, e);
	return e;
}

int tdma_arena_regrant(struct tdma_arena *arena, size_t size, size_t align, unsigned int flags)
{
	struct growth growth = {
		.size = size,
		.align = align,
		.least = align_up(size, GRANULE),
		.optional = flags & TDMA_GRANT_FREE_ONLY,
	};
	bool has_window = arena->backend->has_window;
	int err;

	if (growth.optional && tdma_arena_is_detached(arena))
		return TDMA_NO_ROOM;
	err = tdma_arena_check_attached(arena, growth.least);
	if (err)
		return err;
	if (arena->registry.consolidation_due)
		tdma_arena_consolidate(arena);
	if (release_oversize(arena, size, align))
		return 0;
	growth.flags = TDMA_GRANT_FREE_ONLY;
	growth.length = preferred_length(arena, &growth);
	err = has_window ? merge_empty(arena, &growth) : TDMA_NO_ROOM;
	while (err > 0 && growth.length > growth.least) {
		err = add(arena, &growth, TDMA_GRANT_FREE_ONLY, TDMA_GRANT_FREE_ONLY);
		growth.length = whole_requests(&growth, align_down(growth.length / 2, GRANULE));
	}
	/* Try free granules before other clients' idle ones. */
	if (err > 0 && (has_window || growth.optional))
		err = add(arena, &growth, TDMA_GRANT_FREE_ONLY, TDMA_GRANT_FREE_ONLY);
	return err > 0 && !growth.optional ? add(arena, &growth, TDMA_GRANT_QUIET, flags) : err;
}

bool tdma_arena_empty_could_serve(const struct tdma_arena *arena, size_t size, size_t align,
				  const struct tdma_backend_usage *usage)
{
	for_each_empty(link, &arena->registry) {
		const struct tdma_extent *e = tdma_arena_empty_extent(arena, link);
		const struct tdma_extent *before = e->prev;
		size_t empty = 0, holes = 0;
		uintptr_t start;

		if (before->kind == TDMA_EXTENT_HOLE) {
			e = before;
			before = e->prev;
		}
		if (tdma_is_empty_grant(before))
			continue;
		start = align_up(e->offset, align);
		for (; tdma_is_empty_grant(e) || e->kind == TDMA_EXTENT_HOLE; e = e->next) {
			if (e->kind == TDMA_EXTENT_HOLE)
				holes += min_size(e->size, usage->largest_free);
			else
				empty += e->size;
		}
		holes = usage->free < holes ? usage->free : holes;
		if (excess(e->offset, start) >= size && empty + holes >= size)
			return true;
	}
	return false;
}
