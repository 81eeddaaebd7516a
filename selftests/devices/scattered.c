// SPDX-License-Identifier: GPL-2.0-only
/*
 * Devices on a scattered pool that grows on demand. Each test's buffer has granules that are not
 * physical neighbours, and the device crosses every boundary between them.
 */
#include "dmabuf_test.h"
#include "rdma.h"
#include "vfio.h"

#define GRANULES	6
#define LENGTH		(GRANULES * GRANULE)

FIXTURE(growing) {
	struct vfio vfio;
};

/* A fresh guest hands out 2 MiB pages in order, so have two clients take them by turns. */
static char *alloc_interleaved(void)
{
	struct client other = client_open();
	struct tdma_allocator *a = tdma_open(NULL);
	char *buffer = NULL;

	for (size_t i = 1; i <= GRANULES; i++) {
		buffer = tdma_realloc(a, buffer, i * GRANULE, GRANULE);
		if (!buffer || grant_at(&other, other.info.out_length - i * GRANULE, GRANULE) < 0)
			ksft_exit_fail_msg("cannot grow the pool: %s\n", tdma_last_error());
	}
	if (is_contiguous(buffer, LENGTH))
		ksft_exit_fail_msg("the buffer is contiguous, so it would test nothing\n");
	return fill_pattern(buffer, LENGTH);
}

FIXTURE_SETUP(growing)
{
	ASSERT_TRUE(run_steps("growing"));
}

FIXTURE_TEARDOWN_PARENT(growing)
{
	expect_pool_free(_metadata);
}

/* Where a copy straddles the start of granule @index. */
static size_t across(size_t index)
{
	return index * GRANULE - COPY / 2;
}

static void expect_copies(struct __test_metadata *_metadata, const char *buffer)
{
	for (size_t i = 1; i < GRANULES; i++) {
		size_t after = across(i) + COPY;

		EXPECT_TRUE(has_pattern(buffer + across(i), COPY, i));
		EXPECT_TRUE(has_pattern(buffer + after, GRANULE - COPY, after));
	}
}

TEST_F(growing, vfio_maps_it_as_one_range)
{
	char folder[EDU_PATH_MAX], *buffer = alloc_interleaved();
	int status = steps_status("vfio");
	struct edu edu;

	if (status == KSFT_SKIP)
		SKIP(return, NO_DRIVER);
	ASSERT_TRUE(!status && !edu_find(folder));
	ASSERT_EQ(0, vfio_open(&self->vfio, basename(folder)));
	ASSERT_EQ(0, vfio_open_edu(&self->vfio, &edu));
	ASSERT_EQ(0, vfio_map(&self->vfio, LENGTH, buffer, LENGTH));
	for (size_t i = 1; i < GRANULES; i++)
		ASSERT_EQ(0, edu_copy(&edu, LENGTH + across(i), LENGTH + i, COPY));
	expect_copies(_metadata, buffer);
}

TEST_F(growing, rdma_registers_it_and_hooks_follow_its_growth)
{
	char *source = alloc_interleaved(), *target;
	struct tdma_hooks hooks = { .grant = rdma_register, .release = rdma_deregister };
	int status = steps_status("rdma");
	struct tdma_grant grant;
	struct ibv_mr *mr;
	struct rdma rdma;

	if (status == KSFT_SKIP)
		SKIP(return, NO_DRIVER);
	ASSERT_TRUE(!status && !rdma_open(&rdma));
	hooks.context = rdma.pd;
	mr = ibv_reg_mr(rdma.pd, source, LENGTH, RDMA_ACCESS);
	target = tdma_alloc(OPEN_WITH(.hooks = &hooks), LENGTH, 0);
	ASSERT_TRUE(mr && target && !tdma_find_grant(target, &grant));
	for (size_t i = 1; i < GRANULES; i++) {
		ASSERT_EQ(0, rdma_write(&rdma, target + across(i),
					((struct ibv_mr *)grant.cookie)->rkey, source + across(i),
					mr->lkey, COPY));
		EXPECT_TRUE(has_pattern(target + across(i), COPY, across(i)));
	}
}

/* Only an exclusive buffer can be exported, so this one takes the place of the interleaved one. */
TEST_F(growing, a_dma_buf_has_every_granule)
{
	char *buffer = alloc_interleaved();
	struct client client = client_open();
	uint64_t offset = pool_offset_of(buffer), total = 0;
	struct edu_segment segment = {};
	int driver, fd;

	ASSERT_EQ(0, tdma_free(buffer));
	ASSERT_EQ(offset, grant_at(&client, offset, LENGTH));
	buffer = fill_pattern(client.window + offset, LENGTH);
	ASSERT_FALSE(is_contiguous(buffer, LENGTH));
	fd = export_at(&client, offset, LENGTH);
	ASSERT_TRUE(run_steps("importer"));
	driver = open("/dev/edu_importer", O_RDWR | O_CLOEXEC);
	ASSERT_EQ(0, IMPORT(driver, .fd = fd));

	for (; !ioctl(driver, EDU_SEGMENT, &segment); segment.index++)
		total += segment.out_length;
	EXPECT_EQ(LENGTH, total);
	EXPECT_TRUE(iommu_translates() || segment.index > 1);
	for (size_t i = 1; i < GRANULES; i++)
		ASSERT_EQ(0, copy_by(driver, EDU_DMA_COPY, across(i), i));
	ASSERT_EQ(0, sync_cpu(fd, DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ));
	expect_copies(_metadata, buffer);
}

int main(int argc, char **argv)
{
	return run_prepared(NULL, argc, argv);
}
