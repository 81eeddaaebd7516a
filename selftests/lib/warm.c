// SPDX-License-Identifier: GPL-2.0-only
/* A warm allocator makes no system call, and its memory is as fast as any. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "lib_test.h"

#define KILLED_BY_FILTER (128 + SIGSYS)

static void forbid_all_but_exit(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	if (prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		_exit(KSFT_SKIP);
}

/* One step of a training loop: the same sizes each time, of every kind. Returns its failures. */
static int run_step(struct tdma_allocator *a)
{
	void *buffers[32] = { 0 };
	uint64_t seed = 7;
	int failures = 0;

	for (int round = 0; round < 2000; round++) {
		void **slot = &buffers[next_random(&seed) % ARRAY_SIZE(buffers)];

		failures += !!tdma_free(*slot);
		*slot = tdma_alloc(a, random_size(&seed, 22), round % 16 ? 0 : 4 * KIB);
		failures += !tdma_requested_size(*slot);
	}
	return failures + free_all(buffers, ARRAY_SIZE(buffers));
}

static void expect_under_filter(struct __test_metadata *_metadata, struct tdma_allocator *a,
				int warming_steps, int expected)
{
	pid_t child;
	int status;

	IN_CHILD(child) {
		for (int step = 0; step < warming_steps; step++)
			run_step(a);
		forbid_all_but_exit();
		/* Not _exit(): ASan makes system calls before any call that cannot return. */
		syscall(SYS_exit_group, run_step(a) ?: run_step(a));
	}
	status = wait_for(child);
	if (status == KSFT_SKIP)
		SKIP(return, "this kernel has no seccomp filters");
	EXPECT_EQ(expected, status);
}

TEST_F(lib, a_warm_allocator_makes_no_system_call)
{
	expect_under_filter(_metadata, self->a, 5, 0);
}

TEST_F(lib, the_filter_catches_a_cold_one)
{
	expect_under_filter(_metadata, self->a, 0, KILLED_BY_FILTER);
}

/* Such gaps differ from step to step, and the heap could then grow again in any step. */
TEST_F(lib, a_large_buffer_passes_over_a_gap_between_slabs)
{
	void *small[256], *before, *after;

	if (stats_of(self->a).bytes_total < 128 * MIB)
		SKIP(return, "slabs lie apart only from 128 MiB up");
	before = tdma_alloc(self->a, 64 * KIB, 0);
	EXPECT_EQ(0, tdma_free(before));
	for (size_t i = 0; i < ARRAY_SIZE(small); i++)
		small[i] = tdma_alloc(self->a, 4 * KIB, 0);
	EXPECT_EQ(0, free_all(&small[64], 128));
	after = tdma_alloc(self->a, 64 * KIB, 0);
	EXPECT_EQ(before, after);
	EXPECT_EQ(0, tdma_free(after) + free_all(small, 64) + free_all(&small[192], 64));
}

/* Closer fits, between the large buffers, hide that gap from a search by size. */
TEST_F(lib, slabs_reuse_a_gap_among_them_before_they_grow)
{
	static void *large[64], *small[3][2048];
	const size_t count = ARRAY_SIZE(small[0]);
	uint64_t reserved;

	for (size_t i = 0; i < ARRAY_SIZE(large); i++)
		large[i] = tdma_alloc(self->a, 128 * KIB, 0);
	for (size_t i = 0; i < 3 * count; i++)
		small[i / count][i % count] = tdma_alloc(self->a, 4 * KIB, 0);
	for (size_t i = 0; i < ARRAY_SIZE(large); i += 2)
		EXPECT_EQ(0, tdma_free(large[i]));
	EXPECT_EQ(0, free_all(small[1], count));
	reserved = stats_of(self->a).bytes_reserved;
	for (size_t i = 0; i < count; i++)
		small[1][i] = tdma_alloc(self->a, 4 * KIB, 0);
	EXPECT_LE(stats_of(self->a).bytes_reserved, reserved + 2 * MIB);
	for (size_t third = 0; third < 3; third++)
		EXPECT_EQ(0, free_all(small[third], count));
	for (size_t i = 1; i < ARRAY_SIZE(large); i += 2)
		EXPECT_EQ(0, tdma_free(large[i]));
}

/* Returns the lower of @best_ns and the time of one copy. */
static int64_t time_copy(void *to, const void *from, size_t size, int64_t best_ns)
{
	int64_t start = clock_ns(CLOCK_MONOTONIC), ns;

	memcpy(to, from, size);
	__asm__ volatile("" : : "r"(to) : "memory");
	ns = clock_ns(CLOCK_MONOTONIC) - start;
	return ns < best_ns ? ns : best_ns;
}

/*
 * An uncached mapping is at least ten times slower. Other work on the machine can only slow a copy
 * down, so the best times count, and while they differ the test takes more samples.
 */
TEST_F(lib, reading_a_buffer_is_as_fast_as_reading_malloc_memory)
{
	const size_t size = 2 * MIB;
	char *buffer = alloc_filled(self->a, size, 1), *ordinary = aligned_alloc(4 * KIB, 2 * size);
	int64_t tdma_ns = INT64_MAX, malloc_ns = INT64_MAX, deadline = now_ms() + PATIENCE_MS;

	ASSERT_TRUE(buffer && ordinary);
	memset(ordinary, 2, 2 * size);
	for (int round = 0; round < 30 || (tdma_ns > malloc_ns * 3 / 2 && now_ms() < deadline);
	     round++) {
		malloc_ns = time_copy(ordinary + size, ordinary, size, malloc_ns);
		tdma_ns = time_copy(ordinary + size, buffer, size, tdma_ns);
	}
	TH_LOG("from tdma %jd ns, from malloc %jd ns", (intmax_t)tdma_ns, (intmax_t)malloc_ns);
	EXPECT_LE(tdma_ns, malloc_ns * 3 / 2);
	EXPECT_EQ(0, tdma_free(buffer));
	free(ordinary);
}

TEST_HARNESS_MAIN
