// SPDX-License-Identifier: MIT
/*
 * A piece is a run of pages that is copied into one private mapping. Between the pieces the window
 * reads as zeroes and is not writable, so only the pieces count against RLIMIT_DATA and the commit
 * limit. Whatever cannot be copied faults: it must not stay shared.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "backend/window.h"
#include "base/cancel.h"
#include "base/oom.h"
#include "base/sanitizer.h"
#include "core/allocator.h"
#include "core/snapshot.h"

/* Each takes two mappings, of the 65,530 that a process may have by default. */
#define MAX_PIECES 4096

struct piece {
	uintptr_t start, end;
	const struct tdma_extent *first, *after;
};

/* How the child tells the parent that it has finished. Every allocator's lock guards it. */
static struct {
	bool needed, open;
	int ends[2];	/* the parent's and the child's */
} channel;

/* NULL if @a needs no snapshot. A provider's memory is inherited however the caller mapped it. */
static struct tdma_arena *arena_to_copy(struct tdma_allocator *a)
{
	struct tdma_arena *arena = a->state.store ? &a->state.store->arena : NULL;

	tdma_assert_locked(a);
	if (!a->state.config.fork_copy || !arena || !arena->heap.used_bytes)
		return NULL;
	return arena->backend->has_window && !arena->backend->copied_on_fork ? arena : NULL;
}

/* Finds the piece that follows @piece. It spans gaps of up to @gap bytes. */
static bool next_piece(struct piece *piece, size_t gap)
{
	const struct tdma_extent *e = piece->after;
	size_t page = getpagesize();

	for (piece->first = NULL; e->kind != TDMA_EXTENT_END; e = e->next) {
		uintptr_t start = align_down(e->offset, page);

		if (e->kind != TDMA_EXTENT_USED)
			continue;
		if (!piece->first) {
			piece->first = e;
			piece->start = start;
		} else if (start > piece->end && start - piece->end > gap) {
			break;
		}
		piece->end = align_up(tdma_extent_end(e), page);
		piece->after = e->next;
	}
	return piece->first;
}

/* The least gap, to a factor of two, that pieces must span for there to be few enough of them. */
static size_t choose_gap(const struct tdma_heap *heap)
{
	for (size_t gap = 0;; gap = gap ? 2 * gap : (size_t)getpagesize()) {
		struct piece piece = { .after = heap->head.next };
		size_t count = 0;

		while (count <= MAX_PIECES && next_piece(&piece, gap))
			count++;
		if (count <= MAX_PIECES)
			return gap;
	}
}

static bool cover(uintptr_t start, uintptr_t end, int protection)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;

	return start == end ||
	       mmap((void *)start, end - start, protection, flags, -1, 0) != MAP_FAILED;
}

/* Huge pages would fill in the gaps of a piece that is not @dense. */
static bool copy_piece(const struct piece *piece, bool dense)
{
	size_t length = piece->end - piece->start;
	char *copy = tdma_window_reserve(length, GRANULE, -piece->start % GRANULE);

	if (!copy)
		return false;
	if (!mprotect(copy, length, PROT_READ | PROT_WRITE)) {
		madvise(copy, length, dense ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
		for (const struct tdma_extent *e = piece->first; e != piece->after; e = e->next)
			if (e->kind == TDMA_EXTENT_USED)
				tdma_copy_unchecked(copy + (e->offset - piece->start),
						    (void *)e->offset, e->size);
		if (mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED,
			   (void *)piece->start) != MAP_FAILED)
			return true;
	}
	munmap(copy, length);
	return false;
}

/*
 * The OOM killer counts mapped granules as memory, although it cannot free them. With all of the
 * parent's mapped, the child is the larger of the two.
 */
static void map_granted(const struct tdma_heap *heap)
{
	uintptr_t start = heap->head.next->offset;

	tdma_for_each_extent(e, heap) {
		uintptr_t end = tdma_extent_end(e);

		if (e->kind == TDMA_EXTENT_HOLE)
			start = end;
		else if (e->next->kind == TDMA_EXTENT_HOLE || e->next->kind == TDMA_EXTENT_END)
			madvise((void *)start, end - start, MADV_POPULATE_READ);
	}
}

static bool copy_window(const struct tdma_arena *arena)
{
	struct tdma_backend_handle *backend = arena->backend;
	struct piece piece = { .after = arena->heap.head.next };
	size_t gap = choose_gap(&arena->heap);
	uintptr_t done = arena->base;

	if (tdma_exceeds_memory_max(arena->heap.used_bytes))
		return false;
	if (backend->ops->remap) {
		/* The parent may have used mprotect() or MADV_DONTFORK on its buffers. */
		int err = backend->ops->remap(backend, 0, backend->length);

		/* Without its descriptor, the mapping that the child inherited has to do. */
		if (err && err != -EBADF)
			return false;
		map_granted(&arena->heap);
	}
	for (; next_piece(&piece, gap); done = piece.end)
		if (!cover(done, piece.start, PROT_READ) || !copy_piece(&piece, !gap))
			return false;
	return cover(done, arena->base + backend->length, PROT_READ);
}

static void close_window(const struct tdma_arena *arena)
{
	void *window = (void *)arena->base;
	size_t length = arena->backend->length;

	if (!cover(arena->base, arena->base + length, PROT_NONE) &&
	    mprotect(window, length, PROT_NONE))
		munmap(window, length);
}

void tdma_snapshots_prepare(void)
{
	channel.needed = false;
	tdma_for_each_allocator(a)
		channel.needed |= !!arena_to_copy(a);
	channel.open = channel.needed &&
		       !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel.ends);
}

void tdma_snapshots_wait(void)
{
	TDMA_DEFER_CANCEL;
	char byte;

	if (!channel.open)
		return;
	close(channel.ends[1]);
	while (read(channel.ends[0], &byte, 1) < 0 && errno == EINTR)
		continue;
	close(channel.ends[0]);
}

void tdma_snapshots_take(void)
{
	TDMA_DEFER_CANCEL;
	int adjustment;

	if (!channel.needed)
		return;
	if (channel.open)
		close(channel.ends[0]);
	adjustment = tdma_swap_oom_score_adj(TDMA_OOM_KILL_FIRST);
	tdma_for_each_allocator(a) {
		const struct tdma_arena *arena = arena_to_copy(a);

		/* Without the channel the parent is running on, and may be writing. */
		if (arena && !(channel.open && copy_window(arena)))
			close_window(arena);
	}
	tdma_swap_oom_score_adj(adjustment);
	if (!channel.open)
		return;
	/* Closing would not do if another thread's child has inherited this end too. */
	shutdown(channel.ends[1], SHUT_WR);
	close(channel.ends[1]);
}
