// SPDX-License-Identifier: GPL-2.0-only
/* The window, a client's mapping of the pool: what can be mapped, and which calls work on it. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "kmod_test.h"

static int mmap_error(int fd, size_t length, int flags, uint64_t offset)
{
	return mmap64(NULL, length, PROT_READ | PROT_WRITE, flags, fd, offset) == MAP_FAILED ?
	       errno : 0;
}

TEST_F(pool, private_mappings_and_those_past_the_end_are_refused)
{
	uint64_t end = self->c.info.out_length, bitmap = self->c.info.out_idle_length;
	int fd = self->c.fd;

	EXPECT_EQ(EINVAL, mmap_error(fd, GRANULE, MAP_PRIVATE, 0));
	EXPECT_EQ(EINVAL, mmap_error(fd, PAGE, MAP_SHARED, end));
	EXPECT_EQ(EINVAL, mmap_error(fd, 2 * PAGE, MAP_SHARED, end - PAGE));
	EXPECT_EQ(EINVAL, mmap_error(fd, PAGE, MAP_PRIVATE, TDMA_IDLE_OFFSET));
	EXPECT_EQ(EINVAL, mmap_error(fd, bitmap + PAGE, MAP_SHARED, TDMA_IDLE_OFFSET));
	EXPECT_EQ(EINVAL, mmap_error(fd, PAGE, MAP_SHARED, TDMA_IDLE_OFFSET + bitmap));
	EXPECT_EQ(0, mmap_error(fd, PAGE, MAP_SHARED, end - PAGE));
}

TEST_F(pool, only_what_the_client_owns_can_be_touched)
{
	struct client other = client_open();

	EXPECT_EQ(-1, peek(self->c.window));
	ASSERT_EQ(0, grant_at(&other, 0, GRANULE));
	EXPECT_EQ(0, peek(other.window));
	EXPECT_EQ(-1, peek(self->c.window));
	EXPECT_EQ(-1, peek(other.window + GRANULE));
}

TEST_F(pool, a_free_unmaps_every_mapping_at_once)
{
	char *small = map_shared(self->c.fd, 3 * PAGE, 5 * PAGE);

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	self->c.window[6 * PAGE] = 7;
	EXPECT_EQ(7, peek(small + PAGE));
	ASSERT_EQ(0, give_back(&self->c, 0, GRANULE));
	EXPECT_EQ(-1, peek(small + PAGE));
	EXPECT_EQ(-1, peek(self->c.window + 6 * PAGE));
}

TEST_F(pool, each_granule_is_one_huge_page)
{
	ASSERT_EQ(0, grant(&self->c, SMALL_POOL));
	for (size_t i = 0; i < SMALL_GRANULES; i++)
		EXPECT_TRUE(one_fault_maps_granule(self->c.window + i * (GRANULE + PAGE), i % 2));
}

TEST_F(pool, a_mapping_is_placed_so_that_its_granules_are_aligned)
{
	char *hint = self->c.window + GRANULE + PAGE;

	if (sizeof(long) < 8)
		SKIP(return, "the kernel does not align the mappings of 32-bit programs");
	/* Each starts a page further in, and moves the next by an odd length. */
	for (size_t offset = 0; offset < 4 * PAGE; offset += PAGE) {
		char *at = map_shared(self->c.fd, 2 * GRANULE + PAGE, offset);

		EXPECT_EQ(offset, (uintptr_t)at % GRANULE);
	}
	ASSERT_EQ(0, munmap(self->c.window, SMALL_POOL));
	EXPECT_EQ(hint, mmap(hint, GRANULE, PROT_READ, MAP_SHARED, self->c.fd, 0));
}

TEST_F(pool, the_window_has_no_flag_that_forbids_pinning)
{
	const char *flags = smaps_field(self->c.window, "VmFlags:");

	EXPECT_HAS(flags, " sh");
	EXPECT_EQ(NULL, strstr(flags, " pf"));
	EXPECT_EQ(NULL, strstr(flags, " io"));
}

TEST_F(pool, mapping_again_and_again_keeps_contents_and_charge)
{
	uint64_t used;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	used = sysfs_counter("used_bytes");
	for (int round = 0; round < 100; round++) {
		char *granule = map_shared(self->c.fd, GRANULE, 0);

		ASSERT_EQ(round, peek(granule + GRANULE - 1));
		granule[GRANULE - 1]++;
		ASSERT_EQ(0, munmap(granule, GRANULE));
	}
	EXPECT_EQ(used, sysfs_counter("used_bytes"));
}

