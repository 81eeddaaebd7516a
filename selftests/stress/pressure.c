// SPDX-License-Identifier: GPL-2.0-only
/*
 * A scattered pool in a guest that runs short of memory. The guest should be small, as with
 * --memory 512M. TDMA_OOM_RUNS sets how often the first test runs, and TDMA_READ_TIMES how many
 * times the guest's memory is read through the page cache.
 */
#include "affinity.h"
#include "aging.h"
#include "kmod_load.h"
#include "pool_admin.h"

#define SIZE	(4 * GRANULE)

static uint64_t guest_memory(void)
{
	return number_in("/proc/meminfo", "MemTotal:") * KIB / GRANULE * GRANULE;
}

static uint64_t memory_bytes(const char *label)
{
	return number_in("/proc/meminfo", label) * KIB;
}

static int setting(const char *name, int fallback)
{
	const char *text = getenv(name);

	return text ? strtol(text, NULL, 10) : fallback;
}

FIXTURE(pressure) {
	struct client c;
	int64_t oom_kills;
};

FIXTURE_SETUP(pressure)
{
	ASSERT_TRUE(EVENTUALLY(try_unload()));
	ASSERT_LOADS("");
	ASSERT_EQ(0, create_pool(TDMA_LAYOUT_SCATTERED, SIZE, guest_memory()));
	self->c = client_open();
	self->oom_kills = number_in("/proc/vmstat", "oom_kill ");
}

FIXTURE_TEARDOWN_PARENT(pressure)
{
	EXPECT_EQ(self->oom_kills, number_in("/proc/vmstat", "oom_kill "));
	EXPECT_TRUE(EVENTUALLY(try_unload()));
}

/* Take all that the pool can grow to, map it and offer it. Returns how much that is. */
static uint64_t cache_everything(const struct client *c)
{
	uint64_t cached = 0;
	int64_t at;

	while ((at = GRANT(c, .length = GRANULE, .flags = TDMA_IOC_ALLOC_TRY)) >= 0 &&
	       cached < c->info.out_length) {
		c->window[at] = 1;
		cached += GRANULE;
	}
	offer_range(c, 0, c->info.out_length);
	return cached;
}

/* Have another process fill @size bytes of its own. Returns its exit status. */
static int need_memory(uint64_t size)
{
	pid_t child;

	IN_CHILD(child) {
		void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		write_file("/proc/self/oom_score_adj", "1000");
		_exit(madvise(memory, size, MADV_POPULATE_WRITE) ? 1 : 0);
	}
	return wait_for(child);
}

/* Leave a pinned page in most @stride bytes. It looks movable, so the module tries to get them. */
static void scatter_pinned_pages(uint64_t stride)
{
	uint64_t size = memory_bytes("MemAvailable:") / GRANULE * GRANULE - 32 * MIB;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	madvise(memory, size, MADV_POPULATE_WRITE);
	for (uint64_t at = 0; at < size; at += stride)
		pin_page(memory + at);
	munmap(memory, size);
}

/* Whether a real-time task that spins on processor 0 still lets others run there now and then. */
static void throttle_real_time(bool on)
{
	write_file("/proc/sys/kernel/sched_rt_runtime_us", on ? "950000" : "-1");
	write_file("/sys/kernel/debug/sched/fair_server/cpu0/runtime", on ? "50000000" : "0");
}

/*
 * The collector stands still with what it has, as it does during a long compaction. This test is
 * the first, since the module collects only if a long enough range looks movable.
 */
