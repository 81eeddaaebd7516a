// SPDX-License-Identifier: MIT
/* The backend over memory that the caller supplies. */
#include <errno.h>
#include <stdlib.h>

#include "backend/backend.h"
#include "base/error.h"

struct provider {
	struct tdma_source source;
	struct tdma_provider calls;
};

static const struct tdma_provider *calls_of(struct tdma_source *source)
{
	return &((struct provider *)source)->calls;
}

static int provider_release(struct tdma_source *source, size_t offset, size_t length)
{
	calls_of(source)->free(calls_of(source)->context, (void *)offset, length);
	return 0;
}

static int provider_grant(struct tdma_source *source, struct tdma_ask *ask)
{
	const struct tdma_provider *calls = calls_of(source);

	ask->offset = (uintptr_t)calls->alloc(calls->context, ask->length, ask->align);
	if (!ask->offset)
		return -ENOMEM;
	if (ask->offset % ask->align) {
		provider_release(source, ask->offset, ask->length);
		return -EINVAL;
	}
	return 0;
}

static void provider_destroy(struct tdma_source *source)
{
	free(source);
}

static const struct tdma_source_ops provider_ops = {
	.grant = provider_grant,
	.release = provider_release,
	.destroy = provider_destroy,
};

struct tdma_source *tdma_provider_open(const struct tdma_provider *calls)
{
	struct provider *provider = malloc(sizeof(*provider));

	if (!provider) {
		tdma_fail_bookkeeping();
		return NULL;
	}
	*provider = (struct provider){
		.source = { .ops = &provider_ops, .max_align = SIZE_MAX / 4 + 1 },
		.calls = *calls,
	};
	return &provider->source;
}
