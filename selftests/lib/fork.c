// SPDX-License-Identifier: GPL-2.0-only
/* Both fork policies. */
#include <pthread.h>
#include <spawn.h>

#include "lib_hooks.h"

FIXTURE(forking) {
	struct tdma_allocator *a;
	void *buffers[SAMPLE_COUNT];	/* each filled with its index plus one */
	atomic_int *step;		/* in shared memory; orders parent and child */
	uint64_t pool_free;
};

FIXTURE_VARIANT(forking) {
	uint32_t flags;
};

FIXTURE_VARIANT_ADD(forking, share) { 0 };
FIXTURE_VARIANT_ADD(forking, copy) { TDMA_OPEN_FORK_COPY };

static void fill(void **buffers, int first_byte)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++)
		memset(buffers[i], first_byte + i, sample_sizes[i]);
}

static bool holds(void **buffers, int first_byte)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++)
		if (!all_bytes(buffers[i], sample_sizes[i], first_byte + i))
			return false;
	return true;
}

static bool alloc_samples(struct tdma_allocator *a, void **buffers, int first_byte)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		buffers[i] = tdma_alloc(a, sample_sizes[i], 0);
		if (!buffers[i])
			return false;
	}
	fill(buffers, first_byte);
	return true;
}

FIXTURE_SETUP(forking)
{
	self->step = shared_memory(sizeof(*self->step));
	self->pool_free = pool_counter("free_bytes");
	self->a = OPEN_WITH(.flags = variant->flags, .host_size = SMALL_POOL);
	ASSERT_TRUE(alloc_samples(self->a, self->buffers, 1));
	/* Leave cached blocks and idle granules, which parent and child must not both use. */
	for (size_t i = 0; i < SAMPLE_COUNT; i++)
		tdma_free(tdma_alloc(self->a, sample_sizes[i], 0));
}

FIXTURE_TEARDOWN(forking)
{
	EXPECT_EQ(0, free_all(self->buffers, SAMPLE_COUNT));
	close_empty(_metadata, self->a, 0);
	EXPECT_TRUE(EVENTUALLY(pool_counter("free_bytes") >= self->pool_free));
}

TEST_F(forking, the_child_reads_frees_and_allocates_its_own)
{
	void *own[SAMPLE_COUNT];
	pid_t child;

	IN_CHILD(child) {
		EXPECT_TRUE(holds(self->buffers, 1));
		EXPECT_EQ(sample_sizes[3], tdma_requested_size(self->buffers[3]));
		EXPECT_EQ(0, free_all(self->buffers, SAMPLE_COUNT));
		EXPECT_EQ(0, tdma_trim(self->a));
		ASSERT_TRUE(alloc_samples(self->a, own, 101));
		*self->step = 1;
		EXPECT_TRUE(EVENTUALLY(*self->step == 2));
		EXPECT_TRUE(holds(own, 101));
		EXPECT_EQ(0, free_all(own, SAMPLE_COUNT));
		close_empty(_metadata, self->a, 0);
	}
	ASSERT_TRUE(EVENTUALLY(*self->step == 1));
	ASSERT_TRUE(alloc_samples(self->a, own, 51));
	*self->step = 2;
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(holds(self->buffers, 1));
	EXPECT_TRUE(holds(own, 51));
	EXPECT_EQ(0, free_all(own, SAMPLE_COUNT));
}

TEST_F(forking, writes_are_seen_only_if_shared)
{
	bool shared = !variant->flags;
	pid_t child;

	IN_CHILD(child) {
		EXPECT_TRUE(EVENTUALLY(*self->step == 1));
		EXPECT_TRUE(holds(self->buffers, shared ? 51 : 1));
		fill(self->buffers, 101);
	}
	/* Write at once, to catch a copy that is made only after the fork. */
	fill(self->buffers, 51);
	*self->step = 1;
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(holds(self->buffers, shared ? 101 : 51));
}

TEST_F(forking, a_resize_in_the_child_takes_nothing_of_the_parents)
{
	void *grown;
	pid_t child;

	IN_CHILD(child) {
		for (size_t i = 0; i < SAMPLE_COUNT; i++) {
			grown = tdma_realloc(self->a, self->buffers[i], sample_sizes[i] + MIB, 0);
			ASSERT_NE(NULL, grown);
			EXPECT_TRUE(all_bytes(grown, sample_sizes[i], i + 1));
			memset(grown, 0xee, sample_sizes[i] + MIB);
			EXPECT_EQ(0, tdma_free(grown));
		}
	}
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(holds(self->buffers, 1));
}

