// SPDX-License-Identifier: MIT
#include <errno.h>

#include "arena/grant.h"
#include "arena/poison.h"
#include "core/buffer.h"

struct tdma_buffer tdma_large_view(struct tdma_store *store, struct tdma_extent *e)
{
	return (struct tdma_buffer){
		.allocator = tdma_allocator_of(store->arena.ledger),
		.store = store,
		.extent = e,
		.start = e->offset,
		.span = e->size,
		.slack = tdma_large_slack(&store->arena, e),
		.requested = load_relaxed(&e->requested),
		.extra = e->data,
	};
}

struct tdma_buffer tdma_import_view(struct tdma_allocator *a, struct tdma_import *import)
{
	return (struct tdma_buffer){
		.allocator = a,
		.import = import,
		.start = import->file.base,
		.span = import->file.size,
		.requested = import->file.size,
		.extra = import->extra,
	};
}

/* Returns whether the block is in use. Its state is read once: a thread cache may change it. */
static bool view_block(struct tdma_store *store, struct tdma_slab *slab, size_t index,
		       struct tdma_buffer *buffer)
{
	size_t state = load_relaxed(&slab->states[index]);
	struct tdma_buffer_extra *extra = NULL;

	if (state == TDMA_BLOCK_HAS_DATA)
		extra = slab->block_data[index];
	*buffer = (struct tdma_buffer){
		.allocator = tdma_allocator_of(store->arena.ledger),
		.store = store,
		.slab = slab,
		.index = index,
		.start = tdma_slab_block(slab, index),
		.span = tdma_class_sizes[slab->class],
		.requested = extra ? extra->requested : state,
		.extra = extra,
	};
	return state != TDMA_BLOCK_UNUSED;
}

struct tdma_buffer tdma_small_view(struct tdma_store *store, struct tdma_slab *slab, size_t index)
{
	struct tdma_buffer buffer;

	view_block(store, slab, index, &buffer);
	return buffer;
}

static bool note_bad_checksum(struct tdma_arena *arena, uintptr_t addr)
{
	tdma_note_damage(arena->ledger, "the bookkeeping of the buffer at %p was overwritten",
			 (void *)addr);
	return false;
}

bool tdma_buffer_find(uintptr_t addr, struct tdma_buffer *buffer)
{
	struct tdma_map_leaf *leaf = tdma_map_leaf_of(addr);
	struct tdma_arena *arena = tdma_map_arena(leaf, addr);
	struct tdma_slab *slab = tdma_map_page(leaf, addr);
	struct tdma_store *store = tdma_store_of(arena);
	struct tdma_extent *e;
	size_t index;

	if (unlikely(!arena)) {
		*buffer = tdma_import_view(tdma_allocator_of(tdma_map_ledger(leaf, addr)),
					   tdma_import_at(addr));
		return addr - buffer->start < buffer->span;
	}
	tdma_assert_arena_locked(arena);
	if (slab) {
		if (slab->checksum != tdma_slab_checksum(slab))
			return note_bad_checksum(arena, addr);
		index = tdma_slab_divide(slab, addr) >> 32;
		/* A slab that was shrunk may end in a part of a block. */
		return index < slab->nr_blocks && view_block(store, slab, index, buffer);
	}
	e = tdma_is_borrowed(leaf, addr) ? NULL : tdma_map_large(leaf, addr);
	if (!e || e->offset > addr) {
		/* The search may enter any granule. */
		tdma_cpu_heaps_stop(&tdma_allocator_of(arena->ledger)->caches.cpu);
		e = tdma_map_large(leaf, addr);
	}
	if (!e || e->offset > addr)
		e = tdma_map_large_before(arena, addr);
	if (!e)
		return false;
	if (e->checksum != tdma_large_checksum(e))
		return note_bad_checksum(arena, addr);
	*buffer = tdma_large_view(store, e);
	return addr < tdma_extent_end(e);
}

struct tdma_allocator *tdma_buffer_lock_around(const void *ptr, struct tdma_buffer *buffer)
{
	uintptr_t addr = (uintptr_t)ptr;
	struct tdma_allocator *a = tdma_allocator_of(tdma_map_lock(addr));

	if (!a)
		return NULL;
	if (tdma_buffer_find(addr, buffer) && tdma_buffer_is_live(buffer) &&
	    (addr == buffer->start || addr - buffer->start < tdma_buffer_allocated(buffer)))
		return a;
	tdma_allocator_unlock(a);
	return NULL;
}

struct tdma_allocator *tdma_buffer_lock(const void *start, struct tdma_buffer *buffer)
{
	struct tdma_allocator *a = tdma_buffer_lock_around(start, buffer);

	if (!a || buffer->start == (uintptr_t)start)
		return a;
	tdma_allocator_unlock(a);
	return NULL;
}

static void visit_extent(struct tdma_store *store, struct tdma_extent *e,
			 void (*visit)(struct tdma_buffer *buffer, void *context), void *context)
{
	struct tdma_slab *slab = tdma_is_slab(e) ? e->data : NULL;
	struct tdma_buffer buffer;

	if (!slab) {
		buffer = tdma_large_view(store, e);
		visit(&buffer, context);
	}
	for (size_t i = 0; slab && i < slab->nr_blocks; i++)
		if (view_block(store, slab, i, &buffer))
			visit(&buffer, context);
}

