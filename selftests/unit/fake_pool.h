/* SPDX-License-Identifier: GPL-2.0-only */
/* A backend that models a pool which another client shares, and whose idle granules it reclaims. */
#ifndef SELFTESTS_FAKE_POOL_H
#define SELFTESTS_FAKE_POOL_H

#include "backend/window.h"
#include "base/util.h"
#include "common_test.h"

#define GRANULES	80

enum holder { NOBODY, LIBRARY, OTHER_CLIENT };

struct pool {
	struct tdma_backend_handle backend;
	atomic_uint_least64_t idle[GRANULES / 64 + 1];
	enum holder holders[GRANULES];
	int bad_calls;
	int insistent_calls;		/* those that may reclaim, wait or count as failures */
};

static inline bool is_idle(const struct pool *pool, size_t index)
{
	return pool->idle[index / 64] & bit64(index);
}

static inline bool is_available(const struct pool *pool, size_t first, size_t count, bool idle_too)
{
	for (size_t i = first; i < first + count; i++)
		if (pool->holders[i] != NOBODY && !(idle_too && is_idle(pool, i)))
			return false;
	return true;
}

static inline void hand_to(struct pool *pool, size_t first, size_t count, enum holder holder)
{
	for (size_t i = first; i < first + count; i++) {
		pool->holders[i] = holder;
		pool->idle[i / 64] &= ~bit64(i);
	}
}

static inline int pool_grant(struct tdma_backend_handle *backend,
			     struct tdma_grant_request *request)
{
	struct pool *pool = (struct pool *)backend;
	size_t count = request->length / GRANULE, first = request->offset / GRANULE;
	bool fixed = request->flags & TDMA_GRANT_AT;

	pool->insistent_calls += !(request->flags & TDMA_GRANT_FREE_ONLY);
	pool->bad_calls += !count || (fixed && first + count > GRANULES);
	for (first = fixed ? first : 0; first + count <= GRANULES;
	     first += request->align / GRANULE) {
		if (is_available(pool, first, count, !(request->flags & TDMA_GRANT_FREE_ONLY))) {
			hand_to(pool, first, count, LIBRARY);
			request->offset = first * GRANULE;
			return 0;
		}
		if (fixed)
			return -EBUSY;
	}
	return -ENOMEM;
}

static inline int pool_release(struct tdma_backend_handle *backend, size_t offset, size_t length)
{
	struct pool *pool = (struct pool *)backend;

	for (size_t i = offset / GRANULE; i < (offset + length) / GRANULE; i++)
		pool->bad_calls += pool->holders[i] != LIBRARY || is_idle(pool, i);
	hand_to(pool, offset / GRANULE, length / GRANULE, NOBODY);
	return 0;
}

static inline void pool_destroy(struct tdma_backend_handle *backend)
{
	munmap((void *)backend->base, backend->length);
}

static inline struct tdma_backend_handle *init_pool(struct pool *pool)
{
	static const struct tdma_backend_ops ops = {
		.grant = pool_grant, .release = pool_release, .destroy = pool_destroy,
	};

	*pool = (struct pool){ .backend = {
		.ops = &ops,
		.max_align = 8 * MIB,
		.has_window = true,
		.base = (uintptr_t)tdma_window_reserve(GRANULES * GRANULE, 8 * MIB, 0),
		.length = GRANULES * GRANULE,
		.has_idle_bitmap = true,
		.idle_bitmap = pool->idle,
	} };
	return &pool->backend;
}

static inline size_t count_held(const struct pool *pool)
{
	size_t count = 0;

	for (size_t i = 0; i < GRANULES; i++)
		count += pool->holders[i] == LIBRARY;
	return count;
}

static inline void run_other_client(struct pool *pool, uint64_t *seed)
{
	size_t index = next_random(seed) % GRANULES;

	if (pool->holders[index] == OTHER_CLIENT)
		hand_to(pool, index, 1, NOBODY);
	else if (is_idle(pool, index))
		hand_to(pool, index, 1, next_random(seed) % 4 ? NOBODY : OTHER_CLIENT);
}

#endif /* SELFTESTS_FAKE_POOL_H */