TEST_F(pressure, collecting_gives_up_before_anything_is_killed)
{
	pid_t collector, hog;
	uint64_t available;
	int64_t deadline;

	if (GRANULE_IS_PMD)
		SKIP(return, "this kernel claims a range, and collects nothing");
	scatter_pinned_pages(32 * MIB);
	available = memory_bytes("MemAvailable:");
	ASSERT_TRUE(run_on(0));
	IN_CHILD(collector) {
		usleep(100000);
		EXPECT_EQ(-ENOMEM, create_pool(TDMA_LAYOUT_CONTIGUOUS, 128 * MIB, 0));
	}
	IN_CHILD(hog) {
		ASSERT_TRUE(run_on(1));
		ASSERT_TRUE(EVENTUALLY(memory_bytes("MemAvailable:") <= available / 2));
		EXPECT_EQ(0, need_memory(available / 4 * 3));
	}
	ASSERT_EQ(0, sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	while (memory_bytes("MemAvailable:") > available / 2) {
		if (waitpid(collector, NULL, WNOHANG)) {
			kill(hog, SIGKILL);
			SKIP(return, "the call ended before it was seen to collect");
		}
		usleep(50);
	}
	throttle_real_time(false);
	for (deadline = now_ms() + 4000; now_ms() < deadline;)
		;
	throttle_real_time(true);
	EXPECT_EQ(0, wait_for(hog));
	EXPECT_EQ(0, wait_for(collector));
}

TEST_F_TIMEOUT(pressure, a_sleeper_s_cache_goes_back_before_anything_is_killed, 3600)
{
	int runs = setting("TDMA_OOM_RUNS", 3);

	client_close(&self->c);
	for (int run = 0; run < runs; run++) {
		struct client sleeper = client_open();
		uint64_t cached = cache_everything(&sleeper);

		ASSERT_LT(guest_memory() / 8, cached);
		ASSERT_EQ(0, need_memory(cached - SIZE))
			TH_LOG("run %d, with %llu MiB", run, (unsigned long long)(cached / MIB));
		EXPECT_GT(cached / 2, sysfs_counter("total_bytes"));
		EXPECT_LE(SIZE, sysfs_counter("total_bytes"));
		client_close(&sleeper);
	}
}

TEST_F(pressure, a_kill_that_cannot_be_avoided_spares_what_is_in_use)
{
	uint64_t cached = cache_everything(&self->c), used = 2 * SIZE;

	ASSERT_LT(used, cached);
	for (uint64_t at = 0; at < used; at += GRANULE)
		ASSERT_TRUE(withdraw_offer(&self->c, at));
	/* The runner takes a kill that reaches the console for a failure. */
	write_file("/proc/sys/kernel/printk", "1");
	EXPECT_EQ(128 + SIGKILL, need_memory(guest_memory()));
	write_file("/proc/sys/kernel/printk", "5");
	self->oom_kills++;
	EXPECT_EQ(used, sysfs_counter("total_bytes"));
	for (uint64_t at = 0; at < used; at += GRANULE)
		EXPECT_EQ(1, peek(self->c.window + at));
}

TEST_F(pressure, a_pool_that_cannot_grow_refuses_or_waits)
{
	const uint64_t more = 32 * GRANULE;
	int64_t failures;

	while (GRANT(&self->c, .length = GRANULE, .flags = TDMA_IOC_ALLOC_TRY) >= 0)
		;
	failures = sysfs_counter("failures");
	EXPECT_EQ(-ENOMEM, grant(&self->c, more));
	EXPECT_EQ(-ETIMEDOUT, GRANT(&self->c, .length = more, .timeout_ms = 300));
	EXPECT_EQ(failures + 2, sysfs_counter("failures"));
	offer_range(&self->c, 0, more);
	EXPECT_LE(0, grant(&self->c, more));
}

TEST_F(pressure, fragmentation_is_blamed_only_while_the_system_has_memory)
{
	const uint64_t run = 16 * GRANULE;

	for (uint64_t at = 0; at < self->c.info.out_length; at += run)
		ASSERT_EQ(at, grant_at(&self->c, at, GRANULE));
	EXPECT_EQ(-ENOSPC, grant(&self->c, run));
	while (GRANT(&self->c, .length = GRANULE, .flags = TDMA_IOC_ALLOC_TRY) >= 0)
		;
	ASSERT_LE(sysfs_counter("total_bytes") + run, self->c.info.out_length);
	EXPECT_EQ(-ENOMEM, grant(&self->c, run));
}

/* A page of the pool that is in use keeps its bytes, and one that went back raises SIGBUS. */
TEST_F(pressure, giving_back_races_with_faults)
{
	uint64_t cached = cache_everything(&self->c), state = 1;
	atomic_bool *over = shared_memory(sizeof(*over));
	long taken = 0, kept = 0;
	pid_t hog;

	ASSERT_LE(GRANULE, cached);
	IN_CHILD(hog) {
		EXPECT_EQ(0, need_memory(cached / 2));
		*over = true;
	}
	while (!*over) {
		uint64_t at = next_random(&state) % (cached ?: 1) / GRANULE * GRANULE;
		int found = peek(self->c.window + at);

		ASSERT_TRUE(found == 1 || found == -1);
		madvise(self->c.window + at, GRANULE, MADV_DONTNEED);
		if (!withdraw_offer(&self->c, at)) {
			taken++;
			continue;
		}
		found = peek(self->c.window + at);
		ASSERT_TRUE(found == 1 || give_back(&self->c, at, GRANULE) == -ENOENT);
		offer_range(&self->c, at, GRANULE);
		kept++;
	}
	EXPECT_EQ(0, wait_for(hog));
	EXPECT_LT(0, taken);
	EXPECT_LT(0, kept);
}

TEST_F_TIMEOUT(pressure, a_pool_that_pinned_pages_rule_out_takes_nothing, 900)
{
	uint64_t available, size;

	scatter_pinned_pages(2 * GRANULE);
	available = memory_bytes("MemAvailable:");
	size = (available - 64 * MIB) / GRANULE * GRANULE;
	EXPECT_EQ(-ENOMEM, create_pool(TDMA_LAYOUT_CONTIGUOUS, 128 * MIB, 0));
	EXPECT_HAS(admin_reply.message, "no contiguous range");
	EXPECT_EQ(-ENOMEM, create_pool(TDMA_LAYOUT_SCATTERED, size, 0));
	EXPECT_HAS(admin_reply.message, "can spare in 2M pages");
	/* Freed pages stay on per-CPU lists for a moment, where they are not counted. */
	EXPECT_TRUE(EVENTUALLY(memory_bytes("MemAvailable:") > available - 16 * MIB));
}

/* Read the disk through the page cache, which is far smaller, until @bytes have gone by. */
static bool read_through_cache(uint64_t bytes, int64_t least_ms)
{
	int disk = open(getenv("TDMA_DISK") ?: "", O_RDONLY | O_CLOEXEC);
	int64_t deadline = now_ms() + least_ms;
	static char buffer[MIB];
	uint64_t done = 0;

	while (done < bytes || now_ms() < deadline) {
		ssize_t got = read(disk, buffer, sizeof(buffer));

		if (got < 0 || (!got && lseek(disk, 0, SEEK_SET)))
			return false;
		done += got;
	}
	return !close(disk);
}

TEST_F_TIMEOUT(pressure, reading_files_takes_a_sleeper_s_granules_and_spares_a_job_s, 3600)
{
	const uint64_t each = 16 * GRANULE;
	atomic_bool *over = shared_memory(sizeof(*over));
	struct client sleeper = client_open();
	int64_t scanned = number_in("/proc/vmstat", "pgsteal_file ");
	uint64_t ballast = memory_bytes("MemAvailable:") - 2 * each - 96 * MIB;
	uint64_t to_read = setting("TDMA_READ_TIMES", 1) * guest_memory();
	pid_t reader;

	ASSERT_EQ(0, grant_at(&self->c, 0, each));
	ASSERT_EQ(each, grant_at(&sleeper, each, each));
	memset(sleeper.window + each, 1, each);
	offer_range(&sleeper, each, each);
	offer_range(&self->c, 0, each);
	IN_CHILD(reader) {
		ASSERT_NE(MAP_FAILED, mmap(NULL, ballast, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
		/* Long enough for the sleeper to count as one. */
		EXPECT_TRUE(read_through_cache(to_read, 25000));
		*over = true;
	}
	/* The job's granules are idle nearly all the time, and it touches just one of them. */
	while (!*over && !waitpid(reader, NULL, WNOHANG)) {
		for (uint64_t at = 0; at < each; at += GRANULE)
			ASSERT_TRUE(withdraw_offer(&self->c, at));
		self->c.window[0]++;
		offer_range(&self->c, 0, each);
		usleep(200000);
	}
	EXPECT_TRUE(atomic_load(over));
	EXPECT_LT(scanned + guest_memory() / 2 / PAGE, number_in("/proc/vmstat", "pgsteal_file "));
	EXPECT_EQ(each, sysfs_counter("total_bytes"));
}

TEST_F(unloaded, on_aged_memory_a_contiguous_load_fails_and_leaves_the_page_cache)
{
	static char buffer[MIB];
	char parameters[64];
	uint64_t cache, moved;
	int disk;

	write_file("/proc/sys/vm/drop_caches", "1");
	age_memory();
	disk = open(getenv("TDMA_DISK") ?: "", O_RDONLY | O_CLOEXEC);
	while (memory_bytes("MemFree:") > 64 * MIB && read(disk, buffer, sizeof(buffer)) > 0)
		;
	cache = memory_bytes("Buffers:");
	ASSERT_LT(32 * MIB, cache);

	snprintf(parameters, sizeof(parameters), "size=%lluM",
		 memory_bytes("MemAvailable:") / 2 / GRANULE * 2ULL);
	moved = number_in("/proc/vmstat", "pgmigrate_success ");
	EXPECT_REFUSED(parameters, ENOMEM, "layout=scattered");
	/* The time would go into moving and dropping pages, which are steadier to count. */
	EXPECT_GT(cache / 10 / PAGE, number_in("/proc/vmstat", "pgmigrate_success ") - moved);
	EXPECT_LT(cache / 10 * 9, memory_bytes("Buffers:"));
	strncat(parameters, " layout=scattered", sizeof(parameters) - strlen(parameters) - 1);
	ASSERT_LOADS(parameters);
}

int main(int argc, char **argv)
{
	require_guest();
	if (guest_memory() > 1024 * MIB)
		ksft_exit_skip("this fills the guest's memory; use --memory 512M\n");
	return test_harness_run(argc, argv);
}
