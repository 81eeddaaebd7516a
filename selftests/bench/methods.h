/* SPDX-License-Identifier: GPL-2.0-only */
/* The ways in which a program can get one large mapped buffer from the kernel. */
#ifndef BENCH_METHODS_H
#define BENCH_METHODS_H

#include "util.h"

#define BUFFER_SIZE (64 * MIB)

struct buffer {
	void *base;
	int fd;
};

/* @get and @put exit on failure. @put gives the memory back to the kernel. */
struct method {
	const char *name;
	struct buffer (*get)(void);
	void (*put)(struct buffer buffer);
};

/* The first takes its memory from tdma_default(). */
extern const struct method tdma_method, pages_method, hugetlb_method, thp_method,
			   dma_heap_method, udmabuf_method;

/* Read one of the files of /sys/class/tdma/tdma0. */
uint64_t pool_counter(const char *name);

/* Wait until the module has zeroed all that was freed. */
void wait_for_clean_pool(void);

#endif /* BENCH_METHODS_H */
