// SPDX-License-Identifier: GPL-2.0-only
/* mprotect() and madvise() on parts of buffers, which split the pool's mapping; and core dumps. */
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "lib_hooks.h"
#include "pages.h"

#define COUNT		400
#define SIZE		(10 * PAGE)
#define READ_WRITE	(PROT_READ | PROT_WRITE)

/* How many mappings are of a pool, the idle bitmaps included. */
static size_t pool_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t count = 0;
	char line[256];

	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "/dev/tdma");
	fclose(maps);
	return count;
}

/* Linux 7 refuses to undo MADV_DONTFORK in a window, so that only a trim does. */
static bool may_refuse_dofork(void)
{
	struct utsname kernel;

	return !uname(&kernel) && strverscmp(kernel.release, "7") > 0;
}

/* Splits the mapping at both ends of the buffer's second page, in one of two ways. */
static bool split_and_undo(char *buffer, size_t way)
{
	if (way % 2)
		return !mprotect(buffer + PAGE, PAGE, PROT_NONE) &&
		       !mprotect(buffer + PAGE, PAGE, READ_WRITE);
	return !madvise(buffer + PAGE, PAGE, MADV_DONTFORK) &&
	       (!madvise(buffer + PAGE, PAGE, MADV_DOFORK) ||
		(errno == EINVAL && may_refuse_dofork()));
}

static bool alloc_split(struct tdma_allocator *a, void **buffers)
{
	for (size_t i = 0; i < COUNT; i++) {
		buffers[i] = tdma_alloc(a, i % 3 ? SIZE : 3 * PAGE, PAGE);
		if (!buffers[i] || !split_and_undo(buffers[i], i))
			return false;
		*(char *)buffers[i] = 7;
	}
	return true;
}

/* How many granules of a new buffer get a huge page. */
static uint64_t huge_granules(struct tdma_allocator *a, size_t size)
{
	char *buffer = tdma_alloc(a, size, GRANULE);
	uint64_t count = 0;

	madvise(buffer, size, MADV_DONTNEED);
	for (size_t at = 0; at < size; at += GRANULE)
		count += one_fault_maps_granule(buffer + at, true);
	tdma_free(buffer);
	return count;
}

TEST_F(lib, a_trim_brings_back_the_one_mapping_and_the_huge_pages)
{
	size_t before = pool_mappings();
	void *buffers[COUNT];

	for (int round = 0; round < 2; round++) {
		ASSERT_TRUE(alloc_split(self->a, buffers));
		EXPECT_LT(before + COUNT, pool_mappings());
		EXPECT_EQ(0, free_all(buffers, COUNT));
		EXPECT_EQ(0, tdma_trim(self->a));
		EXPECT_EQ(before, pool_mappings());
		EXPECT_LE(16, huge_granules(self->a, 16 * GRANULE));
	}
}

TEST_F(lib, a_trim_merges_around_live_buffers_and_leaves_their_protection)
{
	size_t before = pool_mappings(), kept = 0;
	void *buffers[COUNT], *live[COUNT];
	int ends[2];

	ASSERT_EQ(0, pipe2(ends, O_CLOEXEC));
	ASSERT_TRUE(alloc_split(self->a, buffers));
	for (size_t i = 1; i < COUNT; i += 60) {
		live[kept++] = buffers[i];
		ASSERT_EQ(0, mprotect(buffers[i] + SIZE - PAGE, PAGE, PROT_NONE));
		buffers[i] = NULL;
	}
	EXPECT_EQ(0, free_all(buffers, COUNT));
	EXPECT_EQ(0, tdma_trim(self->a));
	/* Each has four splits of its own, and at most two of each neighbouring gap. */
	EXPECT_GE(before + 8 * kept, pool_mappings());
	for (size_t i = 0; i < kept; i++) {
		EXPECT_EQ(7, peek(live[i]));
		EXPECT_EQ(-1, write(ends[1], live[i] + SIZE - PAGE, 1));
		EXPECT_EQ(0, mprotect(live[i], SIZE, READ_WRITE));
	}
	EXPECT_EQ(0, free_all(live, kept));
	EXPECT_EQ(0, tdma_trim(self->a));
	EXPECT_EQ(before, pool_mappings());
}

TEST_F(lib, a_trim_leaves_a_registered_grant_until_it_is_released)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	char *live = tdma_alloc(a, SIZE, PAGE), *freed = tdma_alloc(a, SIZE, PAGE);
	size_t before = pool_mappings();

	ASSERT_EQ(1, registry.grants);
	ASSERT_TRUE(split_and_undo(freed, 0) && split_and_undo(freed + 2 * PAGE, 1));
	EXPECT_EQ(0, tdma_free(freed) || tdma_trim(a));
	EXPECT_EQ(before + 4, pool_mappings());
	EXPECT_EQ(0, tdma_free(live) || tdma_trim(a));
	EXPECT_EQ(before, pool_mappings());
	tdma_close(a);
}

/* Text that is nowhere else in the process, not even in a register. */
static void write_marker(volatile char *to, unsigned int seed)
{
	for (unsigned int i = 0; i < 64; i++)
		to[i] = (char)('a' + (i * i + seed * i) % 26);
}

static bool has_marker(int fd, unsigned int seed)
{
	size_t size = lseek(fd, 0, SEEK_END);
	void *core = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	char marker[64];

	write_marker(marker, seed);
	return core != MAP_FAILED && memmem(core, size, marker, sizeof(marker));
}

TEST_F(lib, a_core_dump_leaves_out_the_buffers)
{
	char folder[] = "/tmp/tdma-core-XXXXXX";
	pid_t child;
	int core;

	if (!getenv("TDMA_KO"))
		SKIP(return, "where this machine puts core dumps is its own business");
	ASSERT_TRUE(mkdtemp(folder) && !chdir(folder));
	IN_CHILD(child) {
		void *buffer = tdma_alloc(self->a, MIB, PAGE);

		EXPECT_TRUE(madvise(buffer, MIB, MADV_DODUMP) && errno == EINVAL);
		write_marker(buffer, 1);
		write_marker(malloc(64), 2);
		setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
		write_file("/proc/self/coredump_filter", "0x1ff");
		abort();
	}
	EXPECT_EQ(128 + SIGABRT, wait_for(child));
	core = open("core", O_RDONLY | O_CLOEXEC);
	EXPECT_FALSE(has_marker(core, 1));
	EXPECT_TRUE(has_marker(core, 2));
	EXPECT_EQ(0, unlink("core") || rmdir(folder));
}

int main(int argc, char **argv)
{
	if (!on_device())
		ksft_exit_skip("these tests need the module\n");
	return test_harness_run(argc, argv);
}
