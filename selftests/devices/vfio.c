// SPDX-License-Identifier: GPL-2.0-only
/* VFIO, with the edu device behind a translating IOMMU. */
#include "held_buffer.h"
#include "vfio.h"

#define POOL_IOVA	(1ULL << 32)
#define HELD_IOVA	(1ULL << 30)
#define SCRATCH_IOVA	(1ULL << 29)
#define COPY		2048

FIXTURE(vfio) {
	struct vfio vfio;
	struct edu edu;
	unsigned int maps;
};

FIXTURE_SETUP(vfio)
{
	char folder[EDU_PATH_MAX];

	ASSERT_EQ(0, edu_find(folder));
	ASSERT_EQ(0, vfio_open(&self->vfio, basename(folder)));
	ASSERT_EQ(0, vfio_open_edu(&self->vfio, &self->edu));
}

FIXTURE_TEARDOWN_PARENT(vfio)
{
	expect_pool_free(_metadata);
}

static int map_pool(void *context, struct tdma_grant *grant)
{
	FIXTURE_DATA(vfio) * self = context;

	self->maps++;
	return vfio_map(&self->vfio, POOL_IOVA, grant->base, grant->length);
}

static void unmap_pool(void *context, const struct tdma_grant *grant)
{
	FIXTURE_DATA(vfio) * self = context;

	vfio_unmap(&self->vfio, POOL_IOVA, grant->length);
}

static uint64_t device_address(const char *ptr)
{
	struct tdma_grant grant;

	return tdma_find_grant(ptr, &grant) ? 0 : POOL_IOVA + (ptr - (char *)grant.base);
}

TEST_F(vfio, one_mapping_of_the_pool_serves_every_buffer)
{
	struct tdma_hooks hooks = { map_pool, unmap_pool, self };
	struct tdma_allocator *a = OPEN_WITH(.reserve = pool_counter("total_bytes"),
					     .hooks = &hooks);
	static const size_t sizes[] = { COPY, 300 * KIB, 48 * MIB + 7 };
	char *source;

	ASSERT_NE(NULL, a)
		TH_LOG("%s", tdma_last_error());
	source = fill_pattern(tdma_alloc(a, COPY, 0), COPY);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		char *buffer = tdma_alloc(a, sizes[i], 0), *tail = buffer + sizes[i] - COPY;

		ASSERT_NE(NULL, buffer);
		memset(tail, 0, COPY);
		EXPECT_EQ(0, edu_copy(&self->edu, device_address(tail), device_address(source),
				      COPY));
		EXPECT_TRUE(has_pattern(tail, COPY, 0));
		EXPECT_EQ(0, tdma_free(buffer));
	}
	EXPECT_EQ(1, self->maps);

	EXPECT_EQ(0, tdma_free(source));
	tdma_close(a);
	expect_pool_free(_metadata);
}

TEST_F(vfio, a_reserve_over_the_locked_memory_limit_is_refused)
{
	struct tdma_hooks hooks = { map_pool, unmap_pool, self };

	ASSERT_TRUE(limit_locked_memory());
	EXPECT_FAILS(OPEN_WITH(.reserve = 2 * GRANULE, .hooks = &hooks), ENOMEM, "hook");
	expect_pool_free(_metadata);
}

TEST_F(vfio, a_range_with_a_granule_of_another_client_is_not_mapped)
{
	struct client own = client_open(), neighbour = client_open();

	ASSERT_EQ(0, grant_at(&own, 0, GRANULE));
	ASSERT_EQ(GRANULE, grant_at(&neighbour, GRANULE, GRANULE));
	EXPECT_EQ(-EFAULT, vfio_map(&self->vfio, HELD_IOVA, own.window, 2 * GRANULE));
	EXPECT_EQ(0, vfio_map(&self->vfio, HELD_IOVA, own.window, GRANULE));
}

static int hold(void *vfio, struct held_buffer *held)
{
	return vfio_map(vfio, HELD_IOVA, held->address, HELD_SIZE);
}

static void test_abandoned(struct __test_metadata *_metadata, FIXTURE_DATA(vfio) * self,
			   enum ending ending)
{
	struct held_buffer *held = abandon_held_buffer(_metadata, ending, hold, &self->vfio);
	size_t from = GRANULE - COPY / 2;
	void *scratch = shared_memory(PAGE);

	ASSERT_EQ(0, vfio_map(&self->vfio, SCRATCH_IOVA, scratch, PAGE));
	EXPECT_EQ(0, edu_copy(&self->edu, HELD_IOVA, HELD_IOVA + from, COPY));
	EXPECT_EQ(0, edu_copy(&self->edu, SCRATCH_IOVA, HELD_IOVA, COPY));
	EXPECT_TRUE(has_pattern(scratch, COPY, from));
	expect_withheld(_metadata, held, "quarantined_bytes");

	ASSERT_EQ(0, vfio_unmap(&self->vfio, HELD_IOVA, HELD_SIZE));
	expect_returned(_metadata, held);
}

TEST_F(vfio, a_freed_buffer_is_withheld_until_it_is_unmapped)
{
	test_abandoned(_metadata, self, FREED);
}

TEST_F(vfio, a_killed_owners_buffer_is_withheld_until_it_is_unmapped)
{
	test_abandoned(_metadata, self, KILLED);
}

int main(int argc, char **argv)
{
	return run_prepared("vfio", argc, argv);
}
