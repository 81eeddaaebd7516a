// SPDX-License-Identifier: MIT
/* The backend over memory that the caller supplies. */
#include <errno.h>
#include <stdlib.h>

#include "backend/provider.h"
#include "base/cancel.h"
#include "base/error.h"

struct provider {
	struct tdma_backend_handle backend;
	struct tdma_provider calls;
};

static const struct tdma_provider *calls_of(struct tdma_backend_handle *backend)
{
	return &((struct provider *)backend)->calls;
}

static int provider_release(struct tdma_backend_handle *backend, size_t offset, size_t length)
{
	TDMA_DEFER_CANCEL;

	calls_of(backend)->free(calls_of(backend)->context, (void *)offset, length);
	return 0;
}

static int provider_grant(struct tdma_backend_handle *backend, struct tdma_grant_request *request)
{
	TDMA_DEFER_CANCEL;
	const struct tdma_provider *calls = calls_of(backend);

	request->offset = (uintptr_t)calls->alloc(calls->context, request->length, request->align);
	if (!request->offset)
		return -ENOMEM;
	if (request->offset % request->align) {
		provider_release(backend, request->offset, request->length);
		return -EINVAL;
	}
	return 0;
}

static void provider_destroy(struct tdma_backend_handle *backend)
{
	free(backend);
}

static const struct tdma_backend_ops provider_ops = {
	.grant = provider_grant,
	.release = provider_release,
	.destroy = provider_destroy,
};

int tdma_provider_open(const struct tdma_provider *calls, struct tdma_backend_handle **backend)
{
	struct provider *provider = malloc(sizeof(*provider));

	if (!provider)
		return tdma_fail_bookkeeping();
	*provider = (struct provider){
		.backend = { .ops = &provider_ops, .max_align = SIZE_MAX / 4 + 1 },
		.calls = *calls,
	};
	*backend = &provider->backend;
	return 0;
}