TEST_F(forking, a_grandchild_has_the_buffers_of_both)
{
	void *own[SAMPLE_COUNT];
	pid_t child, grandchild;

	IN_CHILD(child) {
		ASSERT_TRUE(alloc_samples(self->a, own, 51));
		IN_CHILD(grandchild) {
			EXPECT_TRUE(holds(self->buffers, 1) && holds(own, 51));
			fill(own, 101);
			EXPECT_EQ(0, free_all(own, SAMPLE_COUNT));
			EXPECT_TRUE(alloc_samples(self->a, own, 151));
		}
		EXPECT_EQ(0, wait_for(grandchild));
		EXPECT_TRUE(holds(own, variant->flags ? 51 : 101));
	}
	EXPECT_EQ(0, wait_for(child));
}

static int descriptors_of_the_pool(void)
{
	char target[32];
	int count = 0;

	for (int fd = 0; fd < 64; fd++) {
		if (readlink(path_of_fd(fd), target, sizeof(target)) > 9)
			count += !memcmp(target, "/dev/tdma", 9);
	}
	return count;
}

TEST_F(forking, the_child_has_no_hold_on_the_parents_client)
{
	uint64_t phys;
	pid_t child;

	EXPECT_EQ(on_device(), descriptors_of_the_pool());
	IN_CHILD(child) {
		EXPECT_EQ(0, descriptors_of_the_pool());
		if (variant->flags)
			EXPECT_EQ(-EOPNOTSUPP, tdma_phys_addr(self->buffers[0], &phys, NULL));
	}
	EXPECT_EQ(0, wait_for(child));
}

struct churn {
	struct tdma_allocator *a;
	atomic_bool stop;
	atomic_int rounds, errors;
};

static void *churn_until_stopped(void *context)
{
	struct churn *churn = context;
	uint64_t seed = gettid();

	while (!churn->stop) {
		size_t size = random_size(&seed, 22);
		char *buffer = tdma_alloc(churn->a, size, 0);

		churn->errors += !buffer || !tdma_buffer_id(buffer) || tdma_free(buffer);
		if (++churn->rounds % 512 == 0)
			tdma_close(tdma_open(NULL));
	}
	return NULL;
}

TEST_F(forking, is_safe_while_other_threads_allocate)
{
	struct churn churn = { .a = self->a };
	pthread_t threads[2];
	pid_t child;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, churn_until_stopped, &churn));
	EXPECT_TRUE(EVENTUALLY(churn.rounds));

	for (int64_t end = now_ms() + 500, forks = 0; forks < 5 || now_ms() < end; forks++) {
		IN_CHILD(child) {
			EXPECT_TRUE(all_bytes(self->buffers[3], sample_sizes[3], 4));
			EXPECT_EQ(0, free_all(self->buffers, SAMPLE_COUNT));
			EXPECT_TRUE(tdma_owns(self->a, alloc_filled(self->a, 100 * KIB, 0xee)));
			EXPECT_EQ(0, tdma_check(self->a));
		}
		EXPECT_EQ(0, wait_for(child));
	}
	churn.stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(0, atomic_load(&churn.errors));
	EXPECT_TRUE(holds(self->buffers, 1));
}

TEST_F(lib, a_copy_outlives_the_parents_buffer_and_holds_none_of_the_pool)
{
	struct tdma_allocator *a = OPEN_WITH(.flags = TDMA_OPEN_FORK_COPY);
	void *buffer = alloc_filled(a, 3 * MIB, 7);
	atomic_bool *closed = shared_memory(sizeof(*closed));
	pid_t child;

	IN_CHILD(child) {
		EXPECT_TRUE(EVENTUALLY(*closed));
		EXPECT_TRUE(all_bytes(buffer, 3 * MIB, 7));
	}
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, a, 0);
	EXPECT_TRUE(EVENTUALLY(pool_counter("free_bytes") >= self->pool_free));
	*closed = true;
	EXPECT_EQ(0, wait_for(child));
}

static bool count_call(void *calls)
{
	++*(int *)calls;
	return false;
}

