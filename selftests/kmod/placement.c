// SPDX-License-Identifier: GPL-2.0-only
/*
 * A pool keeps out of memory from which a long-term pin would have to move it. Boot with
 * movablecore=256M cma=64M@1536M.
 */
#include "kmod_load.h"

#define SIZE		(16 * MIB)
#define CMA_START	(1536ULL * MIB)

static uint64_t pool_end(void)
{
	struct client c = take_whole_pool(0);

	return phys_at(&c, 0) + SIZE;
}

/* That zone is at the top of its node's memory, where the module starts to search. */
TEST_F(unloaded, a_pool_is_not_in_the_movable_zone)
{
	const char *start = text_at("/proc/zoneinfo"), *zone = "";
	char parameters[32], name[16] = "";
	int node = 0;

	/* Only a zone that has memory shows where it starts. */
	while (strcmp(name, "Movable") != 0 && (start = strstr(start + 1, "start_pfn:"))) {
		for (zone = start; strncmp(zone, "Node ", 5) != 0; zone--)
			;
		node = (int)strtol(zone + 5, NULL, 10);
		ASSERT_EQ(1, sscanf(zone, "Node %*d, zone %15s", name));
	}
	if (!start)
		SKIP(return, "the kernel was not booted with movablecore=");
	snprintf(parameters, sizeof(parameters), "size=16M node=%d", node);
	ASSERT_LOADS(parameters);
	EXPECT_GE(strtoull(start + strlen("start_pfn:"), NULL, 10) * PAGE, pool_end());
}

TEST_F(unloaded, a_pool_is_not_in_a_cma_area)
{
	if (!strstr(text_at("/proc/meminfo"), "CmaTotal:"))
		SKIP(return, "the kernel has no CMA");
	if (!strstr(text_at("/proc/cmdline"), "cma=64M@1536M"))
		SKIP(return, "the kernel was not booted with cma=64M@1536M");
	ASSERT_LOADS("size=16M below=1600M");
	EXPECT_GE(CMA_START, pool_end());
}

#ifdef __aarch64__
TEST_F(unloaded, base_is_refused_where_nothing_can_vouch_for_it)
{
	EXPECT_REFUSED("size=16M base=2G", EOPNOTSUPP, "base= needs an x86 kernel");
}
#endif

TEST_HARNESS_MAIN
