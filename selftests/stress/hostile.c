// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reclaim, OOM kills, processor hotplug and other upsets. Through each, the buffer of an uninvolved
 * client, the bystander, must keep its contents and its physical address.
 */
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <tdma/tdma.h>

#include "kmod_load.h"

#define KEPT		(8 * MIB)
#define CGROUP		"/sys/fs/cgroup/hostile"
#define THP		"/sys/kernel/mm/transparent_hugepage/enabled"
#define SECOND_CPU	"/sys/devices/system/cpu/cpu1/online"
#define CONSOLE_LEVEL	"/proc/sys/kernel/printk"

FIXTURE(day) {
	struct client bystander;
	int64_t phys;
};

FIXTURE_SETUP(day)
{
	ASSERT_TRUE(EVENTUALLY(small_pool_is_free()));
	self->bystander = client_open();
	ASSERT_EQ(0, grant_at(&self->bystander, 0, KEPT));
	memset(self->bystander.window, 0xb5, KEPT);
	self->phys = phys_at(&self->bystander, 0);
}

FIXTURE_TEARDOWN(day)
{
	EXPECT_TRUE(all_bytes(self->bystander.window, KEPT, 0xb5));
	EXPECT_EQ(self->phys, pagemap_phys(self->bystander.window));
	EXPECT_TRUE(is_contiguous(self->bystander.window, KEPT));
	EXPECT_EQ(KEPT, huge_mapped_bytes(self->bystander.window));
	client_close(&self->bystander);
	EXPECT_TRUE(EVENTUALLY(small_pool_is_free()));

	write_file(THP, "always");
	write_file(SECOND_CPU, "1");
	write_file(CONSOLE_LEVEL, "5");
	rmdir(CGROUP);
}

/* Start a process that keeps the zeroing worker and the quarantine busy. It exits on any error. */
static pid_t start_churn(atomic_int *rounds)
{
	pid_t child;

	IN_CHILD(child) {
		struct client c = client_open();

		for (;; (*rounds)++) {
			int64_t at = GRANT(&c, .length = 2 * GRANULE, .timeout_ms = PATIENCE_MS);
			int pin;

			if (at < 0 || !all_bytes(c.window + at + GRANULE - PAGE, 2 * PAGE, 0))
				_exit(1);
			memset(c.window + at + GRANULE - PAGE, 1, 2 * PAGE);
			pin = pin_page(c.window + at);
			if (give_back(&c, at, 2 * GRANULE))
				_exit(1);
			close(pin);
		}
	}
	return child;
}

static bool makes_progress(atomic_int *rounds)
{
	int goal = *rounds + 3;

	return EVENTUALLY(*rounds >= goal);
}

static bool kill_if_running(pid_t child)
{
	kill(child, SIGKILL);
	return wait_for(child) == 128 + SIGKILL;
}

static char *take_ordinary_memory(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0);
}

static int64_t pages_reclaimed(void)
{
	return number_in("/proc/vmstat", "pgsteal_file ");
}

/* The page cache gives reclaim something to free, so the OOM killer does not run. */
TEST_F_TIMEOUT(day, reclaim_and_compaction_move_nothing, 600)
{
	int64_t migrated = number_in("/proc/vmstat", "pgmigrate_success ");
	atomic_int *rounds = shared_memory(sizeof(*rounds));
	int disk = open(getenv("TDMA_DISK") ?: "", O_RDONLY);
	int64_t reclaimed = pages_reclaimed();
	char *last = NULL;
	pid_t churn;

	ASSERT_NE(MAP_FAILED, mmap(NULL, 128 * MIB, PROT_READ, MAP_SHARED | MAP_POPULATE, disk, 0));
	churn = start_churn(rounds);
	while (pages_reclaimed() < reclaimed + (int64_t)(32 * MIB / PAGE)) {
		last = take_ordinary_memory(4 * MIB);
		ASSERT_NE(MAP_FAILED, last);
	}
	EXPECT_TRUE(makes_progress(rounds));
	EXPECT_EQ(0, madvise(self->bystander.window, KEPT, MADV_PAGEOUT));
	EXPECT_EQ(0, write_file("/proc/sys/vm/drop_caches", "3"));
	EXPECT_EQ(0, write_file("/proc/sys/vm/compact_memory", "1"));
	EXPECT_LT(migrated, number_in("/proc/vmstat", "pgmigrate_success "));
	EXPECT_TRUE(makes_progress(rounds));
	EXPECT_TRUE(kill_if_running(churn));
}

/* The OOM killer's report is expected, so keep it off the console, which the runner checks. */
static bool enter_cgroup(const char *limit)
{
	return !write_file(CONSOLE_LEVEL, "1") &&
	       !write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory") &&
	       !mkdir(CGROUP, 0755) && !write_file(CGROUP "/memory.max", "%s", limit) &&
	       !write_file(CGROUP "/cgroup.procs", "0");
}

TEST_F(day, an_oom_kill_gives_back_all_that_the_victim_held)
{
	bool *outgrew_limit = shared_memory(sizeof(*outgrew_limit));
	pid_t victim;

	IN_CHILD(victim) {
		struct client c;

		ASSERT_TRUE(enter_cgroup("16M"));
		c = client_open();
		ASSERT_EQ(KEPT, grant_at(&c, KEPT, SMALL_POOL - KEPT));
		ASSERT_EQ(0, madvise(c.window + KEPT, SMALL_POOL - KEPT, MADV_POPULATE_WRITE));
		pin_page(c.window + KEPT);
		ASSERT_LE(0, export_at(&c, KEPT + GRANULE, GRANULE));
		*outgrew_limit = true;
		memset(take_ordinary_memory(64 * MIB), 1, 64 * MIB);
	}
	EXPECT_EQ(128 + SIGKILL, wait_for(victim));
	EXPECT_TRUE(*outgrew_limit);
	EXPECT_LT(0, number_in(CGROUP "/memory.events", "oom_kill "));
}

