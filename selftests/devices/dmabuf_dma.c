// SPDX-License-Identifier: GPL-2.0-only
/*
 * Exported dma-bufs, attached by a driver. The tests pass with the IOMMU off or translating, and
 * with swiotlb=force, where only the sync ioctl moves bytes between the CPU and the device.
 */
#include <sys/syscall.h>

#include "dmabuf_test.h"

/* Whether DMA goes through bounce buffers. */
static bool bounces(void)
{
	return strstr(text_at("/proc/cmdline"), "swiotlb=force") && !iommu_translates();
}

static bool get_segment(int driver, struct edu_segment *segment)
{
	return !ioctl(driver, EDU_SEGMENT, segment);
}

/* The device copies the buffer's start to its middle, and the CPU sees that. */
static void expect_dma(struct __test_metadata *_metadata, FIXTURE_DATA(dmabuf) * self)
{
	ASSERT_EQ(0, copy_by(self->driver, EDU_DMA_COPY, MIDDLE, 0));
	ASSERT_EQ(0, sync_cpu(self->writable, DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ));
	EXPECT_TRUE(has_pattern(self->buffer + MIDDLE, COPY, 0));
	EXPECT_TRUE(has_pattern(self->buffer, MIDDLE, 0));
	ASSERT_EQ(0, sync_cpu(self->writable, DMA_BUF_SYNC_END | DMA_BUF_SYNC_READ));
}

TEST_F(dmabuf, the_device_writes_at_an_address_of_its_own)
{
	struct edu_segment first = {};

	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->writable));
	expect_dma(_metadata, self);

	EXPECT_EQ(pagemap_phys(self->buffer), phys_of(self->buffer));
	ASSERT_TRUE(get_segment(self->driver, &first));
	EXPECT_EQ(iommu_translates() || bounces(), first.out_address != phys_of(self->buffer));
	EXPECT_EQ(bounces(), first.out_length != SIZE);
}

TEST_F(dmabuf, the_sync_ioctl_passes_bytes_both_ways)
{
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->writable));
	ASSERT_EQ(0, sync_cpu(self->writable, DMA_BUF_SYNC_START | DMA_BUF_SYNC_WRITE));
	memset(self->buffer, 0xff, COPY);
	ASSERT_EQ(0, sync_cpu(self->writable, DMA_BUF_SYNC_END | DMA_BUF_SYNC_WRITE));

	ASSERT_EQ(0, copy_by(self->driver, EDU_DMA_COPY, MIDDLE, 0));
	EXPECT_EQ(bounces(), has_pattern(self->buffer + MIDDLE, COPY, MIDDLE));
	ASSERT_EQ(0, sync_cpu(self->writable, DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW));
	EXPECT_TRUE(all_bytes(self->buffer + MIDDLE, COPY, 0xff));
	ASSERT_EQ(0, sync_cpu(self->writable, DMA_BUF_SYNC_END | DMA_BUF_SYNC_RW));

	reopen(&self->driver);
	EXPECT_EQ(0, sync_cpu(self->writable, DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW));
}

static void expect_within(struct __test_metadata *_metadata, FIXTURE_DATA(dmabuf) * self,
			  uint32_t longest, uint64_t boundary)
{
	struct edu_segment segment = {};
	size_t total = 0;

	reopen(&self->driver);
	fill_pattern(self->buffer, SIZE);
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->writable, .max_segment = longest,
			    .boundary_mask = boundary - 1));
	for (; get_segment(self->driver, &segment); segment.index++) {
		uint64_t last = segment.out_address + segment.out_length - 1;

		ASSERT_LE(segment.out_length, longest);
		ASSERT_EQ(segment.out_address / boundary, last / boundary);
		total += segment.out_length;
	}
	EXPECT_EQ(SIZE, total);
	expect_dma(_metadata, self);
}

TEST_F(dmabuf, segments_keep_to_the_devices_length_and_boundary)
{
	expect_within(_metadata, self, 65535, 1ULL << 32);
	expect_within(_metadata, self, UINT32_MAX, 64 * KIB);
	expect_within(_metadata, self, 96 * KIB, 128 * KIB);
}

/* The kernel goes on refusing that length below 4 GiB, so no other test's buffer is as long. */
TEST_F(dmabuf, a_mapping_that_the_iommu_has_no_room_for_fails)
{
	void *longer;
	int fd;

	if (!iommu_translates())
		SKIP(return, "no IOMMU translates");
	longer = tdma_alloc_flags(tdma_open(NULL), 4 * SIZE, 0, TDMA_ALLOC_EXCLUSIVE);
	ASSERT_EQ(0, tdma_export(longer, 0, &fd));
	EXPECT_EQ(-ENOMEM, IMPORT(self->driver, .fd = fd, .address_bits = TDMA_GRANULE_SHIFT));
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->writable));
	expect_dma(_metadata, self);
}

