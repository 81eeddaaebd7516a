// SPDX-License-Identifier: GPL-2.0-only
/* The library on a pool of 1 GiB. */
#include "lib_hooks.h"

#define TENSOR (129 * MIB + 512 * KIB)

TEST_F(lib, seven_odd_buffers_fit_where_a_buddy_fits_four)
{
	void *buffers[8];
	uint64_t first, last;

	ASSERT_EQ(7, alloc_until_full(self->a, TENSOR, buffers, 8));
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_HAS(tdma_last_error(), "129.5 MiB");
	EXPECT_GE(910 * MIB, pool_counter("used_bytes"));
	for (int i = 0; i < 7; i++) {
		char *end = (char *)buffers[i] + TENSOR - 1;

		*end = i;
		EXPECT_EQ(0, tdma_phys_addr(buffers[i], &first, NULL));
		EXPECT_EQ(0, tdma_phys_addr(end, &last, NULL));
		EXPECT_EQ(TENSOR - 1, last - first);
	}
	for (int i = 0; i < 7; i++)
		EXPECT_EQ(i, ((char *)buffers[i])[TENSOR - 1]);
	EXPECT_EQ(0, free_all(buffers, 7));
}

TEST_F(lib, a_hook_sees_one_granule_of_it)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	void *buffer = alloc_filled(a, MIB, 1);

	EXPECT_EQ(GRANULE, registry.bytes);
	EXPECT_EQ(GRANULE, pool_counter("used_bytes"));
	EXPECT_GT(256 * KIB, stats_of(a).bookkeeping_bytes);
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, a, 0);
}

int main(int argc, char **argv)
{
	if (on_device() && getenv("TDMA_KO") && system("rmmod tdma && insmod \"$TDMA_KO\" size=1G"))
		ksft_exit_fail_msg("cannot load the module with size=1G\n");
	if (pool_counter("total_bytes") != 1024 * MIB)
		ksft_exit_skip("these tests need the module with size=1G\n");
	return test_harness_run(argc, argv);
}
