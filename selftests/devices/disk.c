// SPDX-License-Identifier: GPL-2.0-only
/* O_DIRECT on the guest's NVMe disk through io_uring, with plain and with fixed buffers. */
#include <liburing.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "held_buffer.h"

/* Beyond the part of the disk that other tests read. */
#define DISK_OFFSET	(128 * MIB)
#define CGROUPS		"/sys/fs/cgroup"
#define SLOW		CGROUPS "/tdma-slow"

/* One bio, which io_uring pins and queues before it returns. */
#define STALLED_SIZE	(128 * KIB)
#define STALLED_FROM	(GRANULE - STALLED_SIZE / 2)

FIXTURE(disk) {
	struct io_uring ring;
	int fd;
	char *scratch;
};

FIXTURE_SETUP(disk)
{
	self->fd = open(getenv("TDMA_DISK") ?: "", O_RDWR | O_DIRECT);
	ASSERT_LE(0, self->fd);
	ASSERT_EQ(0, io_uring_queue_init(1, &self->ring, 0));
	self->scratch = shared_memory(GRANULE);
	ASSERT_EQ(GRANULE, pwrite(self->fd, self->scratch, GRANULE, DISK_OFFSET));
}

FIXTURE_TEARDOWN_PARENT(disk)
{
	expect_pool_free(_metadata);
}

static int submit(FIXTURE_DATA(disk) * self, int op, void *buffer, size_t size)
{
	io_uring_prep_rw(op, io_uring_get_sqe(&self->ring), self->fd, buffer, size, DISK_OFFSET);
	return io_uring_submit(&self->ring) == 1 ? 0 : -EIO;
}

static int complete(FIXTURE_DATA(disk) * self)
{
	struct io_uring_cqe *done;
	int ret = io_uring_wait_cqe(&self->ring, &done);

	if (ret)
		return ret;
	ret = done->res;
	io_uring_cqe_seen(&self->ring, done);
	return ret;
}

static int transfer(FIXTURE_DATA(disk) * self, int op, void *buffer, size_t size)
{
	return submit(self, op, buffer, size) ?: complete(self);
}

static bool disk_has_pattern(FIXTURE_DATA(disk) * self, size_t size, size_t offset)
{
	return pread(self->fd, self->scratch, size, DISK_OFFSET) == (ssize_t)size &&
	       has_pattern(self->scratch, size, offset);
}

static int register_fixed(FIXTURE_DATA(disk) * self, void *base, size_t size)
{
	return io_uring_register_buffers(&self->ring, &(struct iovec){ base, size }, 1);
}

/* Probe with an ordinary file, so that a kernel that refuses only tdma's memory fails the test. */
static bool takes_file_backed_buffers(FIXTURE_DATA(disk) * self)
{
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE,
			  open("/proc/self/exe", O_RDONLY), 0);
	int ret = register_fixed(self, page, PAGE);

	io_uring_unregister_buffers(&self->ring);
	return ret != -EOPNOTSUPP;
}

static void round_trip(struct __test_metadata *_metadata, FIXTURE_DATA(disk) * self,
		       struct tdma_allocator *a, int write_op, int read_op)
{
	char *source = tdma_alloc(a, GRANULE, 4096), *target = tdma_alloc(a, GRANULE, 4096);

	ASSERT_TRUE(source && target);
	EXPECT_EQ(GRANULE, transfer(self, write_op, fill_pattern(source, GRANULE), GRANULE));
	EXPECT_TRUE(disk_has_pattern(self, GRANULE, 0));
	EXPECT_EQ(GRANULE, transfer(self, read_op, memset(target, 0, GRANULE), GRANULE));
	EXPECT_TRUE(has_pattern(target, GRANULE, 0));
}

TEST_F(disk, plain_buffers_go_to_the_disk_and_back)
{
	round_trip(_metadata, self, tdma_open(NULL), IORING_OP_WRITE, IORING_OP_READ);
}