TEST_F(pool, a_mapping_cannot_grow)
{
	void *last = map_shared(self->c.fd, GRANULE, self->c.info.out_length - GRANULE);

	ASSERT_NE(MAP_FAILED, last);
	EXPECT_EQ(MAP_FAILED, mremap(last, GRANULE, GRANULE + PAGE, MREMAP_MAYMOVE));
	EXPECT_EQ(EFAULT, errno);
}

TEST_F(pool, the_usual_calls_on_a_mapping_keep_its_bytes)
{
	char *window = self->c.window;

	ASSERT_EQ(0, grant_at(&self->c, 0, 2 * GRANULE));
	memset(window, 9, 2 * GRANULE);
	EXPECT_EQ(0, msync(window, GRANULE, MS_SYNC));
	EXPECT_EQ(0, madvise(window, GRANULE, MADV_DONTNEED));
	EXPECT_EQ(0, madvise(window, 2 * GRANULE, MADV_POPULATE_WRITE));
	EXPECT_EQ(0, mlock(window, GRANULE));
	EXPECT_EQ(0, mprotect(window + GRANULE + PAGE, PAGE, PROT_READ));
	EXPECT_EQ(0, munmap(window + 2 * GRANULE - PAGE, PAGE));
	EXPECT_TRUE(all_bytes(window, 2 * GRANULE - PAGE, 9));
	EXPECT_EQ(0, give_back(&self->c, 0, 2 * GRANULE));
	EXPECT_EQ(-1, peek(window + GRANULE + PAGE));
}

TEST_F(pool, direct_io_goes_straight_to_and_from_a_buffer)
{
	const int open_flags[] = { O_RDWR, O_RDWR | O_SYNC };
	const char *path = getenv("TDMA_DISK");
	uint64_t seed = 1;
	int disk;

	if (!path)
		SKIP(return, "TDMA_DISK does not name a disk that may be overwritten");
	disk = open(path, O_RDWR | O_DIRECT);
	ASSERT_LE(0, disk);
	for (size_t i = 0; i < ARRAY_SIZE(open_flags); i++) {
		struct client c = client_of(open("/dev/tdma0", open_flags[i]));
		int64_t offset = grant(&c, 2 * GRANULE);
		char *out, *in;

		ASSERT_LE(0, offset);
		out = c.window + offset;
		in = out + GRANULE;
		for (size_t at = 0; at < MIB; at += 64)
			out[at] = (char)next_random(&seed);
		EXPECT_EQ(MIB, pwrite(disk, out, MIB, 32 * MIB));
		EXPECT_EQ(MIB, pread(disk, in, MIB, 32 * MIB));
		EXPECT_EQ(0, memcmp(out, in, MIB));
	}
}

static long futex(void *word, int operation, int value, const struct timespec *timeout)
{
	return syscall(SYS_futex, word, operation, value, timeout, NULL, 0);
}

TEST_F(pool, a_process_shared_mutex_works_in_a_buffer)
{
	pthread_mutex_t *mutex = (void *)self->c.window;
	int *sum = (int *)(mutex + 1);
	pthread_mutexattr_t shared;
	pid_t children[3];

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(mutex, &shared);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		IN_CHILD(children[i]) {
			for (int round = 0; round < 50; round++) {
				int before;

				pthread_mutex_lock(mutex);
				before = *sum;
				usleep(100);
				*sum = before + 1;
				pthread_mutex_unlock(mutex);
			}
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		EXPECT_EQ(0, wait_for(children[i]));
	EXPECT_EQ(150, *sum);
}

/* Count the waiters on @word without waking them. */
static long waiters_on(void *word)
{
	return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE, 0, 100L, word, 0);
}

TEST_F(pool, a_new_owner_does_not_wake_the_old_ones_waiters)
{
	struct client other = client_open();
	pid_t waiter;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	IN_CHILD(waiter)
		futex(self->c.window, FUTEX_WAIT, 0, NULL);
	ASSERT_TRUE(EVENTUALLY(waiters_on(self->c.window) == 1));

	ASSERT_EQ(0, give_back(&self->c, 0, GRANULE));
	ASSERT_TRUE(EVENTUALLY(grant_at(&other, 0, GRANULE) == 0));
	EXPECT_EQ(0, futex(other.window, FUTEX_WAKE, 100, NULL));
	kill(waiter, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, wait_for(waiter));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
