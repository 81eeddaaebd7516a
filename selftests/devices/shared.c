// SPDX-License-Identifier: GPL-2.0-only
/* Two processes register one file, one for RDMA and one for VFIO, and see each other's DMA. */
#include <sys/socket.h>

#include "device_test.h"
#include "lib_files.h"
#include "rdma.h"
#include "vfio.h"

#define NAME		MOUNT_POINT "/shared"
#define COPY		((size_t)2048)
/* It ends in a part of a page, in a part of a granule. */
#define SIZE		(2 * GRANULE + 3 * PAGE + 100)
#define FILE_IOVA	(1ULL << 32)
#define READER_IOVA	(1ULL << 33)

/* Where the pattern goes in turn. */
#define BY_RDMA		(GRANULE - COPY / 2)
#define BY_VFIO		(SIZE - COPY)

FIXTURE(shared) {
	struct rdma rdma;
	struct vfio vfio;
	struct edu edu;
};

FIXTURE_SETUP(shared)
{
}

FIXTURE_TEARDOWN_PARENT(shared)
{
	unlink(NAME);
	expect_pool_free(_metadata);
}

static int map_for_edu(void *vfio, struct tdma_grant *grant)
{
	return vfio_map(vfio, FILE_IOVA, grant->base, grant->length);
}

static void unmap_for_edu(void *vfio, const struct tdma_grant *grant)
{
	vfio_unmap(vfio, grant->cookie ? READER_IOVA : FILE_IOVA, grant->length);
}

static struct tdma_allocator *open_for_vfio(struct vfio *vfio, struct edu *edu)
{
	char folder[EDU_PATH_MAX];

	if (edu_find(folder) || vfio_open(vfio, basename(folder)) || vfio_open_edu(vfio, edu))
		return NULL;
	return OPEN_WITH(.hooks = &(struct tdma_hooks){ map_for_edu, unmap_for_edu, vfio });
}

static struct tdma_allocator *open_for_rdma(struct rdma *rdma)
{
	if (rdma_open(rdma))
		return NULL;
	return OPEN_WITH(.hooks = &(struct tdma_hooks){ rdma_register, rdma_deregister, rdma->pd });
}

/* With the keys of the two buffers' grants. */
static int rdma_copy(struct rdma *rdma, void *target, const void *source)
{
	struct tdma_grant from, to;

	return tdma_find_grant(source, &from) ?: tdma_find_grant(target, &to) ?:
	       rdma_write(rdma, target, ((struct ibv_mr *)to.cookie)->rkey, source,
			  ((struct ibv_mr *)from.cookie)->lkey, COPY);
}

static bool signal_peer(int peer)
{
	return write(peer, "", 1) == 1;
}

static bool await_peer(int peer)
{
	char byte;

	return read(peer, &byte, 1) == 1;
}

/* The second process. It has only the file's path, and none of the first one's mappings. */
static void relay_by_vfio(struct __test_metadata *_metadata, FIXTURE_DATA(shared) * self, int peer)
{
	char path[64] = {}, *buffer;
	struct tdma_allocator *a = open_for_vfio(&self->vfio, &self->edu);

	ASSERT_NE(NULL, a);
	ASSERT_LT(0, read(peer, path, sizeof(path) - 1));
	buffer = tdma_import(a, open(path, O_RDWR | O_CLOEXEC), 0);
	ASSERT_NE(NULL, buffer)
		TH_LOG("%s", tdma_last_error());
	EXPECT_TRUE(all_bytes(buffer, SIZE, 0));

	ASSERT_TRUE(signal_peer(peer) && await_peer(peer));
	EXPECT_TRUE(has_pattern(buffer + BY_RDMA, COPY, 0));
	EXPECT_EQ(0, edu_copy(&self->edu, FILE_IOVA + BY_VFIO, FILE_IOVA + BY_RDMA, COPY));
	ASSERT_TRUE(signal_peer(peer) && await_peer(peer));
	EXPECT_EQ(0, tdma_free(buffer));
}

/* Both are registered before the first transfer, and no processor writes to the file. */
static void exchange(struct __test_metadata *_metadata, FIXTURE_DATA(shared) * self, bool named)
{
	char path[64] = NAME, *buffer, *own;
	struct tdma_allocator *a;
	int ends[2], fd;
	pid_t child;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
	IN_CHILD(child)
		relay_by_vfio(_metadata, self, ends[1]);
	close(ends[1]);

	a = open_for_rdma(&self->rdma);
	ASSERT_NE(NULL, a);
	if (named) {
		fd = open(NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
		ASSERT_EQ(0, ftruncate(fd, SIZE));
		buffer = tdma_import(a, fd, 0);
	} else {
		buffer = tdma_alloc_shared(a, SIZE, &fd);
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), fd);
	}
	own = tdma_calloc(a, 2, COPY);
	ASSERT_TRUE(buffer && own)
		TH_LOG("%s", tdma_last_error());
	ASSERT_TRUE(write(ends[0], path, strlen(path)) > 0 && await_peer(ends[0]));

	EXPECT_EQ(0, rdma_copy(&self->rdma, buffer + BY_RDMA, fill_pattern(own, COPY)));
	ASSERT_TRUE(signal_peer(ends[0]) && await_peer(ends[0]));
	EXPECT_TRUE(has_pattern(buffer + BY_VFIO, COPY, 0));
	EXPECT_EQ(0, rdma_copy(&self->rdma, own + COPY, buffer + BY_VFIO));
	EXPECT_TRUE(has_pattern(own + COPY, COPY, 0));

	EXPECT_TRUE(signal_peer(ends[0]));
	EXPECT_EQ(0, wait_for(child));
	EXPECT_EQ(0, free_all((void *[]){ buffer, own }, 2));
	close_empty(_metadata, a, 0);
}

