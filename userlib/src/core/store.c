// SPDX-License-Identifier: MIT
#include "arena/grant.h"
#include "base/error.h"
#include "core/store.h"

_Static_assert(TDMA_SLACK == TDMA_HEAP_UNIT, "an arena's slack is one unit");

int tdma_store_create(struct tdma_ledger *ledger, const struct tdma_config *config,
		      struct tdma_backend_handle *backend, struct tdma_store **created)
{
	struct tdma_store *store = tdma_ledger_new(ledger, struct tdma_store);
	struct tdma_arena_options options = {
		.hooks = config->hooks,
		.slack = config->slack,
		.has_reserve = config->reserve,
		.poisons = config->debug,
	};

	if (!store)
		return tdma_fail_bookkeeping();
	if (tdma_arena_init(&store->arena, ledger, backend, &options))
		goto free_store;
	tdma_slabs_init(&store->slabs, &store->arena, tdma_store_total(config, backend));
	store->next = NULL;
	*created = store;
	return 0;

free_store:
	tdma_ledger_free(ledger, store, sizeof(*store));
	return tdma_fail_bookkeeping();
}

void tdma_store_destroy(struct tdma_store *store)
{
	tdma_slabs_free_spares(&store->slabs);
	tdma_assert(!store->slabs.nr_descriptors && !store->slabs.placement.slab_bytes);
	tdma_arena_destroy(&store->arena);
	tdma_ledger_free(store->arena.ledger, store, sizeof(*store));
}

int tdma_store_trim(struct tdma_store *store)
{
	tdma_slabs_shrink(&store->slabs);
	store->slabs.placement.blocked = false;
	return tdma_arena_trim(&store->arena);
}
