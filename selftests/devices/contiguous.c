// SPDX-License-Identifier: GPL-2.0-only
/* Physical addresses, in guests with the IOMMU off, translating and in passthrough. */
#include "device_test.h"

#define SIZE	(32 * MIB)
#define COPY	2048

FIXTURE(physical) {
	char *buffer;
};

FIXTURE_SETUP(physical)
{
	self->buffer = tdma_alloc(tdma_open(NULL), SIZE, 4096);
	ASSERT_NE(NULL, self->buffer);
}

FIXTURE_TEARDOWN_PARENT(physical)
{
	expect_pool_free(_metadata);
}

TEST_F(physical, every_page_of_32_mib_follows_the_last)
{
	uint64_t first_pfn = phys_of(self->buffer) / PAGE, first = (uintptr_t)self->buffer / PAGE;
	int pagemap = open_pagemap();

	ASSERT_EQ(0, madvise(self->buffer, SIZE, MADV_POPULATE_WRITE));
	for (size_t i = 0; i < SIZE / PAGE; i++)
		ASSERT_EQ(first_pfn + i, table_entry(pagemap, first + i) & PAGEMAP_PFN);
}

/* Copy from the buffer's start to a range that straddles its last two granules. */
TEST_F(physical, a_device_can_use_the_address_unless_an_iommu_translates)
{
	size_t target = SIZE - GRANULE - COPY / 2;
	uint64_t phys = phys_of(self->buffer);
	struct edu edu;

	fill_pattern(self->buffer, COPY);
	memset(self->buffer + target, 0xff, COPY);
	ASSERT_TRUE(!edu_open(&edu) && edu.registers);
	ASSERT_EQ(0, edu_copy(&edu, phys + target, phys, COPY));
	EXPECT_EQ(iommu_translates(), all_bytes(self->buffer + target, COPY, 0xff));
	EXPECT_NE(iommu_translates(), has_pattern(self->buffer + target, COPY, 0));
}

int main(int argc, char **argv)
{
	return run_prepared("no-driver", argc, argv);
}
