// SPDX-License-Identifier: GPL-2.0-only
/* Object pools. */
#include "lib_test.h"

/* Not atomic, on purpose: the pool promises one call at a time. */
struct workshop {
	int made, destroyed, fail_with;
	int inside, overlaps;
};

static void work(struct workshop *shop, int *counter)
{
	shop->overlaps += shop->inside++;
	sched_yield();
	++*counter;
	shop->inside--;
}

static void *create(void *context)
{
	struct workshop *shop = context;

	if (shop->fail_with) {
		errno = shop->fail_with;
		return NULL;
	}
	work(shop, &shop->made);
	return calloc(1, sizeof(int));
}

static void destroy(void *context, void *object)
{
	struct workshop *shop = context;

	work(shop, &shop->destroyed);
	free(object);
}

static struct tdma_objpool *open_pool(struct workshop *shop, size_t max_idle)
{
	return tdma_objpool_open(&(struct tdma_factory){ create, destroy, shop }, max_idle);
}

TEST(the_last_object_returned_is_lent_first)
{
	struct workshop shop = { 0 };
	struct tdma_objpool *pool = open_pool(&shop, 0);
	void *first = tdma_objpool_get(pool), *second = tdma_objpool_get(pool);

	EXPECT_NE(first, second);
	EXPECT_EQ(0, tdma_objpool_put(pool, first));
	EXPECT_EQ(0, tdma_objpool_put(pool, second));
	EXPECT_EQ(second, tdma_objpool_get(pool));
	EXPECT_EQ(0, tdma_objpool_put(pool, second));
	EXPECT_EQ(2, shop.made);
	EXPECT_EQ(0, shop.destroyed);
	tdma_objpool_close(pool);
	EXPECT_EQ(2, shop.destroyed);
}

TEST(only_max_idle_objects_are_kept)
{
	struct workshop shop = { 0 };
	struct tdma_objpool *pool = open_pool(&shop, 2);
	void *objects[5];

	for (int i = 0; i < 5; i++)
		objects[i] = tdma_objpool_get(pool);
	for (int i = 0; i < 5; i++)
		EXPECT_EQ(0, tdma_objpool_put(pool, objects[i]));
	EXPECT_EQ(3, shop.destroyed);
	tdma_objpool_close(pool);
	EXPECT_EQ(5, shop.destroyed);
}

TEST(objects_return_to_a_closed_pool)
{
	struct workshop shop = { 0 };
	struct tdma_objpool *pool = open_pool(&shop, 0);
	void *first = tdma_objpool_get(pool), *second = tdma_objpool_get(pool);

	tdma_objpool_close(pool);
	EXPECT_EQ(0, shop.destroyed);
	EXPECT_EQ(0, tdma_objpool_put(pool, first));
	EXPECT_EQ(-EINVAL, tdma_objpool_put(pool, first));
	EXPECT_EQ(0, tdma_objpool_put(pool, second));
	EXPECT_EQ(2, shop.destroyed);
}

TEST(what_is_not_on_loan_is_refused)
{
	struct workshop shop = { 0 };
	struct tdma_objpool *pool = open_pool(&shop, 0), *other = open_pool(&shop, 0);
	void *object = tdma_objpool_get(pool);

	EXPECT_EQ(-EINVAL, tdma_objpool_put(other, object));
	EXPECT_EQ(-EINVAL, tdma_objpool_put(NULL, object));
	EXPECT_EQ(-EINVAL, tdma_objpool_put(pool, NULL));
	EXPECT_EQ(0, tdma_objpool_put(pool, object));
	EXPECT_EQ(-EINVAL, tdma_objpool_put(pool, object));
	tdma_objpool_close(pool);
	tdma_objpool_close(other);
	tdma_objpool_close(NULL);
	EXPECT_EQ(1, shop.destroyed);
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
	struct workshop shop = { .fail_with = EMFILE };
	struct tdma_objpool *pool = open_pool(&shop, 0);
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
	struct workshop shop = { 0 };
	struct tdma_objpool *pool = open_pool(&shop, 1);
	pthread_t threads[4];
	void *fault;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, borrow_often, pool));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		pthread_join(threads[i], &fault);
		EXPECT_EQ(NULL, fault);
	}
	tdma_objpool_close(pool);
	EXPECT_EQ(0, shop.overlaps);
	EXPECT_LT(100, shop.made);
	EXPECT_EQ(shop.made, shop.destroyed);
}

TEST_HARNESS_MAIN
