/* SPDX-License-Identifier: GPL-2.0-only */
/* A test that includes this runs under the preload library, in front of any $LD_PRELOAD. */
#ifndef SELFTESTS_PRELOAD_TEST_H
#define SELFTESTS_PRELOAD_TEST_H

#include <malloc.h>

#include <tdma/tdma.h>

#include "common_test.h"

/* The default of TDMA_MIN_SIZE. */
#define LARGE (64 * KIB)

__attribute__((constructor)) static void restart_preloaded(int argc, char **argv)
{
	const char *others = getenv("LD_PRELOAD") ?: "";
	char *list;

	if (strstr(others, "libtdma-preload"))
		return;
	/* Tests run from the top of the tree, whose own path may have spaces. */
	if (asprintf(&list, "build/lib/libtdma-preload.so %s", others) < 0)
		abort();
	setenv("LD_PRELOAD", list, 1);
	setenv("TDMA_HOST_SIZE", "512M", 1);
	execv("/proc/self/exe", argv);
	abort();
}

static inline bool in_pool(const void *ptr)
{
	return tdma_owns(NULL, ptr);
}

static inline char *malloc_filled(size_t size, int byte)
{
	char *ptr = malloc(size);

	if (!ptr)
		abort();
	return memset(ptr, byte, size);
}

#endif /* SELFTESTS_PRELOAD_TEST_H */
