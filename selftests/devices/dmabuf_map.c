// SPDX-License-Identifier: GPL-2.0-only
/* Exports as the CPU sees them: mapped by a process, through a driver, and inside the kernel. */
#include "dmabuf_test.h"

static char *map(int fd, int protection, size_t offset)
{
	return mmap(NULL, SIZE - offset, protection, MAP_SHARED, fd, offset);
}

TEST_F(dmabuf, a_stranger_to_the_pool_shares_the_bytes)
{
	pid_t child;

	IN_CHILD(child) {
		char *view;

		become_user(ALICE);
		EXPECT_EQ(-1, open("/dev/tdma0", O_RDWR));
		view = map(self->writable, PROT_READ | PROT_WRITE, MIB);
		ASSERT_NE(MAP_FAILED, view);
		EXPECT_TRUE(has_pattern(view, SIZE - MIB, MIB));
		memset(view, 0xff, SIZE - MIB);
	}
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(has_pattern(self->buffer, MIB, 0));
	EXPECT_TRUE(all_bytes(self->buffer + MIB, SIZE - MIB, 0xff));
}

TEST_F(dmabuf, a_mapping_is_shared_and_stays_inside_the_export)
{
	char *view = map(self->writable, PROT_READ, 0);

	ASSERT_NE(MAP_FAILED, view);
	EXPECT_EQ(MAP_FAILED, mremap(view, SIZE, SIZE + PAGE, MREMAP_MAYMOVE));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, SIZE, PROT_READ, MAP_SHARED, self->writable, PAGE));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE, self->writable, 0));
}

/* One fault maps many pages, and must map none into the neighbouring VMAs. */
TEST_F(dmabuf, a_short_mapping_leaves_its_neighbours_alone)
{
	char *area = mmap(NULL, 3 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *view = area + PAGE;

	ASSERT_EQ(view, mmap(view, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, self->writable, MIB));
	EXPECT_TRUE(has_pattern(view, PAGE, MIB));
	EXPECT_TRUE(all_bytes(area, PAGE, 0));
	EXPECT_TRUE(all_bytes(view + PAGE, PAGE, 0));
}

static char *memory_types(void)
{
	return strdup(text_at("/sys/kernel/debug/x86/pat_memtype_list"));
}

/*
 * x86's PAT code tracks a remap_pfn_range() of a whole VMA in a base= pool, and leaks the record if
 * the VMA is split.
 */
TEST_F(dmabuf, a_mapping_can_be_split_and_inherited)
{
	char *before = memory_types(), *view = map(self->writable, PROT_READ, 0), *after;
	pid_t child;

	ASSERT_EQ(0, munmap(view + MIB, MIB));
	IN_CHILD(child)
		EXPECT_TRUE(has_pattern(view + GRANULE, GRANULE, GRANULE));
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(has_pattern(view, MIB, 0));
	EXPECT_EQ(0, munmap(view, SIZE));

	after = memory_types();
	EXPECT_STREQ(before, after);
	free(before);
	free(after);
}

TEST_F(dmabuf, a_mapping_alone_holds_the_memory)
{
	char *view = map(self->read_only, PROT_READ, 0);
	struct held_buffer held = { .offset = pool_offset_of(self->buffer) };

	ASSERT_NE(MAP_FAILED, view);
	ASSERT_FALSE(close(self->read_only) || close(self->writable) || tdma_free(self->buffer));
	held.other = client_open();
	expect_withheld(_metadata, &held, "exported_bytes");
	EXPECT_TRUE(has_pattern(view, SIZE, 0));

	munmap(view, SIZE);
	expect_returned(_metadata, &held);
}

TEST_F(dmabuf, a_mapping_cannot_be_pinned)
{
	int disk = open(getenv("TDMA_DISK") ?: "", O_RDONLY | O_DIRECT);

	EXPECT_EQ(-1, read(disk, map(self->writable, PROT_READ | PROT_WRITE, 0), PAGE));
	EXPECT_EQ(EFAULT, errno);
}

static void expect_read_only(struct __test_metadata *_metadata, int fd)
{
	char *view = map(fd, PROT_READ, 0);

	ASSERT_NE(MAP_FAILED, view);
	EXPECT_TRUE(has_pattern(view, SIZE, 0));
	EXPECT_EQ(-1, mprotect(view, SIZE, PROT_READ | PROT_WRITE));
	EXPECT_EQ(MAP_FAILED, map(fd, PROT_READ | PROT_WRITE, 0));
	EXPECT_EQ(EACCES, errno);
}

TEST_F(dmabuf, a_read_only_export_cannot_be_made_writable)
{
	expect_read_only(_metadata, self->read_only);
	EXPECT_EQ(-1, open(path_of_fd(self->read_only), O_RDWR));
}

TEST_F(dmabuf, a_drivers_mapping_keeps_the_exports_mode)
{
	char *view;

	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->read_only, .read_only = true));
	expect_read_only(_metadata, self->driver);

	reopen(&self->driver);
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->writable));
	view = map(self->driver, PROT_READ | PROT_WRITE, GRANULE);
	ASSERT_NE(MAP_FAILED, view);
	memset(view, 0xff, GRANULE);
	EXPECT_TRUE(all_bytes(self->buffer + GRANULE, GRANULE, 0xff));
}

TEST_F(dmabuf, only_a_writable_export_has_a_kernel_mapping)
{
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->read_only, .read_only = true));
	EXPECT_EQ(-EINVAL, copy_by(self->driver, EDU_VMAP_COPY, MIDDLE, 0));
	EXPECT_TRUE(has_pattern(self->buffer, SIZE, 0));

	reopen(&self->driver);
	ASSERT_EQ(0, IMPORT(self->driver, .fd = self->writable));
	EXPECT_EQ(0, copy_by(self->driver, EDU_VMAP_COPY, MIDDLE, 0));
	EXPECT_TRUE(has_pattern(self->buffer + MIDDLE, COPY, 0));
}

int main(int argc, char **argv)
{
	return run_prepared("importer", argc, argv);
}
