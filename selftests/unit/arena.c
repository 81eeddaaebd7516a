// SPDX-License-Identifier: GPL-2.0-only
/* An arena by itself. This program is linked without the layers above it. */
#include "arena/grant.h"
#include "arena/grow.h"
#include "failing_malloc.h"
#include "fake_pool.h"
#include "heap/check.h"

static struct tdma_ledger ledger;
static size_t registered;
static int hook_error;

FIXTURE(arena) {
	struct pool pool;
	struct tdma_arena arena;
};

FIXTURE_VARIANT(arena) {
	bool hooks;
};

FIXTURE_VARIANT_ADD(arena, plain) { .hooks = false };
FIXTURE_VARIANT_ADD(arena, hooks) { .hooks = true };

static int count_grant(void *context, struct tdma_grant *grant)
{
	registered += hook_error ? 0 : grant->length;
	return hook_error;
}

static void count_release(void *context, const struct tdma_grant *grant)
{
	registered -= grant->length;
}

FIXTURE_SETUP(arena)
{
	struct tdma_arena_options options = {};

	if (variant->hooks)
		options.hooks = (struct tdma_hooks){ count_grant, count_release, NULL };
	tdma_lock(&ledger.lock);
	ASSERT_EQ(0, tdma_arena_init(&self->arena, &ledger, init_pool(&self->pool), &options));
}

FIXTURE_TEARDOWN(arena)
{
	EXPECT_EQ(NULL, tdma_heap_check(&self->arena.heap));
	tdma_arena_destroy(&self->arena);
	EXPECT_EQ(0, count_held(&self->pool));
	EXPECT_EQ(0, self->pool.bad_calls);
	EXPECT_EQ(0, registered);
	EXPECT_EQ(0, ledger.bookkeeping_bytes);
}

static struct tdma_extent *take(struct tdma_arena *arena, size_t size)
{
	size_t dirty;

	return tdma_arena_take(arena, size, TDMA_HEAP_UNIT, &dirty);
}

static struct tdma_extent *grow_and_take(struct tdma_arena *arena, size_t size)
{
	return tdma_arena_grow(arena, size, TDMA_HEAP_UNIT, 0) ? NULL : take(arena, size);
}

TEST_F(arena, grows_only_when_told_and_trims_what_is_free)
{
	struct tdma_extent *e;

	ASSERT_EQ(NULL, take(&self->arena, 3 * MIB));
	e = grow_and_take(&self->arena, 3 * MIB);
	ASSERT_NE(NULL, e);
	EXPECT_EQ(0, tdma_arena_trim(&self->arena));
	EXPECT_EQ(2, count_held(&self->pool));
	EXPECT_EQ(variant->hooks ? 4 * MIB : 0, registered);
	tdma_arena_put(&self->arena, e, false);
	EXPECT_EQ(!variant->hooks, is_idle(&self->pool, 0));
	EXPECT_EQ(0, tdma_arena_trim(&self->arena));
	EXPECT_EQ(0, count_held(&self->pool));
}

TEST_F(arena, returns_a_shortage_and_explains_nothing)
{
	hand_to(&self->pool, 1, GRANULES - 1, OTHER_CLIENT);
	EXPECT_EQ(TDMA_NO_ROOM, tdma_arena_grow(&self->arena, 3 * MIB, TDMA_HEAP_UNIT, 0));
	EXPECT_STREQ("", tdma_last_error());
}

TEST_F(arena, speculation_asks_only_for_free_granules_and_leaves_no_message)
{
	const unsigned int flags = TDMA_GRANT_FREE_ONLY;

	hand_to(&self->pool, 2, GRANULES - 2, OTHER_CLIENT);
	self->pool.idle[0] |= ~3ULL;
	EXPECT_EQ(TDMA_NO_ROOM, tdma_arena_grow(&self->arena, 4 * GRANULE, GRANULE, flags));
	hook_error = -EIO;
	EXPECT_EQ(variant->hooks ? TDMA_NO_ROOM : 0,
		  tdma_arena_grow(&self->arena, GRANULE, GRANULE, flags));
	EXPECT_EQ(0, self->pool.insistent_calls);
	EXPECT_STREQ("", tdma_last_error());
}

TEST_F(arena, never_hands_out_a_reclaimed_granule)
{
	struct tdma_extent *e = grow_and_take(&self->arena, 3 * GRANULE);

	ASSERT_NE(NULL, e);
	tdma_arena_put(&self->arena, e, false);
	if (is_idle(&self->pool, 1))
		hand_to(&self->pool, 1, 1, OTHER_CLIENT);
	e = take(&self->arena, 2 * GRANULE);
	EXPECT_EQ(variant->hooks, !!e);
	EXPECT_EQ(count_held(&self->pool) * GRANULE, self->arena.heap.owned_bytes);
	if (e)
		tdma_arena_put(&self->arena, e, false);
}

TEST_F(arena, a_refusing_hook_is_a_fatal_error)
{
	hook_error = -EIO;
	EXPECT_EQ(variant->hooks ? -EIO : 0, tdma_arena_grow(&self->arena, MIB, TDMA_HEAP_UNIT, 0));
	EXPECT_EQ(!variant->hooks, count_held(&self->pool));
}

TEST_F(arena, any_malloc_may_fail)
{
	struct tdma_extent *extents[200];

	for (size_t i = 0; i < ARRAY_SIZE(extents); i++) {
		long nth = 1;

		do {
			mallocs_left = nth++;
			extents[i] = take(&self->arena, 300 * KIB) ?:
				     grow_and_take(&self->arena, 300 * KIB);
		} while (!extents[i] && mallocs_left <= 0);
		ASSERT_NE(NULL, extents[i]);
	}
	mallocs_left = 0;
	for (size_t i = 0; i < ARRAY_SIZE(extents); i++)
		tdma_arena_put(&self->arena, extents[i], false);
}

static void trim_unlocked(struct tdma_arena *arena)
{
	tdma_unlock(&ledger.lock);
	tdma_arena_trim(arena);
}

static void trim_with_a_wrong_counter(struct tdma_arena *arena)
{
	arena->heap.owned_bytes++;
	tdma_arena_trim(arena);
}

TEST_F(arena, assertions_catch_a_missing_lock_and_a_broken_invariant)
{
	void (*const mistakes[])(struct tdma_arena *arena) = {
		trim_unlocked, trim_with_a_wrong_counter,
	};

	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		pid_t child;

		IN_CHILD(child)
			mistakes[i](&self->arena);
		EXPECT_EQ(TDMA_ASSERTING ? 128 + SIGABRT : 0, wait_for(child));
	}
}

TEST_HARNESS_MAIN