TEST_F(dmabuf, addresses_keep_to_the_devices_mask_or_the_mapping_fails)
{
	unsigned int needed = 64 - __builtin_clzll(phys_of(self->buffer) + SIZE - 1);
	unsigned int bits = iommu_translates() ? needed - 1 : needed;
	struct edu_segment segment = {};

	if (!iommu_translates())
		EXPECT_EQ(-ERANGE, IMPORT(self->driver, .fd = self->writable,
					  .address_bits = needed - 1));
	/* The bounce buffer lies anywhere below 4 GiB. */
	if (bounces() && bits < 32)
		bits = 32;
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->writable, .address_bits = bits));
	for (; get_segment(self->driver, &segment); segment.index++)
		ASSERT_LE(segment.out_address + segment.out_length, 1ULL << bits);
	expect_dma(_metadata, self);
}

TEST_F(dmabuf, a_device_gets_a_read_only_export_only_to_read)
{
	EXPECT_EQ(-EACCES, IMPORT(self->driver, .fd = self->read_only));
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->read_only, .read_only = true));

	/* With no IOMMU and no bounce buffer, nothing stops a device that writes all the same. */
	ASSERT_EQ(0, copy_by(self->driver, EDU_DMA_COPY, MIDDLE, 0));
	ASSERT_EQ(0, sync_cpu(self->read_only, DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW));
	EXPECT_EQ(iommu_translates() || bounces(), has_pattern(self->buffer, SIZE, 0));
}

static int hold(void *driver, struct held_buffer *held)
{
	int fd, ret = tdma_export(held->address, 0, &fd);

	if (ret)
		return ret;
	ret = IMPORT(*(int *)driver, .fd = fd);
	close(fd);
	return ret;
}

static void test_abandoned(struct __test_metadata *_metadata, FIXTURE_DATA(dmabuf) * self,
			   enum ending ending)
{
	struct held_buffer *held = abandon_held_buffer(_metadata, ending, hold, &self->driver);
	char *view;

	EXPECT_EQ(0, copy_by(self->driver, EDU_DMA_COPY, 0, MIDDLE));
	expect_withheld(_metadata, held, "exported_bytes");

	/* Unmapping copies the device's writes back from a bounce buffer, as a sync does. */
	view = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, self->driver, 0);
	ASSERT_NE(MAP_FAILED, view);
	close(self->driver);
	EXPECT_TRUE(has_pattern(view, COPY, MIDDLE));
	munmap(view, SIZE);
	expect_returned(_metadata, held);
}

TEST_F(dmabuf, a_freed_buffer_is_withheld_until_the_driver_lets_go)
{
	test_abandoned(_metadata, self, FREED);
}

TEST_F(dmabuf, a_killed_exporters_buffer_is_withheld_until_the_driver_lets_go)
{
	test_abandoned(_metadata, self, KILLED);
}

static void unplug_and_replug(struct __test_metadata *_metadata, int driver)
{
	char folder[EDU_PATH_MAX], path[2 * EDU_PATH_MAX];

	ASSERT_EQ(0, edu_find(folder));
	snprintf(path, sizeof(path), "%s/remove", folder);
	ASSERT_EQ(0, write_file(path, "1"));
	EXPECT_EQ(-ENODEV, copy_by(driver, EDU_DMA_COPY, 0, MIDDLE));
	ASSERT_EQ(0, write_file("/sys/bus/pci/rescan", "1"));
}

TEST_F(dmabuf, removing_the_device_ends_its_hold)
{
	struct held_buffer *held = abandon_held_buffer(_metadata, KILLED, hold, &self->driver);

	expect_withheld(_metadata, held, "exported_bytes");
	unplug_and_replug(_metadata, self->driver);
	expect_returned(_metadata, held);
}

/* The test exits without freeing anything. */
TEST_F(dmabuf, an_export_outlives_a_removed_device)
{
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->writable));
	unplug_and_replug(_metadata, self->driver);
	EXPECT_EQ(0, sync_cpu(self->writable, DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW));
	EXPECT_EQ(0, sync_cpu(self->writable, DMA_BUF_SYNC_END | DMA_BUF_SYNC_RW));

	reopen(&self->driver);
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->writable));
	expect_dma(_metadata, self);
}

/* This fixture allocates no buffer, so that the module can be unloaded. */
FIXTURE(unload) {
	int driver;
};

FIXTURE_SETUP(unload)
{
	self->driver = open("/dev/edu_importer", O_RDWR | O_CLOEXEC);
}

FIXTURE_TEARDOWN_PARENT(unload)
{
	expect_pool_free(_metadata);
}

TEST_F(unload, an_attachment_holds_the_module_until_the_device_is_removed)
{
	struct held_buffer *held = abandon_held_buffer(_metadata, KILLED, hold, &self->driver);

	client_close(&held->other);
	EXPECT_EQ(-1, syscall(SYS_delete_module, "tdma", O_NONBLOCK));
	EXPECT_EQ(EWOULDBLOCK, errno);

	unplug_and_replug(_metadata, self->driver);
	expect_pool_free(_metadata);
	ASSERT_TRUE(run_steps("reload"));
	EXPECT_NE(NULL, tdma_alloc(tdma_open(NULL), SIZE, 0));
}

int main(int argc, char **argv)
{
	return run_prepared("importer", argc, argv);
}
