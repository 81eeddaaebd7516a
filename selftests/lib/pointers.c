// SPDX-License-Identifier: GPL-2.0-only
/* The calls that look up a pointer. */
#include "lib_test.h"

static void expect_no_buffer_at(struct __test_metadata *_metadata, const void *ptr)
{
	struct tdma_grant grant;
	uint64_t phys;
	int fd;

	EXPECT_EQ(0, tdma_requested_size(ptr));
	EXPECT_EQ(0, tdma_allocated_size(ptr));
	EXPECT_EQ(0, tdma_buffer_id(ptr));
	EXPECT_FALSE(tdma_owns(NULL, ptr));
	EXPECT_EQ(-EINVAL, tdma_find_buffer(ptr, NULL, NULL));
	EXPECT_EQ(-EINVAL, tdma_phys_addr(ptr, &phys, NULL));
	EXPECT_EQ(-EINVAL, tdma_find_grant(ptr, &grant));
	EXPECT_EQ(-EINVAL, tdma_export(ptr, 0, &fd));
	EXPECT_EQ(-EINVAL, tdma_add_fence(ptr, flag_is_set, NULL));
}

TEST_F(lib, any_pointer_may_be_asked_about)
{
	expect_no_buffer_at(_metadata, NULL);
	expect_no_buffer_at(_metadata, self);
	expect_no_buffer_at(_metadata, self->a);
	expect_no_buffer_at(_metadata, (void *)-1);
}

TEST_F(lib, a_freed_buffer_is_no_buffer)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		char *buffer = tdma_alloc(self->a, sample_sizes[i], 0);

		EXPECT_NE(0, tdma_buffer_id(buffer));
		EXPECT_EQ(0, tdma_free(buffer));
		expect_no_buffer_at(_metadata, buffer);
		expect_no_buffer_at(_metadata, buffer + sample_sizes[i] - 1);
	}
}

TEST_F(lib, an_interior_pointer_finds_its_buffer)
{
	void *buffers[3 * SAMPLE_COUNT];

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffers[i] = tdma_alloc(self->a, sample_sizes[i % SAMPLE_COUNT], 0);

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		size_t size = sample_sizes[i % SAMPLE_COUNT], found_size;
		void *base;

		for (size_t eighths = 0; eighths <= 8; eighths++) {
			char *inside = (char *)buffers[i] + (size - 1) * eighths / 8;

			ASSERT_EQ(0, tdma_find_buffer(inside, &base, &found_size));
			EXPECT_EQ(buffers[i], base);
			EXPECT_EQ(size, found_size);
			EXPECT_TRUE(tdma_owns(self->a, inside));
			EXPECT_EQ(inside == base ? size : 0, tdma_requested_size(inside));
			EXPECT_EQ(inside == base, tdma_allocated_size(inside) != 0);
			EXPECT_EQ(inside == base, tdma_buffer_id(inside) != 0);
		}
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
}

TEST_F(lib, a_buffer_ends_where_its_allocated_size_says)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		char *buffer = tdma_alloc(self->a, sample_sizes[i], 0);

		expect_no_buffer_at(_metadata, buffer + tdma_allocated_size(buffer));
		expect_no_buffer_at(_metadata, buffer - 1);
		EXPECT_EQ(0, tdma_free(buffer));
	}
}

TEST_F(lib, each_allocator_owns_only_its_own)
{
	/* Each maps the whole pool, and a 32-bit address space has room for only a few. */
	struct tdma_allocator *all[sizeof(void *) < 8 ? 3 : 20];
	void *buffers[ARRAY_SIZE(all)];

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		all[i] = tdma_open(NULL);
		buffers[i] = tdma_alloc(all[i], 100 + i, 0);
		ASSERT_NE(NULL, buffers[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		EXPECT_TRUE(tdma_owns(NULL, buffers[i]));
		EXPECT_EQ(100 + i, tdma_requested_size(buffers[i]));
		for (size_t other = 0; other < ARRAY_SIZE(all); other++)
			EXPECT_EQ(other == i, tdma_owns(all[other], buffers[i]));
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(all)));
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		close_empty(_metadata, all[i], 0);
}

TEST_F(lib, an_id_is_stable_and_never_used_again)
{
	struct tdma_allocator *other = tdma_open(NULL);
	uint64_t ids[6 * SAMPLE_COUNT];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		void *buffer = tdma_alloc(i % 2 ? other : self->a, sample_sizes[i / 6], 0);

		ids[i] = tdma_buffer_id(buffer);
		EXPECT_NE(0, ids[i]);
		EXPECT_EQ(ids[i], tdma_buffer_id(buffer));
		for (size_t earlier = 0; earlier < i; earlier++)
			EXPECT_NE(ids[earlier], ids[i]);
		EXPECT_EQ(0, tdma_free(buffer));
	}
	close_empty(_metadata, other, 0);
}

TEST_F(lib, ordinary_memory_has_no_physical_address_or_dma_buf)
{
	struct tdma_allocator *host = OPEN_WITH(.backend = TDMA_BACKEND_HOST);
	void *buffer = tdma_alloc_flags(host, GRANULE, 0, TDMA_ALLOC_EXCLUSIVE);
	uint64_t phys = 1;
	int fd = -1;

	EXPECT_EQ(-EOPNOTSUPP, tdma_phys_addr(buffer, &phys, NULL));
	EXPECT_EQ(-EOPNOTSUPP, tdma_export(buffer, 0, &fd));
	EXPECT_EQ(1, phys);
	EXPECT_EQ(-1, fd);
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, host, 0);
}

TEST_HARNESS_MAIN