TEST_F(shared, rdma_and_vfio_see_each_others_writes_to_a_named_file)
{
	exchange(_metadata, self, true);
}

TEST_F(shared, rdma_and_vfio_see_each_others_writes_to_an_anonymous_file)
{
	exchange(_metadata, self, false);
}

static int register_for_reading(void *pd, struct tdma_grant *grant)
{
	grant->cookie = ibv_reg_mr(pd, grant->base, grant->length, 0);
	return grant->cookie ? 0 : -errno;
}

/* Linux 6.1 pins for writing whatever the access, and so refuses even shmem. */
static bool rdma_takes_read_only_mappings(struct ibv_pd *pd)
{
	int fd = memfd_create("control", MFD_CLOEXEC);
	void *page = ftruncate(fd, PAGE) ? NULL :
		     mmap(NULL, PAGE, PROT_READ, MAP_SHARED, reopen(fd, O_RDONLY), 0);

	return ibv_reg_mr(pd, page, PAGE, 0);
}

/* A driver that had pinned a private copy would not see the later write. */
TEST_F(shared, rdma_reads_a_read_only_import)
{
	struct tdma_allocator *a = open_for_rdma(&self->rdma);
	char *own = tdma_calloc(a, 1, COPY), *buffer, pattern[COPY];
	int fd = new_file(SIZE), reader = reopen(fd, O_RDONLY);

	if (!rdma_takes_read_only_mappings(self->rdma.pd))
		SKIP(return, "this kernel's RDMA refuses a read-only mapping of a memfd too");
	ASSERT_EQ(0, tdma_set_read_only_hook(a, rdma_register));
	EXPECT_FAILS(tdma_import(a, reader, 0), EFAULT, "the grant hook refused");
	ASSERT_EQ(0, tdma_set_read_only_hook(a, register_for_reading));
	buffer = tdma_import(a, reader, 0);
	ASSERT_NE(NULL, buffer)
		TH_LOG("%s", tdma_last_error());

	for (size_t at = BY_RDMA; at < SIZE; at += BY_VFIO - BY_RDMA) {
		ASSERT_EQ(COPY, pwrite(fd, fill_pattern(pattern, COPY), COPY, at));
		EXPECT_EQ(0, rdma_copy(&self->rdma, memset(own, 0, COPY), buffer + at));
		EXPECT_TRUE(has_pattern(own, COPY, 0));
	}
	EXPECT_EQ(0, free_all((void *[]){ buffer, own }, 2));
	close_empty(_metadata, a, 0);
}

static int map_for_reading(void *context, struct tdma_grant *grant)
{
	const struct vfio *vfio = context;
	struct vfio_iommu_type1_dma_map map = {
		.argsz = sizeof(map),
		.flags = VFIO_DMA_MAP_FLAG_READ,
		.vaddr = (uintptr_t)grant->base,
		.iova = READER_IOVA,
		.size = grant->length,
	};

	grant->cookie = context;
	return ioctl(vfio->container, VFIO_IOMMU_MAP_DMA, &map) ? -errno : 0;
}

TEST_F(shared, vfio_reads_a_read_only_import)
{
	struct tdma_allocator *a = open_for_vfio(&self->vfio, &self->edu);
	int fd = new_file(SIZE);
	char *source, *target = import_new(a, COPY), pattern[COPY];

	ASSERT_EQ(0, tdma_set_read_only_hook(a, map_for_reading));
	source = tdma_import(a, reopen(fd, O_RDONLY), 0);
	ASSERT_NE(NULL, source)
		TH_LOG("%s", tdma_last_error());
	ASSERT_EQ(COPY, pwrite(fd, fill_pattern(pattern, COPY), COPY, BY_VFIO));
	EXPECT_EQ(0, edu_copy(&self->edu, FILE_IOVA, READER_IOVA + BY_VFIO, COPY));
	EXPECT_TRUE(has_pattern(target, COPY, 0));
	EXPECT_EQ(0, free_all((void *[]){ source, target }, 2));
	close_empty(_metadata, a, 0);
}

int main(int argc, char **argv)
{
	prepare_or_exit("rdma vfio", &argc, &argv);
	mount_files();
	return test_harness_run(argc, argv);
}
