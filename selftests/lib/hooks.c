// SPDX-License-Identifier: GPL-2.0-only
/* The reserve, and the grant and release hooks. */
#include "lib_hooks.h"

static bool is_registered(const char *buffer)
{
	size_t size = tdma_allocated_size(buffer);
	const struct tdma_grant *range;
	struct tdma_grant grant;

	if (tdma_find_grant(buffer + tdma_requested_size(buffer) / 2, &grant))
		return false;
	range = grant.cookie;
	return range->base == grant.base && range->length == grant.length &&
	       buffer >= (char *)grant.base && buffer + size <= (char *)grant.base + grant.length;
}

static void expect_all_released(struct __test_metadata *_metadata, const struct registry *registry)
{
	EXPECT_EQ(0, registry->bytes);
	EXPECT_EQ(registry->grants, registry->releases);
	EXPECT_EQ(0, registry->bad_calls);
}

TEST_F(lib, only_what_was_granted_is_registered)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	void *buffer;

	EXPECT_EQ(0, registry.grants);
	buffer = tdma_alloc(a, MIB, 0);
	EXPECT_TRUE(is_registered(buffer));
	EXPECT_EQ(GRANULE, registry.bytes);

	EXPECT_EQ(0, tdma_free(buffer));
	buffer = tdma_alloc(a, MIB, 0);
	EXPECT_EQ(1, registry.grants);
	tdma_close(a);
	EXPECT_EQ(0, registry.releases);
	EXPECT_EQ(0, tdma_free(buffer));
	expect_all_released(_metadata, &registry);
}

TEST_F(lib, a_buffer_never_spans_two_grants)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	void *buffers[8] = { 0 };
	uint64_t seed = 6;

	for (int round = 0; round < 600; round++) {
		void **slot = &buffers[next_random(&seed) % ARRAY_SIZE(buffers)];
		size_t size = random_size(&seed, 22) + (round % 3 ? 0 : MIB);

		if (round % 4 == 0) {
			*slot = tdma_realloc(a, *slot, size, 0);
		} else {
			EXPECT_EQ(0, tdma_free(*slot));
			*slot = tdma_alloc_flags(a, size, 0, round % 25 ? 0 : TDMA_ALLOC_EXCLUSIVE);
		}
		if (round % 100 == 0)
			tdma_trim(a);
		ASSERT_TRUE(*slot && is_registered(*slot));
		ASSERT_EQ(registry.bytes, stats_of(a).bytes_reserved);
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	close_empty(_metadata, a, 0);
	expect_all_released(_metadata, &registry);
}

TEST_F(lib, the_statistics_count_what_the_hooks_see)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	void *kept = tdma_alloc(a, 4 * MIB, 0);
	struct tdma_stats stats;
	size_t peak;
	int fd;

	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 8 * MIB, 0)));
	peak = registry.bytes;
	EXPECT_EQ(0, tdma_trim(a));
	stats = stats_of(a);
	EXPECT_EQ(2, stats.grants_made);
	EXPECT_EQ(1, stats.grants_released);
	EXPECT_EQ(2, stats.peak_grants);
	EXPECT_EQ(peak, stats.bytes_granted);
	EXPECT_EQ(peak, stats.peak_bytes_granted);
	EXPECT_EQ(peak - registry.bytes, stats.bytes_released);

	EXPECT_EQ(0, tdma_clear_stats(a));
	EXPECT_EQ(1, stats_of(a).peak_grants);
	EXPECT_EQ(registry.bytes, stats_of(a).peak_bytes_granted);

	EXPECT_EQ(0, tdma_free(kept));
	kept = tdma_alloc_shared(a, 2 * MIB, &fd);
	stats = stats_of(a);
	EXPECT_EQ(2 * MIB, stats.bytes_imported);
	EXPECT_EQ(registry.grants, stats.grants_made);
	EXPECT_EQ(registry.bytes, stats.bytes_granted - stats.bytes_released);
	EXPECT_EQ(0, tdma_free(kept) ?: close(fd));
	EXPECT_EQ(0, stats_of(a).bytes_imported);
	EXPECT_EQ(registry.releases, stats_of(a).grants_released);
	tdma_close(a);
}

TEST_F(lib, a_grant_is_released_only_whole)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	void *buffer = tdma_realloc(a, tdma_alloc(a, 8 * MIB, 0), 3 * MIB, 0);

	EXPECT_EQ(0, tdma_trim(a));
	EXPECT_EQ(8 * MIB, registry.bytes);
	EXPECT_EQ(8 * MIB, stats_of(a).bytes_reserved);
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, tdma_trim(a));
	expect_all_released(_metadata, &registry);
	tdma_close(a);
}