/* A driver's state is invalid in a child, and only the parent may poll its fences. */
TEST(the_child_calls_none_of_the_parents_hooks_or_fences)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	void *buffer = tdma_alloc(a, MIB, 0);
	int calls = 0;
	pid_t child;

	ASSERT_EQ(0, tdma_add_fence(buffer, count_call, &calls));
	IN_CHILD(child) {
		void *own = tdma_alloc(a, 4 * MIB, 0);
		bool failed = !own;

		calls = 0;
		failed |= tdma_free(buffer) || tdma_free(own);
		failed |= tdma_synchronize(a, 0) || tdma_trim(a);
		tdma_close(a);
		_exit(failed || calls || registry.grants != 1 || registry.releases);
	}
	EXPECT_EQ(0, wait_for(child));
}

/* The fork holds every allocator's lock, so a hook that used another one would never return. */
TEST(flushing_the_caches_for_a_fork_calls_no_hook)
{
	static void *buffers[48 * MIB / (32 * KIB)];
	const size_t per_granule = GRANULE / (32 * KIB);
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	int releases;
	pid_t child;

	ASSERT_EQ(ARRAY_SIZE(buffers), alloc_until_full(a, 32 * KIB, buffers, ARRAY_SIZE(buffers)));
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		if (i % per_granule == per_granule / 2)
			continue;
		EXPECT_EQ(0, tdma_free(buffers[i]));
		buffers[i] = NULL;
	}
	/* The grants are now over the budget, and only a cached block keeps the first. */
	EXPECT_EQ(0, tdma_trim(a));
	EXPECT_EQ(0, tdma_free(buffers[per_granule / 2]));
	buffers[per_granule / 2] = NULL;

	releases = registry.releases;
	IN_CHILD(child)
		EXPECT_EQ(0, tdma_check(a));
	EXPECT_EQ(0, wait_for(child));
	EXPECT_EQ(releases, registry.releases);
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	EXPECT_LT(releases, registry.releases);
	close_empty(_metadata, a, 0);
}

/* Counts the programs that ran. fork() is forbidden here, and this is what to use instead. */
static bool spawn_true(void *count)
{
	pid_t child;

	if (!posix_spawnp(&child, "true", NULL, NULL, (char *[]){ "true", NULL }, environ))
		*(int *)count += !wait_for(child);
	return true;
}

static int spawn_on_grant(void *count, struct tdma_grant *grant)
{
	return !spawn_true(count);
}

static void spawn_on_release(void *count, const struct tdma_grant *grant)
{
	spawn_true(count);
}

static void spawn_on_event(void *count, const struct tdma_event *event)
{
	spawn_true(count);
}

TEST(a_callback_may_spawn_a_program)
{
	int hooks = 0, events = 0, fences = 0;
	struct tdma_hooks spawning = { spawn_on_grant, spawn_on_release, &hooks };
	struct tdma_allocator *a = OPEN_WITH(.hooks = &spawning);
	void *buffer;

	ASSERT_EQ(0, tdma_set_reporter(a, spawn_on_event, &events));
	buffer = tdma_alloc(a, MIB, 0);
	EXPECT_EQ(0, tdma_add_fence(buffer, spawn_true, &fences));
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, a, 0);
	EXPECT_TRUE(hooks == 2 && events == 2 && fences == 1);
}

static atomic_bool in_hook;

/* The pause lets a fork take the lock of the @other allocator. */
static int use_other_allocator(void *other, struct tdma_grant *grant)
{
	in_hook = true;
	usleep(100000);
	return tdma_trim(*(struct tdma_allocator **)other);
}

static void *allocate_one(void *a)
{
	return tdma_alloc(a, MIB, 0);
}

TEST(a_fork_gives_way_to_a_hook_that_needs_another_allocator)
{
	struct tdma_allocator *other, *a;
	pthread_t thread;
	void *buffer;
	pid_t child;

	/* A fork locks the newer one first. */
	a = OPEN_WITH(.hooks = &(struct tdma_hooks){ use_other_allocator, NULL, &other });
	other = tdma_open(NULL);
	ASSERT_EQ(0, pthread_create(&thread, NULL, allocate_one, a));
	ASSERT_TRUE(EVENTUALLY(in_hook));
	IN_CHILD(child)
		EXPECT_FALSE(tdma_check(a) || tdma_check(other));
	EXPECT_EQ(0, wait_for(child));
	ASSERT_EQ(0, pthread_join(thread, &buffer));
	EXPECT_TRUE(buffer && !tdma_free(buffer));
	close_empty(_metadata, a, 0);
	close_empty(_metadata, other, 0);
}

TEST_HARNESS_MAIN
