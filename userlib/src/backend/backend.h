/* SPDX-License-Identifier: MIT */
/*
 * The backend layer: where memory comes from. A backend is a pool of the module (device.c),
 * ordinary memory (host.c) or the caller's own (provider.c). Each embeds a struct
 * tdma_backend_handle.
 *
 * A grant is a run of granules that a backend hands out. A window is one mapping that covers all
 * that it can ever grant, so that an address is the window's base plus an offset. The idle bitmap
 * has a bit for each granule of the window, which the library sets to let the kernel reclaim it.
 *
 * The operations run under the allocator's lock. Offsets and lengths are multiples of a granule,
 * and errors are the negative errnos of <tdma/ioctl.h>.
 */
#ifndef TDMA_BACKEND_BACKEND_H
#define TDMA_BACKEND_BACKEND_H

#include <stdatomic.h>

#include <tdma/tdma.h>

struct tdma_backend_handle;

enum tdma_grant_flags {
	TDMA_GRANT_AT = 1 << 0,		/* at the given offset, or else -EBUSY */
	TDMA_GRANT_FREE_ONLY = 1 << 1,	/* do not reclaim idle granules, nor report a failure */
	TDMA_GRANT_QUIET = 1 << 2,	/* do not report a failure: the caller will retry */
};

struct tdma_grant_request {
	size_t length;
	size_t align;		/* of base + offset: at least a granule; 0 with TDMA_GRANT_AT */
	size_t offset;		/* the result; with TDMA_GRANT_AT, also an input */
	unsigned int flags;
};

/* In bytes, over all of the backend's users. */
struct tdma_backend_usage {
	uint64_t free;
	uint64_t largest_free;
};

/* The first quota that a request would exceed, or else the one with the least room. */
struct tdma_backend_quota {
	uint64_t bytes;		/* UINT64_MAX for none */
	uint64_t charged;	/* against it */
	uint64_t smallest;	/* of all the quotas that apply */
	bool is_cgroups;	/* and not the user's */
};

struct tdma_backend_ops {
	int (*grant)(struct tdma_backend_handle *backend, struct tdma_grant_request *request);
	/* With a window, any granted range. Without one, exactly one grant. */
	int (*release)(struct tdma_backend_handle *backend, size_t offset, size_t length);
	/* Unmaps the window and frees @backend. */
	void (*destroy)(struct tdma_backend_handle *backend);

	/* The rest may be NULL. */
	void (*get_usage)(struct tdma_backend_handle *backend, struct tdma_backend_usage *usage);
	/* @cgroup is NULL, or TDMA_CGROUP_PATH_SIZE bytes for the path of the quota's cgroup. */
	void (*get_quota)(struct tdma_backend_handle *backend, size_t length,
			  struct tdma_backend_quota *quota, char *cgroup);
	int (*phys)(struct tdma_backend_handle *backend, size_t offset, uint64_t *phys);
	/* Returns a dma-buf's descriptor. */
	int (*export)(struct tdma_backend_handle *backend, size_t offset, size_t length,
		      bool read_only);
	/* Returns the descriptor of a new anonymous file. @flags may be TDMA_GRANT_QUIET. */
	int (*create_file)(struct tdma_backend_handle *backend, size_t size, unsigned int flags);
	/* Maps whole pages of the window afresh, as one mapping. Their contents stay. */
	int (*remap)(struct tdma_backend_handle *backend, size_t offset, size_t length);
	/* In a forked child: drops all but the window. Only destroy() follows. */
	void (*close_inherited)(struct tdma_backend_handle *backend);
};

struct tdma_backend_handle {
	const struct tdma_backend_ops *ops;
	size_t max_align;

	bool has_window;	/* without one, base is 0 and offsets are addresses */
	uintptr_t base;		/* on a granule boundary */
	size_t length;
	size_t capacity;	/* a pool's, as get_usage() last saw it; 0 for the whole window */

	bool has_idle_bitmap;
	atomic_uint_least64_t *idle_bitmap;

	bool is_pool;
	bool scattered;		/* what counts as free includes room to grow */
	bool got_enomem;	/* from the last grant */
	unsigned int pool;	/* the N of /dev/tdmaN */

	bool grants_zeroed;
	bool copied_on_fork;	/* the kernel gives a forked child its own copy of the window */
};

/* The most that the backend can have granted at once. A resize changes it, within the window. */
static inline size_t tdma_backend_capacity(const struct tdma_backend_handle *backend)
{
	return backend->has_window ? backend->capacity ?: backend->length : SIZE_MAX;
}

static inline struct tdma_backend_usage tdma_backend_usage(struct tdma_backend_handle *backend)
{
	struct tdma_backend_usage usage = { 0 };

	if (backend->ops->get_usage)
		backend->ops->get_usage(backend, &usage);
	return usage;
}

static inline struct tdma_backend_quota tdma_backend_quota(struct tdma_backend_handle *backend,
							   size_t length, char *cgroup)
{
	struct tdma_backend_quota quota = { .bytes = UINT64_MAX, .smallest = UINT64_MAX };

	if (backend->ops->get_quota)
		backend->ops->get_quota(backend, length, &quota, cgroup);
	return quota;
}

#endif /* TDMA_BACKEND_BACKEND_H */