TEST_F(lib, unused_grants_are_released_before_a_request_fails)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	void *buffers[4];

	ASSERT_EQ(4, alloc_until_full(a, SMALL_POOL / 4 - GRANULE, buffers, 4));
	EXPECT_EQ(0, free_all(buffers, 4));
	buffers[0] = tdma_alloc(a, SMALL_POOL, 0);
	EXPECT_TRUE(is_registered(buffers[0]));
	EXPECT_EQ(4, registry.releases);
	EXPECT_EQ(0, tdma_free(buffers[0]));
	close_empty(_metadata, a, 0);
}

TEST_F(lib, a_failing_hook_fails_the_allocation_and_costs_nothing)
{
	struct registry registry = { .fail_with = EIO };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	uint64_t used = pool_counter("used_bytes");
	void *buffer;

	EXPECT_FAILS(tdma_alloc(a, 100, 0), EIO, "hook");
	EXPECT_FAILS(tdma_alloc_wait(a, 5 * MIB, 0, 0, -1), EIO, "hook");
	EXPECT_FAILS(open_hooked(&registry, 4 * MIB), EIO, "hook");
	EXPECT_EQ(0, stats_of(a).bytes_reserved);
	EXPECT_EQ(used, pool_counter("used_bytes"));

	registry.fail_with = 0;
	buffer = tdma_alloc(a, 100, 0);
	EXPECT_TRUE(is_registered(buffer));
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, a, 0);
	expect_all_released(_metadata, &registry);
}

/* A thread's cache takes blocks ahead of need, which must not ask the hook and hide its answer. */
TEST_F(lib, a_refusal_for_a_small_buffer_is_never_swallowed)
{
	static void *buffers[GRANULE / KIB + 1];
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	size_t count = 1;

	buffers[0] = tdma_alloc(a, KIB, 0);
	registry.fail_with = EPERM;
	for (; count < ARRAY_SIZE(buffers); count++) {
		buffers[count] = tdma_alloc(a, KIB, 0);
		if (!buffers[count])
			break;
		ASSERT_STREQ("", tdma_last_error());
		ASSERT_EQ(0, registry.refusals);
	}
	EXPECT_EQ(1, registry.refusals);
	EXPECT_FAILS(tdma_alloc(a, KIB, 0), EPERM, "hook");
	EXPECT_EQ(0, free_all(buffers, count));
	close_empty(_metadata, a, 0);
}

TEST(detached_hooks_are_never_called)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	void *buffer = alloc_filled(a, 3 * MIB, 1);

	EXPECT_EQ(0, tdma_detach(a));
	EXPECT_FAILS(tdma_alloc(a, 8 * MIB, 0), ENODEV, "detach");
	EXPECT_TRUE(all_bytes(buffer, 3 * MIB, 1));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, tdma_trim(a));
	tdma_close(a);
	EXPECT_EQ(1, registry.grants);
	EXPECT_EQ(0, registry.releases);
}

TEST_F(lib, one_registration_serves_every_buffer_of_a_reserve)
{
	struct registry registry = { 0 };
	struct tdma_allocator *a = open_hooked(&registry, 24 * MIB - 1);
	void *buffers[SAMPLE_COUNT];

	EXPECT_EQ(24 * MIB, registry.bytes);
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		buffers[i] = tdma_alloc_flags(a, sample_sizes[i], 0, i ? 0 : TDMA_ALLOC_EXCLUSIVE);
		EXPECT_TRUE(is_registered(buffers[i]));
	}
	EXPECT_EQ(0, free_all(buffers, SAMPLE_COUNT));
	EXPECT_EQ(0, tdma_trim(a));
	EXPECT_EQ(1, registry.grants);
	EXPECT_EQ(0, registry.releases);
	close_empty(_metadata, a, 24 * MIB);
	expect_all_released(_metadata, &registry);
}

