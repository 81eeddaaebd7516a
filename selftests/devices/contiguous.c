// SPDX-License-Identifier: GPL-2.0-only
/* Physical addresses, in guests with the IOMMU off, translating and in passthrough. */
#include "device_test.h"

#define SIZE	(32 * MIB)
#define PAGES	(SIZE / 4096)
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
	expect_whole_pool(_metadata);
}

TEST_F(physical, every_page_of_32_mib_follows_the_last)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t first = phys_of(self->buffer) / 4096;
	static uint64_t entries[PAGES];

	ASSERT_EQ(0, madvise(self->buffer, SIZE, MADV_POPULATE_WRITE));
	ASSERT_EQ(sizeof(entries), pread(fd, entries, sizeof(entries),
					 (uintptr_t)self->buffer / 4096 * sizeof(*entries)));
	for (size_t i = 0; i < PAGES; i++)
		ASSERT_EQ(first + i, entries[i] & ((1ULL << 55) - 1));
}

/* From the buffer's start, to a range across the boundary of its last two granules. */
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
