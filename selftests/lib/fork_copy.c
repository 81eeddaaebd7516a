// SPDX-License-Identifier: GPL-2.0-only
/* What TDMA_OPEN_FORK_COPY needs, and what it does when that is not there. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "lib_test.h"
#include "pages.h"

#define CGROUP		"/sys/fs/cgroup/tdma-fork-copy"
#define CONSOLE_LEVEL	"/proc/sys/kernel/printk"
#define FAULTED		(128 + SIGSEGV)
#define KILLED		(128 + SIGKILL)

FIXTURE(copying) {
	struct tdma_allocator *a;
};

FIXTURE_SETUP(copying)
{
	self->a = OPEN_WITH(.flags = TDMA_OPEN_FORK_COPY);
	ASSERT_NE(NULL, self->a);
}

FIXTURE_TEARDOWN(copying)
{
	EXPECT_EQ(0, tdma_check(self->a));
}

static int64_t data_bytes(void)
{
	return number_in("/proc/self/status", "VmData:") * (int64_t)KIB;
}

static bool allow_more_data(size_t bytes)
{
	rlim_t limit = data_bytes() + bytes;

	return !setrlimit(RLIMIT_DATA, &(struct rlimit){ limit, limit });
}

/* The exit status of a child that checks @buffer's first and last bytes, and then clears them. */
static int child_reads(char *buffer, size_t size, char byte)
{
	pid_t child;

	IN_CHILD(child) {
		signal(SIGSEGV, SIG_DFL);
		prctl(PR_SET_DUMPABLE, 0);
		if (buffer[0] != byte || buffer[size - 1] != byte)
			_exit(EXIT_FAILURE);
		*(volatile char *)buffer = 0;
	}
	return wait_for(child);
}

/* Leaves @count buffers of @size live, each @apart from the next, and starting with its index. */
static char **space_out(struct tdma_allocator *a, size_t count, size_t size, size_t apart)
{
	char **buffers = calloc(2 * count, sizeof(*buffers));

	for (size_t i = 0; i < count; i++) {
		buffers[i] = tdma_alloc(a, size, 0);
		buffers[count + i] = tdma_alloc(a, apart, 0);
		if (!buffers[i] || !buffers[count + i])
			abort();
		*(size_t *)buffers[i] = i;
	}
	free_all((void **)buffers + count, count);
	return buffers;
}

static bool start_with_indices(char **buffers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (*(size_t *)buffers[i] != i)
			return false;
	return true;
}

TEST_F(copying, the_copy_needs_only_what_is_live)
{
	char **buffers = space_out(self->a, 64, 40000, GRANULE);
	char *small = alloc_filled(self->a, 64, 7);
	pid_t child;

	ASSERT_TRUE(allow_more_data(16 * MIB));
	IN_CHILD(child)
		EXPECT_TRUE(start_with_indices(buffers, 64) && all_bytes(small, 64, 7));
	EXPECT_EQ(0, wait_for(child));
	free(buffers);
}

TEST_F(copying, many_gaps_do_not_use_up_the_childs_mappings)
{
	const size_t count = 5000;
	char **buffers = space_out(self->a, count, 33 * KIB, 33 * KIB);
	pid_t child;

	IN_CHILD(child) {
		FILE *maps = fopen("/proc/self/maps", "re");
		size_t lines = 0;

		for (int c; (c = getc(maps)) != EOF;)
			lines += c == '\n';
		EXPECT_GT(2 * count, lines);
		EXPECT_TRUE(start_with_indices(buffers, count));
	}
	EXPECT_EQ(0, wait_for(child));
	free(buffers);
}

TEST_F(copying, without_room_or_descriptors_the_child_faults_and_shares_nothing)
{
	char *buffer = alloc_filled(self->a, 16 * MIB, 7);
	struct rlimit files;

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &files));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, files.rlim_max }));
	EXPECT_EQ(FAULTED, child_reads(buffer, 16 * MIB, 7));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &files));
	EXPECT_EQ(0, child_reads(buffer, 16 * MIB, 7));
	ASSERT_TRUE(allow_more_data(8 * MIB));
	EXPECT_EQ(FAULTED, child_reads(buffer, 16 * MIB, 7));
	EXPECT_TRUE(all_bytes(buffer, 16 * MIB, 7));
}