/* Each client has a page of idle bitmap, so at most 1024 fit in 4 MiB. */
TEST_F(day, clients_are_charged_to_the_openers_cgroup)
{
	int *opened = shared_memory(sizeof(*opened));
	pid_t victim;

	IN_CHILD(victim) {
		ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4096, 4096 }));
		ASSERT_TRUE(enter_cgroup("4M"));
		while (open("/dev/tdma0", O_RDWR) >= 0)
			(*opened)++;
	}
	wait_for(victim);
	EXPECT_LT(100, *opened);
	EXPECT_GE(1024, *opened);
}

TEST_F(day, mappings_stay_huge_whatever_thp_is_set_to)
{
	static const char *const settings[] = { "never", "madvise" };

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		struct client c;

		ASSERT_EQ(0, write_file(THP, "%s", settings[i]));
		c = client_open();
		ASSERT_EQ(KEPT, grant_at(&c, KEPT, 2 * GRANULE));
		EXPECT_TRUE(all_bytes(c.window + KEPT, 2 * GRANULE, 0));
		memset(c.window + KEPT, 1, 2 * GRANULE);
		EXPECT_EQ(2 * GRANULE, huge_mapped_bytes(c.window))
			TH_LOG("with %s", settings[i]);
		EXPECT_EQ(0, give_back(&c, KEPT, 2 * GRANULE));
		EXPECT_EQ(-1, peek(c.window + KEPT));
		client_close(&c);
	}
}

TEST_F_TIMEOUT(day, the_workers_go_on_while_a_processor_comes_and_goes, 300)
{
	atomic_int *rounds = shared_memory(sizeof(*rounds));
	pid_t churn[] = { start_churn(rounds), start_churn(rounds) };

	for (int i = 0; i < 10; i++) {
		EXPECT_EQ(0, write_file(SECOND_CPU, "%d", i % 2));
		EXPECT_TRUE(makes_progress(rounds));
	}
	EXPECT_EQ(0, write_file(SECOND_CPU, "0"));
	EXPECT_TRUE(kill_if_running(churn[0]));
	EXPECT_TRUE(kill_if_running(churn[1]));
	EXPECT_TRUE(EVENTUALLY(!sysfs_counter("quarantined_bytes")));
	EXPECT_TRUE(EVENTUALLY(!sysfs_counter("dirty_bytes")));
}

TEST_F(day, mlockall_takes_no_granule_and_keeps_none)
{
	uint64_t used = sysfs_counter("used_bytes");
	struct tdma_allocator *a;
	char *buffer;

	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	a = tdma_open(NULL);
	ASSERT_NE(NULL, a)
		TH_LOG("%s", tdma_last_error());
	EXPECT_EQ(used, sysfs_counter("used_bytes"));
	buffer = tdma_alloc(a, 2 * GRANULE, 0);
	ASSERT_NE(NULL, buffer);
	memset(buffer, 1, 2 * GRANULE);
	EXPECT_EQ(0, mlockall(MCL_CURRENT));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, tdma_trim(a));
	EXPECT_EQ(used, sysfs_counter("used_bytes"));
	EXPECT_TRUE(EVENTUALLY(!sysfs_counter("quarantined_bytes")));
	tdma_close(a);
}

TEST_F(day, a_piece_moved_to_an_odd_address_is_still_the_same_memory)
{
	char *space = mmap(NULL, 2 * KEPT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *to = space + (-(uintptr_t)space % GRANULE) + PAGE;
	struct client c = client_open();

	ASSERT_EQ(KEPT, grant_at(&c, KEPT, KEPT));
	memset(c.window + KEPT, 7, KEPT);
	ASSERT_EQ(to, mremap(c.window + KEPT + MIB, 5 * MIB, 3 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED,
			     to));
	EXPECT_TRUE(all_bytes(to, 3 * MIB, 7));
	EXPECT_EQ(phys_at(&c, KEPT + MIB), pagemap_phys(to));
	EXPECT_EQ(MAP_FAILED, mremap(to, 0, MIB, MREMAP_MAYMOVE));
	EXPECT_EQ(MAP_FAILED, mremap(to, MIB, MIB, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL));

	ASSERT_EQ(0, give_back(&c, KEPT, KEPT));
	EXPECT_EQ(-1, peek(to));
	EXPECT_EQ(-1, peek(to + 3 * MIB - 1));
	munmap(space, 2 * KEPT);
	client_close(&c);
}

/* Even for a process that asks to have everything dumped. */
TEST_F(day, a_core_dump_leaves_the_window_out)
{
	const struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
	struct stat core;
	pid_t child;

	IN_CHILD(child) {
		ASSERT_EQ(0, chdir("/dev/shm"));
		ASSERT_EQ(0, write_file("/proc/self/coredump_filter", "0x1fb"));
		ASSERT_EQ(0, setrlimit(RLIMIT_CORE, &unlimited));
		EXPECT_EQ(-1, madvise(self->bystander.window, KEPT, MADV_DODUMP));
		raise(SIGQUIT);
	}
	EXPECT_EQ(128 + SIGQUIT, wait_for(child));
	ASSERT_EQ(0, stat("/dev/shm/core", &core));
	EXPECT_GT(KEPT, core.st_size);
	unlink("/dev/shm/core");
}

int main(int argc, char **argv)
{
	require_guest();
	signal(SIGQUIT, SIG_DFL);
	return run_pool_tests(argc, argv);
}