TEST_F(disk, a_reserve_is_one_fixed_buffer_unless_the_kernel_refuses_all_files)
{
	struct tdma_allocator *a = OPEN_WITH(.reserve = 8 * MIB);
	bool taken = takes_file_backed_buffers(self);
	struct tdma_grant reserve;

	/* This buffer also keeps the next ones off the granules' boundaries. */
	ASSERT_EQ(0, tdma_find_grant(tdma_alloc(a, 100 * KIB, 0), &reserve));
	ASSERT_EQ(taken ? 0 : -EOPNOTSUPP, register_fixed(self, reserve.base, reserve.length));
	if (taken)
		round_trip(_metadata, self, a, IORING_OP_WRITE_FIXED, IORING_OP_READ_FIXED);
}

static int hold_as_fixed(void *self, struct held_buffer *held)
{
	return register_fixed(self, held->address, HELD_SIZE);
}

static void test_fixed(struct __test_metadata *_metadata, FIXTURE_DATA(disk) * self,
		       enum ending ending)
{
	struct held_buffer *held;

	if (!takes_file_backed_buffers(self))
		SKIP(return, "this kernel takes no file-backed fixed buffer");
	held = abandon_held_buffer(_metadata, ending, hold_as_fixed, self);
	EXPECT_EQ(GRANULE, transfer(self, IORING_OP_WRITE_FIXED, held->address + MIB, GRANULE));
	EXPECT_TRUE(disk_has_pattern(self, GRANULE, MIB));
	EXPECT_EQ(GRANULE, transfer(self, IORING_OP_READ_FIXED, held->address, GRANULE));
	expect_withheld(_metadata, held, "quarantined_bytes");

	ASSERT_EQ(0, io_uring_unregister_buffers(&self->ring));
	expect_returned(_metadata, held);
}

TEST_F(disk, a_freed_fixed_buffer_is_withheld_until_it_is_unregistered)
{
	test_fixed(_metadata, self, FREED);
}

TEST_F(disk, a_killed_owners_fixed_buffer_is_withheld_until_it_is_unregistered)
{
	test_fixed(_metadata, self, KILLED);
}

/* The block layer holds back a bio that is over its cgroup's limit, with its pages pinned. */
static bool limit_writes(int fd, const char *bytes_a_second)
{
	struct stat disk;

	return !fstat(fd, &disk) &&
	       !write_file(SLOW "/io.max", "%u:%u wbps=%s", major(disk.st_rdev),
			   minor(disk.st_rdev), bytes_a_second);
}

static int hold_in_flight(void *self, struct held_buffer *held)
{
	return write_file(SLOW "/cgroup.procs", "0") ?:
	       submit(self, IORING_OP_WRITE, held->address + STALLED_FROM, STALLED_SIZE);
}

static void test_in_flight(struct __test_metadata *_metadata, FIXTURE_DATA(disk) * self,
			   enum ending ending)
{
	struct held_buffer *held;

	if (access(CGROUPS "/io.stat", F_OK))
		SKIP(return, "this kernel has no io controller with which to stall a write");
	ASSERT_EQ(0, write_file(CGROUPS "/cgroup.subtree_control", "+io"));
	ASSERT_TRUE(!mkdir(SLOW, 0755) || errno == EEXIST);
	ASSERT_TRUE(limit_writes(self->fd, "1024"));
	held = abandon_held_buffer(_metadata, ending, hold_in_flight, self);
	EXPECT_FALSE(disk_has_pattern(self, 4096, STALLED_FROM));
	expect_withheld(_metadata, held, "quarantined_bytes");

	ASSERT_TRUE(limit_writes(self->fd, "max"));
	EXPECT_EQ(STALLED_SIZE, complete(self));
	EXPECT_TRUE(disk_has_pattern(self, STALLED_SIZE, STALLED_FROM));
	expect_returned(_metadata, held);
}

TEST_F(disk, a_freed_buffer_is_withheld_until_its_write_is_done)
{
	test_in_flight(_metadata, self, FREED);
}

TEST_F(disk, a_killed_owners_buffer_is_withheld_until_its_write_is_done)
{
	test_in_flight(_metadata, self, KILLED);
}

int main(int argc, char **argv)
{
	return run_prepared(NULL, argc, argv);
}
