/* SPDX-License-Identifier: MIT */
/*
 * A store is an arena together with the slabs that are cut from it. An allocator has one store of
 * its own, and after a fork also those that it inherited. Every function needs the ledger's lock.
 */
#ifndef TDMA_CORE_STORE_H
#define TDMA_CORE_STORE_H

#include "backend/options.h"
#include "small/slab.h"

struct tdma_store {
	struct tdma_arena arena;
	struct tdma_slabs slabs;
	struct tdma_store *next;	/* among the inherited */
};

static inline struct tdma_store *tdma_store_of(struct tdma_arena *arena)
{
	return container_of(arena, struct tdma_store, arena);
}

/* The size of the reserve or the pool, or 0 for a provider, whose size is not known. */
static inline size_t tdma_store_total(const struct tdma_config *config,
				      const struct tdma_backend_handle *backend)
{
	return config->reserve ?: (backend->has_window ? tdma_backend_capacity(backend) : 0);
}

/* On success the store owns @backend. */
int tdma_store_create(struct tdma_ledger *ledger, const struct tdma_config *config,
		      struct tdma_backend_handle *backend, struct tdma_store **created);
/* It must have no buffers. */
void tdma_store_destroy(struct tdma_store *store);
/* Gives all that is free back to the backend. The caches must be stopped. */
int tdma_store_trim(struct tdma_store *store);

#endif /* TDMA_CORE_STORE_H */
