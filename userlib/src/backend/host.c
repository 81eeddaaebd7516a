// SPDX-License-Identifier: MIT
/*
 * The backend over ordinary memory. It behaves as a pool with one client: what
 * is not granted faults, grants are zeroed, and a forked child shares the
 * window unless it is to get a copy.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/host.h"
#include "backend/window.h"
#include "base/bitmap.h"
#include "base/cancel.h"
#include "base/error.h"

#define HOST_MAX_ALIGN ((size_t)1 << 30)

struct host {
	struct tdma_backend_handle backend;
	size_t granules;
	atomic_uint_least64_t *ungranted;	/* a bit for each granule */
	atomic_uint_least64_t bitmaps[];
};

static struct host *to_host(struct tdma_backend_handle *backend)
{
	return (struct host *)backend;
}

/* Finds the next run of ungranted granules, starting the search at @end. */
static bool next_run(const struct host *host, size_t *first, size_t *end)
{
	*first = tdma_bitmap_find(host->ungranted, *end, host->granules, true);
	*end = tdma_bitmap_find(host->ungranted, *first, host->granules, false);
	return *first < *end;
}

static void host_get_usage(struct tdma_backend_handle *backend, struct tdma_backend_usage *usage)
{
	for (size_t first, end = 0; next_run(to_host(backend), &first, &end);) {
		usage->free += (end - first) * GRANULE;
		usage->largest_free = max_size(usage->largest_free, (end - first) * GRANULE);
	}
}

static int first_fit(const struct host *host, struct tdma_grant_request *request)
{
	size_t ungranted = 0;

	for (size_t first, end = 0; next_run(host, &first, &end);) {
		request->offset = align_up(first * GRANULE, request->align);
		if (request->offset < end * GRANULE &&
		    request->length <= end * GRANULE - request->offset)
			return 0;
		ungranted += (end - first) * GRANULE;
	}
	return ungranted < request->length ? -ENOMEM : -ENOSPC;
}

static int host_grant(struct tdma_backend_handle *backend, struct tdma_grant_request *request)
{
	struct host *host = to_host(backend);
	int err = request->flags & TDMA_GRANT_AT ? 0 : first_fit(host, request);
	size_t first = request->offset / GRANULE, end = first + request->length / GRANULE;
	void *start = (void *)(backend->base + request->offset);

	if (err)
		return err;
	if (!tdma_bitmap_try_clear(host->ungranted, first, end))
		return -EBUSY;
	if (!mprotect(start, request->length, PROT_READ | PROT_WRITE))
		return 0;
	tdma_bitmap_set(host->ungranted, first, end);
	return -ENOMEM;
}

static int host_release(struct tdma_backend_handle *backend, size_t offset, size_t length)
{
	void *start = (void *)(backend->base + offset);

	/* Locked pages cannot be dropped, but the next grant must find zeroes all the same. */
	if (madvise(start, length, backend->copied_on_fork ? MADV_DONTNEED : MADV_REMOVE))
		memset(start, 0, length);
	mprotect(start, length, PROT_NONE);
	tdma_bitmap_set(to_host(backend)->ungranted, offset / GRANULE, (offset + length) / GRANULE);
	return 0;
}

static int host_create_file(struct tdma_backend_handle *backend, size_t size, unsigned int flags)
{
	TDMA_DEFER_CANCEL;
	struct rlimit64 limit;
	int fd, err;

	/* ftruncate() would raise SIGXFSZ. */
	if (!getrlimit64(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur)
		return -EFBIG;
	fd = memfd_create("tdma", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return -errno;
	if (!fchmod(fd, 0600) && !ftruncate64(fd, (off64_t)size) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

static void host_destroy(struct tdma_backend_handle *backend)
{
	tdma_window_destroy(backend);
	free(to_host(backend));
}

static const struct tdma_backend_ops host_ops = {
	.grant = host_grant,
	.release = host_release,
	.destroy = host_destroy,
	.get_usage = host_get_usage,
	.create_file = host_create_file,
};

static int map_window(struct tdma_backend_handle *backend)
{
	int err = tdma_window_init(backend, 0);
	void *window = (void *)backend->base;

	if (err)
		return err;
	if (!backend->copied_on_fork) {
		int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;

		if (mmap(window, backend->length, PROT_NONE, flags, -1, 0) == MAP_FAILED)
			return -errno;
		/* A core dump would fill in every page of shared memory. */
		madvise(window, backend->length, MADV_DONTDUMP);
	}
	madvise(window, backend->length, MADV_HUGEPAGE);
	return 0;
}

int tdma_host_open(size_t length, bool copied_on_fork, struct tdma_backend_handle **backend)
{
	struct tdma_backend_handle handle = {
		.ops = &host_ops,
		.max_align = min_size((size_t)1 << highest_bit(length), HOST_MAX_ALIGN),
		.has_window = true,
		.length = length,
		.has_idle_bitmap = true,
		.grants_zeroed = true,
		.copied_on_fork = copied_on_fork,
	};
	size_t words = length / GRANULE / 64 + 1;
	struct host *host = NULL;

	if (!map_window(&handle))
		host = calloc(1, sizeof(*host) + 2 * words * sizeof(uint64_t));
	if (!host) {
		tdma_window_destroy(&handle);
		return tdma_fail(ENOMEM, "cannot map %s for the host backend: lower TDMA_HOST_SIZE",
				 TDMA_BYTES(length));
	}
	host->backend = handle;
	host->backend.idle_bitmap = host->bitmaps;
	host->ungranted = host->bitmaps + words;
	host->granules = length / GRANULE;
	tdma_bitmap_set(host->ungranted, 0, host->granules);
	*backend = &host->backend;
	return 0;
}
