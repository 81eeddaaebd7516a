// SPDX-License-Identifier: GPL-2.0-only
/* TDMA_IOC_ALLOC: where it places memory, checked against the page tables, and when it fails. */
#include "kmod_test.h"

TEST_F(pool, info_agrees_with_sysfs)
{
	struct tdma_ioc_info info;

	ASSERT_EQ(GRANULE, grant_at(&self->c, GRANULE, GRANULE));
	info = info_of(self->c.fd);
	EXPECT_EQ(sysfs_counter("total_bytes"), info.out_length);
	EXPECT_EQ(SMALL_POOL - GRANULE, info.out_free);
	EXPECT_EQ(SMALL_POOL - 2 * GRANULE, info.out_largest_free);
	EXPECT_EQ(sysfs_counter("used_bytes"), info.out_charged);
	EXPECT_EQ(sysfs_counter("numa_node"), info.out_node);
	EXPECT_EQ(TDMA_NO_QUOTA, info.out_quota);
	EXPECT_EQ(0, info.out_pool);
}

TEST_F(pool, a_grant_is_contiguous_and_costs_its_size)
{
	const size_t sizes[] = { GRANULE, 3 * GRANULE, 32 * MIB, 31 * GRANULE, SMALL_POOL };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		int64_t offset = grant(&self->c, sizes[i]);

		ASSERT_LE(0, offset);
		EXPECT_EQ(SMALL_POOL - sizes[i], sysfs_counter("free_bytes"));
		EXPECT_TRUE(is_contiguous(self->c.window + offset, sizes[i]));
		EXPECT_EQ(pagemap_phys(self->c.window + offset + 12345),
			  phys_at(&self->c, offset + 12345));
		ASSERT_EQ(0, give_back(&self->c, offset, sizes[i]));
		ASSERT_TRUE(EVENTUALLY(sysfs_counter("free_bytes") == SMALL_POOL));
	}
}

TEST_F(pool, alignment_is_of_the_physical_address)
{
	for (uint64_t align = 1; align <= SMALL_POOL / 2; align *= 2) {
		int64_t offset = GRANT(&self->c, .length = 3 * GRANULE, .align = align);

		ASSERT_LE(0, offset);
		EXPECT_EQ(0, pagemap_phys(self->c.window + offset) % align);
		ASSERT_EQ(0, give_back(&self->c, offset, 3 * GRANULE));
	}
}

TEST_F(pool, a_power_of_two_is_aligned_to_itself)
{
	for (uint64_t size = SMALL_POOL / 4; size >= GRANULE; size /= 2) {
		int64_t offset = grant(&self->c, size);

		ASSERT_LE(0, offset);
		EXPECT_EQ(0, pagemap_phys(self->c.window + offset) % size);
	}
}

TEST_F(pool, odd_sizes_pack_without_waste)
{
	for (size_t i = 0; i < SMALL_GRANULES / 5; i++)
		EXPECT_EQ(i * 5 * GRANULE, grant(&self->c, 5 * GRANULE));
	EXPECT_EQ(-ENOMEM, grant(&self->c, 5 * GRANULE));
}

TEST_F(pool, a_grant_at_an_offset_is_all_or_nothing)
{
	ASSERT_EQ(4 * GRANULE, grant_at(&self->c, 4 * GRANULE, GRANULE));
	EXPECT_EQ(-EBUSY, grant_at(&self->c, 0, 5 * GRANULE));
	EXPECT_EQ(-EBUSY, grant_at(&self->c, 4 * GRANULE, GRANULE));
	EXPECT_EQ(SMALL_POOL - GRANULE, sysfs_counter("free_bytes"));

	EXPECT_EQ(0, grant_at(&self->c, 0, 4 * GRANULE));
	EXPECT_TRUE(is_contiguous(self->c.window, 5 * GRANULE));
	EXPECT_EQ(0, give_back(&self->c, 0, 5 * GRANULE));
}

TEST_F(pool, an_offset_must_have_the_alignment_asked_for)
{
	uint64_t even = self->c.info.out_align_offset % (2 * GRANULE), odd = even + GRANULE;

	EXPECT_EQ(-EINVAL, GRANT(&self->c, .flags = TDMA_IOC_ALLOC_AT, .offset = odd,
				 .length = GRANULE, .align = 2 * GRANULE));
	EXPECT_EQ(even, GRANT(&self->c, .flags = TDMA_IOC_ALLOC_AT, .offset = even,
			      .length = GRANULE, .align = 2 * GRANULE));
}

TEST_F(pool, part_of_a_grant_can_be_freed)
{
	char *window = self->c.window;

	ASSERT_EQ(0, grant_at(&self->c, 0, 3 * GRANULE));
	window[GRANULE - 1] = 1;
	window[GRANULE] = 2;
	window[2 * GRANULE] = 3;
	ASSERT_EQ(0, give_back(&self->c, GRANULE, GRANULE));
	EXPECT_EQ(1, peek(window + GRANULE - 1));
	EXPECT_EQ(-1, peek(window + GRANULE));
	EXPECT_EQ(-1, peek(window + 2 * GRANULE - 1));
	EXPECT_EQ(3, peek(window + 2 * GRANULE));
}

TEST_F(pool, fragmented_is_told_from_full)
{
	ASSERT_EQ(0, grant(&self->c, SMALL_POOL));
	EXPECT_EQ(-ENOMEM, grant(&self->c, GRANULE));
	for (size_t offset = 0; offset < SMALL_POOL; offset += 2 * GRANULE)
		ASSERT_EQ(0, give_back(&self->c, offset, GRANULE));
	EXPECT_EQ(-ENOSPC, grant(&self->c, 2 * GRANULE));
	EXPECT_EQ(-ENOMEM, grant(&self->c, SMALL_POOL / 2 + GRANULE));

	ASSERT_EQ(0, give_back(&self->c, 5 * GRANULE, GRANULE));
	EXPECT_EQ(4 * GRANULE, grant(&self->c, 3 * GRANULE));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
