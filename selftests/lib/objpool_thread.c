// SPDX-License-Identifier: GPL-2.0-only
/* Object pools. */
#include "lib_test.h"

/* Not atomic, on purpose: an object pool makes one call of its factory at a time. */
struct factory_state {
	int made, destroyed, fail_with;
	int inside, overlaps;
};

static void count_call(struct factory_state *state, int *counter)
{
	state->overlaps += state->inside++;
	sched_yield();
	++*counter;
	state->inside--;
}

static void *create(void *context)
{
	struct factory_state *state = context;

	if (state->fail_with) {
		errno = state->fail_with;
		return NULL;
	}
	count_call(state, &state->made);
	return calloc(1, sizeof(int));
}

static void destroy(void *context, void *object)
{
	struct factory_state *state = context;

	count_call(state, &state->destroyed);
	free(object);
}

static struct tdma_objpool *open_pool(struct factory_state *state, size_t max_idle)
{
	return tdma_objpool_open(&(struct tdma_factory){ create, destroy, state }, max_idle);
}

TEST(the_last_object_returned_is_lent_first)
{
	struct factory_state state = { 0 };
	struct tdma_objpool *pool = open_pool(&state, 0);
	void *first = tdma_objpool_get(pool), *second = tdma_objpool_get(pool);

	EXPECT_NE(first, second);
	EXPECT_EQ(0, tdma_objpool_put(pool, first));
	EXPECT_EQ(0, tdma_objpool_put(pool, second));
	EXPECT_EQ(second, tdma_objpool_get(pool));
	EXPECT_EQ(0, tdma_objpool_put(pool, second));
	EXPECT_EQ(2, state.made);
	EXPECT_EQ(0, state.destroyed);
	tdma_objpool_close(pool);
	EXPECT_EQ(2, state.destroyed);
}

TEST(only_max_idle_objects_are_kept)
{
	struct factory_state state = { 0 };
	struct tdma_objpool *pool = open_pool(&state, 2);
	void *objects[5];

	for (int i = 0; i < 5; i++)
		objects[i] = tdma_objpool_get(pool);
	for (int i = 0; i < 5; i++)
		EXPECT_EQ(0, tdma_objpool_put(pool, objects[i]));
	EXPECT_EQ(3, state.destroyed);
	tdma_objpool_close(pool);
	EXPECT_EQ(5, state.destroyed);
}

TEST(objects_return_to_a_closed_pool)
{
	struct factory_state state = { 0 };
	struct tdma_objpool *pool = open_pool(&state, 0);
	void *first = tdma_objpool_get(pool), *second = tdma_objpool_get(pool);

	tdma_objpool_close(pool);
	EXPECT_EQ(0, state.destroyed);
	EXPECT_EQ(0, tdma_objpool_put(pool, first));
	EXPECT_EQ(-EINVAL, tdma_objpool_put(pool, first));
	EXPECT_EQ(0, tdma_objpool_put(pool, second));
	EXPECT_EQ(2, state.destroyed);
}

TEST(what_is_not_on_loan_is_refused)
{
	struct factory_state state = { 0 };
	struct tdma_objpool *pool = open_pool(&state, 0), *other = open_pool(&state, 0);
	void *object = tdma_objpool_get(pool);

	EXPECT_EQ(-EINVAL, tdma_objpool_put(other, object));
	EXPECT_EQ(-EINVAL, tdma_objpool_put(NULL, object));
	EXPECT_EQ(-EINVAL, tdma_objpool_put(pool, NULL));
	EXPECT_EQ(0, tdma_objpool_put(pool, object));
	EXPECT_EQ(-EINVAL, tdma_objpool_put(pool, object));
	tdma_objpool_close(pool);
	tdma_objpool_close(other);
	tdma_objpool_close(NULL);
	EXPECT_EQ(1, state.destroyed);
}

static void *create_the_same(void *context)
{
	return context;
}

static void destroy_by_counting(void *context, void *object)
{
	++*(int *)object;
}

TEST(a_bad_factory_is_reported)
{
	struct factory_state state = { .fail_with = EMFILE };
	struct tdma_objpool *pool = open_pool(&state, 0);
	int destroyed = 0;
	struct tdma_factory repeater = { create_the_same, destroy_by_counting, &destroyed };

	EXPECT_FAILS(tdma_objpool_get(pool), EMFILE, "factory");
	tdma_objpool_close(pool);
	EXPECT_FAILS(tdma_objpool_get(NULL), EINVAL, "NULL");
	EXPECT_FAILS(tdma_objpool_open(NULL, 0), EINVAL, "factory");
	EXPECT_FAILS(tdma_objpool_open(&(struct tdma_factory){ .create = create }, 0), EINVAL,
		     "destroy");

	pool = tdma_objpool_open(&repeater, 0);
	EXPECT_EQ(&destroyed, tdma_objpool_get(pool));
	EXPECT_FAILS(tdma_objpool_get(pool), EEXIST, "factory");
	EXPECT_EQ(0, tdma_objpool_put(pool, &destroyed));
	tdma_objpool_close(pool);
	EXPECT_EQ(1, destroyed);
}

/* Returns non-NULL if an object was lent twice, or was not taken back. */
static void *borrow_often(void *pool)
{
	for (int round = 0; round < 300; round++) {
		int *borrowers[] = { tdma_objpool_get(pool), tdma_objpool_get(pool) };

		for (int i = 0; i < 2; i++)
			if ((*borrowers[i])++)
				return pool;
		for (int i = 0; i < 2; i++)
			if (--*borrowers[i] || tdma_objpool_put(pool, borrowers[i]))
				return pool;
	}
	return NULL;
}

TEST(threads_share_a_factory_that_is_not_thread_safe)
{
	struct factory_state state = { 0 };
	struct tdma_objpool *pool = open_pool(&state, 1);
	pthread_t threads[4];
	void *fault;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, borrow_often, pool));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		pthread_join(threads[i], &fault);
		EXPECT_EQ(NULL, fault);
	}
	tdma_objpool_close(pool);
	EXPECT_EQ(0, state.overlaps);
	EXPECT_LT(100, state.made);
	EXPECT_EQ(state.made, state.destroyed);
}

TEST_HARNESS_MAIN
