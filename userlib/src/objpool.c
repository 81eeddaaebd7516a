// SPDX-License-Identifier: MIT
/* Pools of reusable objects. They know nothing of allocators. */
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <tdma/tdma.h>

#include "error.h"

struct entry {
	void *object;
	struct entry *next_idle;
	bool on_loan;
};

struct tdma_objpool {
	struct tdma_factory factory;
	size_t max_idle;
	atomic_size_t references;	/* the open handle, and each object that exists */

	/* Apart from @lock, so that a slow factory does not hold up idle objects. */
	pthread_mutex_t factory_lock;

	pthread_mutex_t lock;		/* guards all that follows */
	void *entries;			/* a tsearch() tree, by object */
	struct entry *idle;		/* the last returned comes first: it is the warmest */
	size_t idle_count;
	bool closed;
};

static int compare_entries(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct entry *)left)->object;
	uintptr_t b = (uintptr_t)((const struct entry *)right)->object;

	return (a > b) - (a < b);
}

static void drop_reference(struct tdma_objpool *pool)
{
	if (atomic_fetch_sub(&pool->references, 1) > 1)
		return;
	pthread_mutex_destroy(&pool->factory_lock);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

static int create_object(struct tdma_objpool *pool, void **object)
{
	int err;

	pthread_mutex_lock(&pool->factory_lock);
	errno = 0;
	*object = pool->factory.create(pool->factory.context);
	err = errno;
	pthread_mutex_unlock(&pool->factory_lock);
	if (*object)
		return 0;
	return err > 0 ? err : ENOMEM;
}

static void destroy_object(struct tdma_objpool *pool, void *object)
{
	pthread_mutex_lock(&pool->factory_lock);
	pool->factory.destroy(pool->factory.context, object);
	pthread_mutex_unlock(&pool->factory_lock);
}

/* Returns a positive errno. An object that is already known belongs to its first entry. */
static int add_entry(struct tdma_objpool *pool, struct entry *entry)
{
	struct entry **slot;
	int err = ENOMEM;

	pthread_mutex_lock(&pool->lock);
	slot = tsearch(entry, &pool->entries, compare_entries);
	if (slot)
		err = *slot == entry ? 0 : EEXIST;
	pthread_mutex_unlock(&pool->lock);

	if (!err)
		atomic_fetch_add(&pool->references, 1);
	else if (err == ENOMEM)
		destroy_object(pool, entry->object);
	return err;
}

static void *lend_new(struct tdma_objpool *pool)
{
	struct entry *entry = calloc(1, sizeof(*entry));
	int err = entry ? create_object(pool, &entry->object) : ENOMEM;

	if (!err) {
		entry->on_loan = true;
		err = add_entry(pool, entry);
	}
	if (!err)
		return entry->object;

	free(entry);
	tdma_fail(err, "the object pool's factory made no new object (errno %d)", err);
	return NULL;
}

/* Takes an entry that is no longer in the tree. The pool may be gone afterwards. */
static void retire(struct tdma_objpool *pool, struct entry *entry)
{
	destroy_object(pool, entry->object);
	free(entry);
	drop_reference(pool);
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
	struct entry *idle, *entry;

	if (!pool)
		return;

	pthread_mutex_lock(&pool->lock);
	pool->closed = true;
	idle = pool->idle;
	pool->idle = NULL;
	for (entry = idle; entry; entry = entry->next_idle)
		tdelete(entry, &pool->entries, compare_entries);
	pthread_mutex_unlock(&pool->lock);

	while (idle) {
		entry = idle;
		idle = entry->next_idle;
		retire(pool, entry);
	}
	drop_reference(pool);
}

void *tdma_objpool_get(struct tdma_objpool *pool)
{
	struct entry *entry;
	void *object = NULL;

	if (!pool) {
		tdma_fail(EINVAL, "the object pool is NULL");
		return NULL;
	}

	pthread_mutex_lock(&pool->lock);
	entry = pool->idle;
	if (entry) {
		pool->idle = entry->next_idle;
		pool->idle_count--;
		entry->on_loan = true;
		object = entry->object;
	}
	pthread_mutex_unlock(&pool->lock);
	return object ? object : lend_new(pool);
}

static struct entry *find_loan(struct tdma_objpool *pool, void *object)
{
	struct entry key = { .object = object };
	struct entry **slot = tfind(&key, &pool->entries, compare_entries);

	return slot && (*slot)->on_loan ? *slot : NULL;
}

/* Returns whether the pool keeps the entry; if not, the caller retires it. */
static bool end_loan(struct tdma_objpool *pool, struct entry *entry)
{
	if (pool->closed || pool->idle_count == pool->max_idle) {
		tdelete(entry, &pool->entries, compare_entries);
		return false;
	}
	entry->on_loan = false;
	entry->next_idle = pool->idle;
	pool->idle = entry;
	pool->idle_count++;
	return true;
}

int tdma_objpool_put(struct tdma_objpool *pool, void *object)
{
	struct entry *entry;
	bool kept;

	if (!pool)
		return -EINVAL;

	pthread_mutex_lock(&pool->lock);
	entry = find_loan(pool, object);
	kept = entry && end_loan(pool, entry);
	pthread_mutex_unlock(&pool->lock);

	if (!entry)
		return -EINVAL;
	if (!kept)
		retire(pool, entry);
	return 0;
}