TEST(a_program_that_replaces_the_pools_descriptor_still_forks)
{
	const int high = 512;
	struct tdma_allocator *a;
	struct stat st;
	char *buffer;
	pid_t child;

	if (!on_device())
		SKIP(return, "only a pool has a descriptor");
	ASSERT_NE(0, fstat(high, &st));
	a = OPEN_WITH(.flags = TDMA_OPEN_FORK_COPY | TDMA_OPEN_HIGH_FD);
	buffer = alloc_filled(a, 3 * MIB, 7);
	ASSERT_EQ(0, fstat(high, &st));
	ASSERT_TRUE(S_ISCHR(st.st_mode));

	ASSERT_EQ(high, dup2(open("/", O_DIRECTORY), high));
	EXPECT_EQ(0, child_reads(buffer, 3 * MIB, 7));
	EXPECT_TRUE(all_bytes(buffer, 3 * MIB, 7));
	IN_CHILD(child)
		_exit(fstat(high, &st) || !S_ISDIR(st.st_mode));
	EXPECT_EQ(0, wait_for(child));
}

TEST_F(copying, a_buffer_that_is_protected_or_not_inherited_is_copied_too)
{
	char *buffer;

	if (!on_device())
		SKIP(return, "only a pool can be mapped a second time");
	buffer = memset(tdma_alloc(self->a, 3 * MIB, PAGE), 7, 3 * MIB);
	ASSERT_EQ(0, madvise(buffer, MIB, MADV_DONTFORK));
	ASSERT_EQ(0, mprotect(buffer + MIB, PAGE, PROT_NONE));
	EXPECT_EQ(0, child_reads(buffer, 3 * MIB, 7));
	EXPECT_EQ(7, buffer[0]);
}

TEST_F(copying, the_child_keeps_its_parents_standing_with_the_oom_killer)
{
	int64_t adjustment = number_in("/proc/self/oom_score_adj", "");
	pid_t child;

	ASSERT_NE(NULL, alloc_filled(self->a, MIB, 7));
	IN_CHILD(child)
		EXPECT_EQ(adjustment, number_in("/proc/self/oom_score_adj", ""));
	EXPECT_EQ(0, wait_for(child));
}

/* The test runs in a cgroup whose parent has a memory.max of 64 MiB. */
FIXTURE(limited) {
	struct tdma_allocator *a;
};

FIXTURE_SETUP(limited)
{
	if (!getenv("TDMA_KO") || !on_device())
		SKIP(return, "this changes the machine's cgroups");
	if (write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory"))
		SKIP(return, "this kernel has no memory cgroups");
	ASSERT_EQ(0, mkdir(CGROUP, 0755) || mkdir(CGROUP "/job", 0755));
	ASSERT_EQ(0, write_file(CGROUP "/memory.max", "64M"));
	ASSERT_EQ(0, write_file(CGROUP "/job/cgroup.procs", "0"));
	self->a = OPEN_WITH(.flags = TDMA_OPEN_FORK_COPY);
}

FIXTURE_TEARDOWN_PARENT(limited)
{
	EXPECT_TRUE(EVENTUALLY(!rmdir(CGROUP "/job") || errno == ENOENT));
	rmdir(CGROUP);
}

TEST_F(limited, a_copy_that_fits_is_made)
{
	EXPECT_EQ(0, child_reads(alloc_filled(self->a, 40 * MIB, 7), 40 * MIB, 7));
}

TEST_F(limited, a_copy_that_cannot_fit_gets_nobody_killed)
{
	char *buffer = alloc_filled(self->a, 100 * MIB, 7);

	EXPECT_EQ(FAULTED, child_reads(buffer, 100 * MIB, 7));
	EXPECT_EQ(0, number_in(CGROUP "/memory.events", "oom_kill "));
	EXPECT_EQ(7, buffer[0]);
}

TEST_F(limited, if_the_limit_is_hidden_only_the_child_is_killed)
{
	char *buffer = alloc_filled(self->a, 100 * MIB, 7);
	int64_t level = number_in(CONSOLE_LEVEL, "");

	/* The OOM killer also counts this against the parent. */
	tdma_free(alloc_filled(self->a, 300 * MIB, 1));
	ASSERT_EQ(0, unshare(CLONE_NEWCGROUP));
	/* The guest's runner fails on the OOM killer's report, which is expected here. */
	ASSERT_EQ(0, write_file(CONSOLE_LEVEL, "3"));
	EXPECT_EQ(KILLED, child_reads(buffer, 100 * MIB, 7));
	EXPECT_EQ(0, write_file(CONSOLE_LEVEL, "%d", (int)level));
	EXPECT_EQ(7, buffer[0]);
}

int main(int argc, char **argv)
{
	setenv("TDMA_HOST_SHARED", "1", 1);
	return test_harness_run(argc, argv);
}
