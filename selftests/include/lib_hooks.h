/* SPDX-License-Identifier: GPL-2.0-only */
/* Grant and release hooks that keep a list, as a driver does of its registrations. */
#ifndef SELFTESTS_LIB_HOOKS_H
#define SELFTESTS_LIB_HOOKS_H

#include "lib_test.h"

struct registry {
	struct tdma_grant ranges[64];	/* a grant's cookie points at its entry */
	size_t bytes;
	int grants, releases, refusals, bad_calls;
	int fail_with;			/* an errno for the grant hook to return, or 0 */
};

static inline int register_range(void *context, struct tdma_grant *grant)
{
	struct registry *registry = context;
	struct tdma_grant *slot = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(registry->ranges); i++) {
		struct tdma_grant *range = &registry->ranges[i];

		if (overlap(range->base, range->length, grant->base, grant->length))
			registry->bad_calls++;
		slot = range->base ? slot : range;
	}
	registry->refusals += registry->fail_with || !slot;
	if (registry->fail_with || !slot)
		return slot ? -registry->fail_with : -EMFILE;

	grant->cookie = slot;
	*slot = *grant;
	registry->bytes += grant->length;
	registry->grants++;
	return 0;
}

static inline void release_range(void *context, const struct tdma_grant *grant)
{
	struct registry *registry = context;
	struct tdma_grant *slot = grant->cookie;
	unsigned char resident;

	registry->bad_calls += slot->base != grant->base || slot->length != grant->length;
	registry->bad_calls += !!mincore(grant->base, 1, &resident);
	*slot = (struct tdma_grant){ 0 };
	registry->bytes -= grant->length;
	registry->releases++;
}

static inline struct tdma_allocator *open_hooked(struct registry *registry, size_t reserve)
{
	return OPEN_WITH(.reserve = reserve,
			 .hooks = &(struct tdma_hooks){ register_range, release_range, registry });
}

#endif /* SELFTESTS_LIB_HOOKS_H */
