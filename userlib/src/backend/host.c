// SPDX-License-Identifier: MIT
/*
 * The backend over ordinary memory. It behaves as a pool with one client: what
 * is not granted faults, grants are zeroed, and a forked child shares the
 * window unless it is to get a copy.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "backend/backend.h"
#include "base/bitmap.h"
#include "base/error.h"

#define HOST_MAX_ALIGN ((size_t)1 << 30)

struct host {
	struct tdma_source source;
	size_t granules;
	atomic_uint_least64_t *spare;	/* not granted; in the idle bitmap's form */
	atomic_uint_least64_t bitmaps[];
};

static struct host *to_host(struct tdma_source *source)
{
	return (struct host *)source;
}

/* Finds the next run of spare granules, starting the search at @end. */
static bool next_run(const struct host *host, size_t *first, size_t *end)
{
	*first = tdma_idle_find(host->spare, *end, host->granules, true);
	*end = tdma_idle_find(host->spare, *first, host->granules, false);
	return *first < *end;
}

static void host_measure(struct tdma_source *source, struct tdma_space *space)
{
	for (size_t first, end = 0; next_run(to_host(source), &first, &end);) {
		space->free += (end - first) * GRANULE;
		space->largest_free = max_size(space->largest_free, (end - first) * GRANULE);
	}
}

static int first_fit(const struct host *host, struct tdma_ask *ask)
{
	size_t spare = 0;

	for (size_t first, end = 0; next_run(host, &first, &end);) {
		ask->offset = align_up(first * GRANULE, ask->align);
		if (ask->offset < end * GRANULE && ask->length <= end * GRANULE - ask->offset)
			return 0;
		spare += (end - first) * GRANULE;
	}
	return spare < ask->length ? -ENOMEM : -ENOSPC;
}

static int host_grant(struct tdma_source *source, struct tdma_ask *ask)
{
	struct host *host = to_host(source);
	int err = ask->flags & TDMA_ASK_AT ? 0 : first_fit(host, ask);
	size_t first = ask->offset / GRANULE, end = first + ask->length / GRANULE;

	if (err)
		return err;
	if (!tdma_idle_claim(host->spare, first, end))
		return -EBUSY;
	if (!mprotect((void *)(source->base + ask->offset), ask->length, PROT_READ | PROT_WRITE))
		return 0;
	tdma_idle_offer(host->spare, first, end);
	return -ENOMEM;
}

static int host_release(struct tdma_source *source, size_t offset, size_t length)
{
	void *start = (void *)(source->base + offset);

	/* Locked pages cannot be dropped, but the next grant must find zeroes all the same. */
	if (madvise(start, length, source->copy_on_fork ? MADV_DONTNEED : MADV_REMOVE))
		memset(start, 0, length);
	mprotect(start, length, PROT_NONE);
	tdma_idle_offer(to_host(source)->spare, offset / GRANULE, (offset + length) / GRANULE);
	return 0;
}

static void host_destroy(struct tdma_source *source)
{
	munmap((void *)source->base, source->length);
	free(to_host(source));
}

static const struct tdma_source_ops host_ops = {
	.grant = host_grant,
	.release = host_release,
	.destroy = host_destroy,
	.measure = host_measure,
};

static bool map_window(struct tdma_source *source)
{
	void *window = tdma_window_place(source, 0);

	if (!window)
		return false;
	if (!source->copy_on_fork) {
		int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;

		if (mmap(window, source->length, PROT_NONE, flags, -1, 0) == MAP_FAILED)
			return false;
		/* A core dump would fill in every page of shared memory. */
		madvise(window, source->length, MADV_DONTDUMP);
	}
	madvise(window, source->length, MADV_HUGEPAGE);
	return true;
}

struct tdma_source *tdma_host_open(size_t length, bool copy_on_fork)
{
	struct tdma_source source = {
		.ops = &host_ops,
		.length = length,
		.max_align = min_size((size_t)1 << highest_bit(length), HOST_MAX_ALIGN),
		.zeroed = true,
		.copy_on_fork = copy_on_fork,
	};
	size_t words = length / GRANULE / 64 + 1;
	struct host *host = NULL;

	if (map_window(&source))
		host = calloc(1, sizeof(*host) + 2 * words * sizeof(uint64_t));
	if (!host) {
		if (source.base)
			munmap((void *)source.base, length);
		tdma_fail(ENOMEM, "cannot map %s for the host backend: lower TDMA_HOST_SIZE",
			  TDMA_BYTES(length));
		return NULL;
	}
	host->source = source;
	host->source.idle = host->bitmaps;
	host->spare = host->bitmaps + words;
	host->granules = length / GRANULE;
	tdma_idle_offer(host->spare, 0, host->granules);
	return &host->source;
}
