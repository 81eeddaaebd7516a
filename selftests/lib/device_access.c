// SPDX-License-Identifier: GPL-2.0-only
/* The library on the module: addresses, dma-bufs, permissions and quotas. It needs root. */
#include <sys/stat.h>

#include "lib_test.h"
#include "pages.h"
#include "users.h"

TEST_F(lib, physical_addresses_agree_with_pagemap)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		size_t size = sample_sizes[i], len;
		char *buffer = alloc_filled(self->a, size, 1);
		uint64_t first, phys;

		ASSERT_EQ(0, tdma_phys_addr(buffer, &first, NULL));
		for (size_t eighths = 0; eighths <= 8; eighths++) {
			size_t offset = (size - 1) * eighths / 8;

			ASSERT_EQ(0, tdma_phys_addr(buffer + offset, &phys, &len));
			EXPECT_EQ(first + offset, phys);
			EXPECT_EQ(pagemap_phys(buffer + offset), phys);
			EXPECT_EQ(size - offset, len);
		}
		EXPECT_EQ(0, tdma_free(buffer));
	}
}

TEST_F(lib, pointer_and_physical_address_are_aligned_alike)
{
	void *misaligner = tdma_alloc(self->a, 64, 0);
	uint64_t phys;

	for (size_t align = 64; align <= 128 * MIB; align *= 2) {
		void *buffer = tdma_alloc(self->a, 100, align);

		ASSERT_EQ(0, tdma_phys_addr(buffer, &phys, NULL));
		EXPECT_EQ(0, (uintptr_t)buffer % align);
		EXPECT_EQ(0, phys % align);
		EXPECT_EQ(0, tdma_free(buffer));
	}
	EXPECT_EQ(0, tdma_free(misaligner));
}

TEST_F(lib, zeroing_touches_no_fresh_memory)
{
	char *buffer = tdma_calloc(self->a, 8, MIB);

	EXPECT_FALSE(is_mapped(buffer + 4 * MIB));
	EXPECT_TRUE(all_bytes(buffer, 8 * MIB, 0));
	EXPECT_TRUE(is_mapped(buffer + 4 * MIB));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, a_dma_buf_is_the_buffer_and_outlives_it)
{
	char *buffer = tdma_alloc_flags(self->a, 3 * MIB, 0, TDMA_ALLOC_EXCLUSIVE), *view, *next;
	int fd;

	ASSERT_EQ(0, tdma_export(buffer, 0, &fd));
	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	EXPECT_EQ(4 * MIB, lseek(fd, 0, SEEK_END));
	view = mmap(NULL, 3 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, view);
	memset(view, 0x42, 3 * MIB);
	EXPECT_TRUE(all_bytes(buffer, 3 * MIB, 0x42));

	EXPECT_EQ(0, tdma_free(buffer));
	next = alloc_filled(self->a, 3 * MIB, 0x43);
	EXPECT_TRUE(all_bytes(view, 3 * MIB, 0x42));
	EXPECT_EQ(0, tdma_free(next));
	munmap(view, 3 * MIB);
	close(fd);
}

TEST_F(lib, a_read_only_dma_buf_cannot_be_mapped_for_writing)
{
	char *buffer = tdma_alloc_flags(self->a, 100, 0, TDMA_ALLOC_EXCLUSIVE), *view;
	int fd;

	ASSERT_EQ(0, tdma_export(buffer, TDMA_EXPORT_READ_ONLY, &fd));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, GRANULE, PROT_WRITE, MAP_SHARED, fd, 0));
	view = mmap(NULL, GRANULE, PROT_READ, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, view);
	buffer[99] = 5;
	EXPECT_EQ(5, view[99]);
	munmap(view, GRANULE);
	close(fd);
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, an_exclusive_buffer_shows_nothing_of_earlier_ones)
{
	char *buffer, *view;
	int fd;

	EXPECT_EQ(0, tdma_free(alloc_filled(self->a, GRANULE, 0x77)));
	buffer = tdma_alloc_flags(self->a, 100, 0, TDMA_ALLOC_EXCLUSIVE);
	ASSERT_EQ(0, tdma_export(buffer, 0, &fd));
	view = mmap(NULL, GRANULE, PROT_READ, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, view);
	EXPECT_TRUE(all_bytes(view, GRANULE, 0));
	munmap(view, GRANULE);
	close(fd);
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, only_a_whole_exclusive_buffer_is_exported)
{
	struct tdma_allocator *reserved = OPEN_WITH(.reserve = GRANULE);
	void *buffers[] = {
		tdma_alloc_flags(self->a, 2 * GRANULE, 0, TDMA_ALLOC_EXCLUSIVE),
		tdma_alloc(self->a, GRANULE, GRANULE),
		tdma_alloc_flags(reserved, GRANULE, 0, TDMA_ALLOC_EXCLUSIVE),
	};
	int fd = -1;

	EXPECT_EQ(-EINVAL, tdma_export((char *)buffers[0] + GRANULE, 0, &fd));
	EXPECT_EQ(-EOPNOTSUPP, tdma_export(buffers[0], 1 << 1, &fd));
	EXPECT_EQ(-EINVAL, tdma_export(buffers[1], 0, &fd));
	EXPECT_EQ(-EOPNOTSUPP, tdma_export(buffers[2], 0, &fd));
	EXPECT_EQ(-1, fd);
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	close_empty(_metadata, reserved, GRANULE);
}

