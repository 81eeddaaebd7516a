/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module's tests share: the helpers that they all use, and the fixture "pool". */
#ifndef SELFTESTS_KMOD_TEST_H
#define SELFTESTS_KMOD_TEST_H

#include "client.h"
#include "first_pool.h"
#include "pages.h"
#include "users.h"

#define SMALL_GRANULES (SMALL_POOL / GRANULE)

/* Whether it is one free run, and no client is open but that of occupy_rest_of_pool(). */
static inline bool small_pool_is_free(void)
{
	return sysfs_counter("largest_free_bytes") == SMALL_POOL &&
	       sysfs_counter("clients") == (sysfs_counter("total_bytes") > SMALL_POOL);
}

static inline void expect_small_pool_back(struct __test_metadata *_metadata)
{
	EXPECT_TRUE(set_pool_file("quota_bytes", "max"));
	EXPECT_TRUE(set_pool_file("unprivileged_phys", "0"));
	EXPECT_TRUE(EVENTUALLY(small_pool_is_free()));
	EXPECT_EQ(SMALL_POOL, sysfs_counter("free_bytes"));
}

/* When a race that starts now should end. TDMA_RACE_MS sets how long each runs. */
static inline int64_t race_deadline(void)
{
	return now_ms() + strtol(getenv("TDMA_RACE_MS") ?: "1000", NULL, 10);
}

/*
 * Each test gets a client, and the pool's first SMALL_POOL bytes. The teardown checks that whatever
 * the test left allocated came back when its process exited.
 */
FIXTURE(pool) {
	struct client c;
};

FIXTURE_SETUP(pool)
{
	ASSERT_TRUE(EVENTUALLY(small_pool_is_free()));
	self->c = client_open();
}

FIXTURE_TEARDOWN_PARENT(pool)
{
	expect_small_pool_back(_metadata);
}

static inline int run_pool_tests(int argc, char **argv)
{
	occupy_rest_of_pool();
	return test_harness_run(argc, argv);
}

#endif /* SELFTESTS_KMOD_TEST_H */
