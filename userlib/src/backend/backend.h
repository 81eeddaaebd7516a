/* SPDX-License-Identifier: MIT */
/*
 * Where granules come from. A backend embeds a struct tdma_source, and its
 * operations run under the allocator's lock. Offsets and lengths are multiples
 * of a granule, and errors are those of <tdma/ioctl.h>.
 */
#ifndef TDMA_BACKEND_H
#define TDMA_BACKEND_H

#include <stdatomic.h>

#include <tdma/tdma.h>

struct tdma_source;

enum tdma_ask_flags {
	TDMA_ASK_AT = 1 << 0,		/* at the offset given, or -EBUSY */
	TDMA_ASK_TRY = 1 << 1,		/* only what is free now: take no idle granule */
	TDMA_ASK_QUIET = 1 << 2,	/* a failure is not the last word, so do not count it */
};

struct tdma_ask {
	size_t length;
	size_t align;		/* of base + offset: at least a granule; 0 with TDMA_ASK_AT */
	size_t offset;		/* the result; with TDMA_ASK_AT, the wish */
	unsigned int flags;
};

/* The figures that explain a failure. */
struct tdma_space {
	uint64_t free;
	uint64_t largest_free;
	uint64_t quota;		/* UINT64_MAX for none */
	uint64_t charged;
};

struct tdma_source_ops {
	int (*grant)(struct tdma_source *source, struct tdma_ask *ask);
	/* Any owned range; for a source with no window, exactly one grant. */
	int (*release)(struct tdma_source *source, size_t offset, size_t length);
	/* Unmap the window and free @source. */
	void (*destroy)(struct tdma_source *source);

	/* The rest may be NULL. */
	void (*measure)(struct tdma_source *source, struct tdma_space *space);
	int (*phys)(struct tdma_source *source, size_t offset, uint64_t *phys);
	/* Returns a descriptor. */
	int (*export)(struct tdma_source *source, size_t offset, size_t length, bool read_only);
	/* In a forked child: drop all but the window. Only destroy() follows. */
	void (*disown)(struct tdma_source *source);
};

struct tdma_source {
	const struct tdma_source_ops *ops;
	uintptr_t base;		/* the window, on a granule boundary */
	size_t length;		/* 0 for no window: then base is 0, and offsets are addresses */
	size_t max_align;
	atomic_uint_least64_t *idle;	/* the idle bitmap, or NULL */
	bool zeroed;		/* grants come filled with zeroes */
	bool copy_on_fork;	/* the kernel gives a forked child its own copy */
};

/* These return NULL after tdma_fail(). */
struct tdma_source *tdma_device_open(const char *path);
struct tdma_source *tdma_host_open(size_t length, bool copy_on_fork);
struct tdma_source *tdma_provider_open(const struct tdma_provider *provider);

/*
 * tdma_open() over a source of the caller's making, for tests and benchmarks.
 * It takes @source over, even if it fails. The memory is never touched unless
 * a buffer is zeroed or moved, or debugging is on, so a PROT_NONE window will do.
 */
struct tdma_allocator *tdma_open_source(const struct tdma_options *opts,
					struct tdma_source *source);

/* PROT_NONE address space in which @offset falls on a multiple of @align, or NULL. */
void *tdma_window_reserve(size_t length, size_t align, size_t offset);
/* Reserves @source's window, lowering its max_align where address space is short. */
void *tdma_window_place(struct tdma_source *source, size_t aligned_offset);

#endif /* TDMA_BACKEND_H */
