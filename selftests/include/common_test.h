/* SPDX-License-Identifier: GPL-2.0-only */
/* What every C test needs: the harness, sizes, random numbers and checks of memory and text. */
#ifndef SELFTESTS_COMMON_TEST_H
#define SELFTESTS_COMMON_TEST_H

#include <pthread.h>
#include <stdatomic.h>

#include <kselftest_harness.h>
#include <tdma/ioctl.h>

#include "children.h"
#include "files.h"
#include "waiting.h"

/* The harness's 30 s is too short for an emulated guest on a busy host. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 240

#define KIB		((size_t)1 << 10)
#define MIB		((size_t)1 << 20)
#define GRANULE		((size_t)TDMA_GRANULE_SIZE)
/* The size of the pool in tests that fill it. */
#define SMALL_POOL	(64 * MIB)

#define EXPECT_HAS(text, words) expect_has(_metadata, __LINE__, text, words)

static inline void expect_has(struct __test_metadata *_metadata, int line, const char *text,
			      const char *words)
{
	EXPECT_TRUE(text[0] && strstr(text, words))
		TH_LOG("line %d: '%s' lacks '%s'", line, text, words);
}

static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 33;
}

static inline bool all_bytes(const void *buffer, size_t size, int byte)
{
	const unsigned char *bytes = buffer;

	return !size || (bytes[0] == (unsigned char)byte && !memcmp(bytes, bytes + 1, size - 1));
}

#endif /* SELFTESTS_COMMON_TEST_H */