/* The pool is large, because slabs get granules of their own only from 128 MiB up. */
static void churn_small_buffers(struct __test_metadata *_metadata, size_t reserve)
{
	struct registry registry = { 0 };
	struct tdma_hooks hooks = { register_range, release_range, &registry };
	struct tdma_allocator *a = OPEN_WITH(.backend = TDMA_BACKEND_HOST, .host_size = 256 * MIB,
					     .reserve = reserve, .hooks = &hooks);
	void *buffers[400] = { 0 };
	uint64_t seed = 10;

	for (int round = 1; round <= 2000; round++) {
		void **slot = &buffers[next_random(&seed) % ARRAY_SIZE(buffers)];

		EXPECT_EQ(0, tdma_free(*slot));
		*slot = tdma_alloc(a, next_random(&seed) % (round % 20 ? 32 * KIB : MIB), 0);
		ASSERT_TRUE(*slot && is_registered(*slot));
		if (round % 500 == 0)
			ASSERT_EQ(0, tdma_check(a) ?: tdma_trim(a));
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
	buffers[0] = tdma_alloc(a, reserve ?: 256 * MIB, 0);
	EXPECT_NE(NULL, buffers[0]);
	EXPECT_EQ(0, tdma_free(buffers[0]));
	close_empty(_metadata, a, reserve);
	expect_all_released(_metadata, &registry);
}

TEST(the_granules_of_small_buffers_are_registered_and_come_back)
{
	churn_small_buffers(_metadata, 0);
	churn_small_buffers(_metadata, 128 * MIB);
}

TEST_F(lib, a_reserve_is_all_that_an_allocator_has)
{
	struct tdma_allocator *a = OPEN_WITH(.reserve = 8 * MIB);
	void *buffer = tdma_alloc(a, 8 * MIB, 0);
	struct tdma_grant grant;

	ASSERT_EQ(0, tdma_find_grant(buffer, &grant));
	EXPECT_EQ(buffer, grant.base);
	EXPECT_EQ(8 * MIB, grant.length);
	EXPECT_EQ(8 * MIB, stats_of(a).bytes_total);
	EXPECT_FAILS(tdma_alloc(a, 1, 0), ENOMEM, "exhausted");
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_FAILS(tdma_alloc_wait(a, 8 * MIB + 1, 0, 0, -1), ENOMEM, "too large");
	close_empty(_metadata, a, 8 * MIB);
}

TEST_F(lib, without_hooks_or_a_reserve_there_are_no_grants_to_find)
{
	void *buffer = tdma_alloc(self->a, 100, 0);
	struct tdma_grant grant;

	EXPECT_EQ(-EOPNOTSUPP, tdma_find_grant(buffer, &grant));
	EXPECT_EQ(0, tdma_free(buffer));
}

/* A buffer's first and last bytes have its slot's number. */
static bool is_marked(char *const *buffers, size_t slot)
{
	const char *buffer = buffers[slot];

	return buffer[0] == (char)slot && buffer[tdma_requested_size(buffer) - 1] == (char)slot;
}

/* Fills slots at random, and then empties all but the first @kept. Returns the faults seen. */
static int churn(struct tdma_allocator *a, char **buffers, size_t slots, size_t kept,
		 uint64_t *seed)
{
	int faults = 0;

	for (size_t step = 0; step < 5 * slots - kept; step++) {
		bool drains = step >= 4 * slots;
		size_t slot = drains ? step - 4 * slots + kept : next_random(seed) % slots;
		size_t size = slot < kept ? 40 * KIB : (next_random(seed) % 16 + 1) * 512 * KIB;
		size_t align = next_random(seed) % 4 ? 0 : GRANULE << next_random(seed) % 3;
		unsigned int flags = next_random(seed) % 8 ? 0 : TDMA_ALLOC_EXCLUSIVE;

		faults += buffers[slot] && (!is_marked(buffers, slot) || tdma_free(buffers[slot]));
		buffers[slot] = drains ? NULL : tdma_alloc_flags(a, size, align, flags);
		if (!buffers[slot]) {
			faults += !drains && errno != ENOMEM && errno != ENOSPC;
			continue;
		}
		buffers[slot][0] = (char)slot;
		buffers[slot][size - 1] = (char)slot;
		faults += !is_registered(buffers[slot]) || (uintptr_t)buffers[slot] % (align ?: 64);
		faults += tdma_has_slack(a) && !can_read(buffers[slot] + size, 64);
	}
	return faults;
}

/* On a pool, the other allocator takes granules that the first would grow into. */
TEST_F(lib, merging_and_replacing_grants_harms_no_buffer)
{
	uint64_t seed = 1;

	for (int slack = 0; slack < 2; slack++) {
		struct registry registry = { 0 };
		struct tdma_hooks hooks = { register_range, release_range, &registry };
		struct tdma_allocator *a = OPEN_WITH(.hooks = &hooks,
						     .flags = slack ? TDMA_OPEN_SLACK : 0);
		char *buffers[12] = { 0 };

		for (int round = 0; round < (on_device() ? 10 : 60); round++) {
			void *other = tdma_alloc_flags(self->a, 1, GRANULE << round % 4,
						       TDMA_ALLOC_EXCLUSIVE);

			EXPECT_EQ(0, churn(a, buffers, ARRAY_SIZE(buffers), round % 4, &seed));
			EXPECT_EQ(registry.bytes, stats_of(a).bytes_reserved);
			EXPECT_EQ(0, tdma_check(a));
			EXPECT_EQ(0, tdma_free(other));
		}
		EXPECT_EQ(0, free_all((void **)buffers, ARRAY_SIZE(buffers)));
		close_empty(_metadata, a, 0);
		expect_all_released(_metadata, &registry);
	}
}

int main(int argc, char **argv)
{
	return run_in_small_pool(argc, argv);
}