void tdma_buffers_visit(struct tdma_allocator *a,
			void (*visit)(struct tdma_buffer *buffer, void *context), void *context)
{
	tdma_assert_locked(a);
	tdma_cpu_heaps_stop(&a->caches.cpu);
	tdma_for_each_store(store, a)
		tdma_for_each_extent(e, &store->arena.heap)
			if (e->kind == TDMA_EXTENT_USED)
				visit_extent(store, e, visit, context);
	for (struct tdma_import *import = NULL; (import = tdma_import_next(a, import));) {
		struct tdma_buffer buffer = tdma_import_view(a, import);

		visit(&buffer, context);
	}
}

int tdma_buffer_add_extra(struct tdma_buffer *buffer)
{
	struct tdma_buffer_extra *extra;

	if (buffer->extra)
		return 0;
	if (buffer->slab && tdma_slab_alloc_block_data(&buffer->store->slabs, buffer->slab))
		return -ENOMEM;
	extra = tdma_ledger_new(&buffer->allocator->ledger, struct tdma_buffer_extra);
	if (!extra)
		return -ENOMEM;
	*extra = (struct tdma_buffer_extra){
		.start = buffer->start,
		.requested = buffer->requested,
	};
	buffer->extra = extra;
	if (buffer->slab) {
		buffer->slab->block_data[buffer->index] = extra;
		store_relaxed(&buffer->slab->states[buffer->index], TDMA_BLOCK_HAS_DATA);
	} else if (buffer->import) {
		buffer->import->extra = extra;
	} else {
		buffer->extent->data = extra;
	}
	return 0;
}

uint64_t tdma_buffer_assign_id(struct tdma_buffer *buffer)
{
	static _Atomic uint64_t last_id;

	if (tdma_buffer_add_extra(buffer))
		return 0;
	if (!buffer->extra->id)
		buffer->extra->id = ++last_id;
	return buffer->extra->id;
}

void tdma_buffer_set_size(struct tdma_buffer *buffer, size_t requested)
{
	struct tdma_ledger *ledger = &buffer->allocator->ledger;
	struct tdma_extent *e = buffer->extent;

	tdma_ledger_uncharge(ledger, tdma_buffer_allocated(buffer));
	tdma_mark_inaccessible(buffer->start, buffer->span);
	buffer->requested = requested;
	if (buffer->extra)
		buffer->extra->requested = requested;
	if (e) {
		buffer->span = e->size;
		store_relaxed(&e->requested, requested);
		e->checksum = tdma_large_checksum(e);
		buffer->slack = tdma_large_slack(&buffer->store->arena, e);
	} else if (!buffer->extra) {
		store_relaxed(&buffer->slab->states[buffer->index], requested);
	}
	tdma_mark_accessible(buffer->start, requested);
	tdma_ledger_add_buffer(ledger, tdma_buffer_allocated(buffer));
}

void tdma_buffer_check_red_zone(const struct tdma_buffer *buffer)
{
	if (buffer->store && buffer->store->arena.poisons &&
	    tdma_find_unpoisoned(buffer->start + buffer->requested,
				 buffer->span - buffer->requested))
		tdma_note_damage(&buffer->allocator->ledger,
				 "the red zone behind the %zu bytes at %p was overwritten",
				 buffer->requested, (void *)buffer->start);
}

/* Gives the memory back to its slab, its arena or, if it is exclusive, its backend. */
static void free_in_store(struct tdma_buffer *buffer)
{
	struct tdma_arena *arena = &buffer->store->arena;
	bool to_backend = tdma_buffer_is_exclusive(buffer) && !arena->reserve;

	tdma_buffer_check_red_zone(buffer);
	if (!to_backend)
		tdma_arena_poison(arena, buffer->start, buffer->span);
	tdma_mark_inaccessible(buffer->start, buffer->span);
	if (buffer->slab) {
		store_relaxed(&buffer->slab->states[buffer->index], TDMA_BLOCK_UNUSED);
		tdma_anchors_drop_if_freed(&buffer->store->slabs.anchors, buffer->slab);
		tdma_slab_put_blocks(&buffer->store->slabs, buffer->slab, bit64(buffer->index));
		return;
	}
	tdma_map_remove_large(buffer->start);
	if (to_backend)
		tdma_arena_release(arena, buffer->extent);
	else
		tdma_arena_put(arena, buffer->extent, false);
}

static void free_memory(struct tdma_buffer *buffer)
{
	if (unlikely(buffer->import))
		tdma_import_destroy(buffer->allocator, buffer->import);
	else
		free_in_store(buffer);
	tdma_ledger_free(&buffer->allocator->ledger, buffer->extra, sizeof(*buffer->extra));
}

void tdma_buffer_free(struct tdma_buffer *buffer)
{
	struct tdma_ledger *ledger = &buffer->allocator->ledger;

	tdma_ledger_uncharge(ledger, tdma_buffer_allocated(buffer));
	if (tdma_buffer_is_fenced(buffer)) {
		buffer->extra->freed = true;
		tdma_ledger_add_fenced(ledger, tdma_buffer_allocated(buffer));
	} else {
		free_memory(buffer);
	}
	tdma_caches_flush_excess(&buffer->allocator->caches);
}

void tdma_buffer_put_fence(struct tdma_buffer_extra *extra)
{
	struct tdma_buffer buffer;

	if (--extra->nr_fences || !extra->freed || !tdma_buffer_find(extra->start, &buffer))
		return;
	tdma_ledger_remove_fenced(&buffer.allocator->ledger, tdma_buffer_allocated(&buffer));
	free_memory(&buffer);
	tdma_caches_flush_excess(&buffer.allocator->caches);
}