/* A test runs as a user without privilege; the parent, still root, puts the settings back. */
FIXTURE(user) {
	char quota[32];
	gid_t group;
};

FIXTURE_SETUP(user)
{
	struct stat device;

	snprintf(self->quota, sizeof(self->quota), "%.30s", text_at(POOL_SYSFS "quota_bytes"));
	ASSERT_EQ(0, stat("/dev/tdma0", &device));
	self->group = device.st_gid;
}

FIXTURE_TEARDOWN_PARENT(user)
{
	EXPECT_TRUE(set_pool_file("quota_bytes", self->quota));
}

TEST_F(user, a_visible_but_denied_device_never_falls_back)
{
	struct tdma_pool_info info = { .size = sizeof(info) };

	become_user(ALICE);
	setenv("TDMA_HOST_SIZE", "64M", 1);
	EXPECT_EQ(0, tdma_get_pool(0, &info));
	EXPECT_FAILS(tdma_open(NULL), EACCES, "/dev/tdma0");
	EXPECT_HAS(tdma_last_error(), "group");
	EXPECT_EQ(NULL, strstr(tdma_last_error(), "not loaded"));
	EXPECT_FAILS(tdma_default(), EACCES, "/dev/tdma0");
	EXPECT_FAILS(OPEN_WITH(.near = TDMA_NEAR_THREAD), EACCES, "/dev/tdma0");
}

TEST_F(user, a_member_of_the_group_gets_memory_but_no_physical_address)
{
	uint64_t phys = 1;
	void *buffer;

	become_user_in_group(ALICE, self->group);
	buffer = alloc_filled(tdma_open(NULL), MIB, 1);
	ASSERT_NE(NULL, buffer);
	EXPECT_EQ(-EPERM, tdma_phys_addr(buffer, &phys, NULL));
	EXPECT_EQ(1, phys);
}

TEST_F(user, the_quota_spans_a_users_allocators)
{
	struct tdma_allocator *first, *second;
	void *buffer;

	ASSERT_TRUE(set_pool_file("quota_bytes", "8M"));
	become_user_in_group(ALICE, self->group);
	first = tdma_open(NULL);
	second = tdma_open(NULL);
	buffer = tdma_alloc(first, 8 * MIB, 0);
	ASSERT_NE(NULL, buffer);
	EXPECT_FAILS(tdma_alloc(second, 1, 0), EDQUOT, "quota");
	EXPECT_HAS(tdma_last_error(), "8 MiB");
	EXPECT_FAILS(tdma_alloc_wait(second, 1, 0, 0, 50), ETIMEDOUT, "quota");
	EXPECT_FAILS(tdma_alloc_wait(second, 9 * MIB, 0, 0, -1), EDQUOT, "quota");
	EXPECT_FAILS(OPEN_WITH(.reserve = GRANULE), EDQUOT, "quota");

	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, tdma_trim(first));
	EXPECT_NE(NULL, tdma_alloc(second, 8 * MIB, 0));
}

TEST_F(user, an_allocators_own_cache_does_not_use_up_the_quota)
{
	struct tdma_allocator *a;

	ASSERT_TRUE(set_pool_file("quota_bytes", "8M"));
	become_user_in_group(ALICE, self->group);
	a = tdma_open(NULL);
	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 100, 0)));
	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 5 * MIB, 0)));
	EXPECT_NE(NULL, tdma_alloc_flags(a, 8 * MIB, 0, TDMA_ALLOC_EXCLUSIVE));
}

TEST_F(user, a_shared_buffer_counts_against_the_quota_until_its_file_is_closed)
{
	struct tdma_allocator *a;
	int fd;

	ASSERT_TRUE(set_pool_file("quota_bytes", "8M"));
	become_user_in_group(ALICE, self->group);
	a = tdma_open(NULL);
	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 5 * MIB, 0)));
	ASSERT_EQ(0, tdma_free(tdma_alloc_shared(a, 7 * MIB, &fd)));
	EXPECT_FAILS(tdma_alloc_shared(a, 1, &fd), EDQUOT, "over the quota of 8 MiB");
	close(fd);
	EXPECT_NE(NULL, tdma_alloc_shared(a, 8 * MIB, &fd));
}

int main(int argc, char **argv)
{
	if (geteuid() || !on_device())
		ksft_exit_skip("these tests need root and the module\n");
	return test_harness_run(argc, argv);
}
