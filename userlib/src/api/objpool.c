// SPDX-License-Identifier: MIT
/* Pools of reusable objects. They know nothing of allocators. */
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <tdma/tdma.h>

#include "base/cancel.h"
#include "base/error.h"

struct item {
	void *object;
	struct item *next_idle;
	bool on_loan;
};

struct tdma_objpool {
	struct tdma_factory factory;
	size_t max_idle;
	atomic_size_t references;	/* the open handle, and each object that exists */

	/* Separate from @lock, so that a slow factory does not hold up idle objects. */
	pthread_mutex_t factory_lock;

	pthread_mutex_t lock;		/* guards all that follows */
	void *items;			/* a tsearch() tree, by object */
	struct item *idle;		/* a stack, so that the warmest object is reused first */
	size_t idle_count;
	bool closed;
};

static int compare_items(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct item *)left)->object;
	uintptr_t b = (uintptr_t)((const struct item *)right)->object;

	return (a > b) - (a < b);
}

static void put_references(struct tdma_objpool *pool, size_t count)
{
	if (atomic_fetch_sub(&pool->references, count) > count)
		return;
	pthread_mutex_destroy(&pool->factory_lock);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

static int create_object(struct tdma_objpool *pool, void **object)
{
	TDMA_DEFER_CANCEL;
	int err;

	pthread_mutex_lock(&pool->factory_lock);
	errno = 0;
	*object = pool->factory.create(pool->factory.context);
	err = errno;
	pthread_mutex_unlock(&pool->factory_lock);
	if (*object)
		return 0;
	return err > 0 ? -err : -ENOMEM;
}

static void destroy_object(struct tdma_objpool *pool, void *object)
{
	TDMA_DEFER_CANCEL;

	pthread_mutex_lock(&pool->factory_lock);
	pool->factory.destroy(pool->factory.context, object);
	pthread_mutex_unlock(&pool->factory_lock);
}

/* Returns -EEXIST if the factory gave an object that the pool has already. */
static int add_item(struct tdma_objpool *pool, struct item *item)
{
	struct item **slot;
	int err = -ENOMEM;

	pthread_mutex_lock(&pool->lock);
	slot = tsearch(item, &pool->items, compare_items);
	if (slot)
		err = *slot == item ? 0 : -EEXIST;
	pthread_mutex_unlock(&pool->lock);

	if (!err)
		atomic_fetch_add(&pool->references, 1);
	return err;
}

static void *lend_new(struct tdma_objpool *pool)
{
	struct item *item = calloc(1, sizeof(*item));
	int err = item ? create_object(pool, &item->object) : -ENOMEM;

	if (!err) {
		item->on_loan = true;
		err = add_item(pool, item);
		if (err == -ENOMEM)
			destroy_object(pool, item->object);
	}
	if (!err)
		return item->object;

	free(item);
	tdma_fail(-err, "the object pool's factory made no new object (errno %d)", -err);
	return NULL;
}

/* The item must be out of the tree. The caller then puts its reference to the pool. */
static void destroy_item(struct tdma_objpool *pool, struct item *item)
{
	destroy_object(pool, item->object);
	free(item);
}

struct tdma_objpool *tdma_objpool_open(const struct tdma_factory *factory, size_t max_idle)
{
	struct tdma_objpool *pool;

	if (!factory || !factory->create || !factory->destroy) {
		tdma_fail(EINVAL, "an object pool needs a factory with both create and destroy");
		return NULL;
	}
	pool = calloc(1, sizeof(*pool));
	if (!pool) {
		tdma_fail(ENOMEM, "there is no ordinary memory for an object pool");
		return NULL;
	}
	pool->factory = *factory;
	pool->max_idle = max_idle ? max_idle : SIZE_MAX;
	atomic_init(&pool->references, 1);
	pthread_mutex_init(&pool->factory_lock, NULL);
	pthread_mutex_init(&pool->lock, NULL);
	return pool;
}

void tdma_objpool_close(struct tdma_objpool *pool)
{
	struct item *idle, *item;
	size_t references = 1;

	if (!pool)
		return;

	pthread_mutex_lock(&pool->lock);
	pool->closed = true;
	idle = pool->idle;
	pool->idle = NULL;
	for (item = idle; item; item = item->next_idle)
		tdelete(item, &pool->items, compare_items);
	pthread_mutex_unlock(&pool->lock);

	for (; idle; references++) {
		item = idle;
		idle = item->next_idle;
		destroy_item(pool, item);
	}
	put_references(pool, references);
}

void *tdma_objpool_get(struct tdma_objpool *pool)
{
	struct item *item;
	void *object = NULL;

	if (!pool) {
		tdma_fail_null("the object pool");
		return NULL;
	}

	pthread_mutex_lock(&pool->lock);
	item = pool->idle;
	if (item) {
		pool->idle = item->next_idle;
		pool->idle_count--;
		item->on_loan = true;
		object = item->object;
	}
	pthread_mutex_unlock(&pool->lock);
	return object ? object : lend_new(pool);
}

static struct item *find_loan(struct tdma_objpool *pool, void *object)
{
	struct item key = { .object = object };
	struct item **slot = tfind(&key, &pool->items, compare_items);

	return slot && (*slot)->on_loan ? *slot : NULL;
}

/* Returns whether the pool keeps the item; if not, the caller destroys it. */
static bool end_loan(struct tdma_objpool *pool, struct item *item)
{
	if (pool->closed || pool->idle_count == pool->max_idle) {
		tdelete(item, &pool->items, compare_items);
		return false;
	}
	item->on_loan = false;
	item->next_idle = pool->idle;
	pool->idle = item;
	pool->idle_count++;
	return true;
}

int tdma_objpool_put(struct tdma_objpool *pool, void *object)
{
	struct item *item;
	bool kept;

	if (!pool)
		return tdma_fail_null("the object pool");

	pthread_mutex_lock(&pool->lock);
	item = find_loan(pool, object);
	kept = item && end_loan(pool, item);
	pthread_mutex_unlock(&pool->lock);

	if (!item)
		return tdma_fail(EINVAL, "%p is not borrowed from this object pool", object);
	if (!kept) {
		destroy_item(pool, item);
		put_references(pool, 1);
	}
	return 0;
}
