// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <tdma/size.h>

#include "backend/device.h"
#include "backend/host.h"
#include "backend/options.h"
#include "backend/pools.h"
#include "backend/provider.h"
#include "base/error.h"
#include "base/util.h"

#define DEFAULT_DEVICE		"/dev/tdma0"
#define DEFAULT_HOST_SIZE	(sizeof(size_t) > 4 ? 16ULL << 30 : 512ULL << 20)
#define OPEN_FLAGS		(TDMA_OPEN_DEBUG | TDMA_OPEN_FORK_COPY | TDMA_OPEN_LIMIT_FENCED | \
				 TDMA_OPEN_SLACK | TDMA_OPEN_NEAR_SCATTERED | TDMA_OPEN_HIGH_FD)
/* A larger size can only come from a struct that was not initialised. */
#define LONGEST_OPTIONS		4096

const char *tdma_getenv(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

static int copy_options(struct tdma_options *to, const struct tdma_options *from)
{
	if (from->size < sizeof(from->size) || from->size > LONGEST_OPTIONS)
		return tdma_fail(EINVAL, "the options' size is %zu; set it to sizeof the struct",
				 from->size);
	for (size_t at = sizeof(*to); at < from->size; at++)
		if (((const char *)from)[at])
			return tdma_fail(E2BIG, "the options set a field that this libtdma lacks");
	memcpy(to, from, min_size(from->size, sizeof(*to)));
	return 0;
}

static int check_options(const struct tdma_options *opts)
{
	const struct tdma_provider *provider = opts->provider;

	if (opts->flags & ~OPEN_FLAGS)
		return tdma_fail(EOPNOTSUPP, "unknown flags %#x in the options",
				 opts->flags & ~OPEN_FLAGS);
	if (opts->backend > TDMA_BACKEND_PROVIDER)
		return tdma_fail(EINVAL, "%u is not an enum tdma_backend", opts->backend);
	if (opts->device && opts->near)
		return tdma_fail(EINVAL, "the options set both device and near; choose one");
	if (provider && opts->backend && opts->backend != TDMA_BACKEND_PROVIDER)
		return tdma_fail(EINVAL, "the options set a provider, but choose another backend");
	if (provider ? !provider->alloc || !provider->free : opts->backend == TDMA_BACKEND_PROVIDER)
		return tdma_fail(EINVAL, "the provider backend needs both alloc and free");
	if (opts->reserve > SIZE_MAX / 2)
		return tdma_fail(ENOMEM, "a reserve of %s is too large for the address space",
				 TDMA_BYTES(opts->reserve));
	return 0;
}

/* Sets *@on if @value, that of the variable @name, is 1. */
static int read_switch(const char *name, const char *value, bool *on)
{
	if (value && strcmp(value, "0") != 0 && strcmp(value, "1") != 0)
		return tdma_fail(EINVAL, "%s is '%.40s'; use 0 or 1", name, value);
	*on |= value && *value == '1';
	return 0;
}

static int choose_backend(struct tdma_config *config, const struct tdma_options *opts)
{
	const char *value = tdma_getenv("TDMA_BACKEND") ?: "device";

	if (opts->backend)
		config->backend = opts->backend;
	else if (opts->provider)
		config->backend = TDMA_BACKEND_PROVIDER;
	else if (opts->device || opts->near || !strcmp(value, "device"))
		config->backend = TDMA_BACKEND_DEVICE;
	else if (!strcmp(value, "host"))
		config->backend = TDMA_BACKEND_HOST;
	else
		return tdma_fail(EINVAL, "TDMA_BACKEND is '%.40s'; use device or host", value);
	return 0;
}

static int choose_host_size(struct tdma_config *config, const struct tdma_options *opts)
{
	const char *value = tdma_getenv("TDMA_HOST_SIZE");
	__u64 size = opts->host_size ?: DEFAULT_HOST_SIZE;

	if (!opts->host_size && value && (tdma_parse_size(value, &size) || !size))
		return tdma_fail(EINVAL, "TDMA_HOST_SIZE is '%.40s'; " TDMA_SIZE_HINT, value);
	if (size > SIZE_MAX / 2)
		return tdma_fail(ENOMEM, "a host size of %s is too large for the address space",
				 TDMA_BYTES(size));
	config->host_size = align_up(size, GRANULE);
	return 0;
}

static int choose_device(struct tdma_config *config, const struct tdma_options *opts)
{
	const char *path = opts->device ?: tdma_getenv("TDMA_DEVICE") ?: DEFAULT_DEVICE;
	char nearest[32];

	if (opts->near) {
		int err = tdma_nearest_pool(opts->near, opts->flags & TDMA_OPEN_NEAR_SCATTERED,
					    nearest, sizeof(nearest));

		if (err)
			return err;
		path = nearest;
	}
	config->device = strdup(path);
	return config->device ? 0 : tdma_fail_bookkeeping();
}

static int configure_backend(struct tdma_config *config, const struct tdma_options *opts)
{
	int err = choose_backend(config, opts);

	if (err)
		return err;
	if (config->backend == TDMA_BACKEND_HOST)
		return choose_host_size(config, opts) ?:
		       read_switch("TDMA_HOST_SHARED", tdma_getenv("TDMA_HOST_SHARED"),
				   &config->host_shared);
	if (config->backend == TDMA_BACKEND_DEVICE)
		return choose_device(config, opts);
	return 0;
}

int tdma_config_init(struct tdma_config *config, const struct tdma_options *opts,
		     bool with_backend)
{
	struct tdma_options known = {};
	int err = (opts ? copy_options(&known, opts) : 0) ?: check_options(&known);

	if (err)
		return err;
	*config = (struct tdma_config){
		.name = strdup(known.name ?: "tdma"),
		.limit = known.limit,
		.reserve = align_up(known.reserve, GRANULE),
		.slack = known.flags & TDMA_OPEN_SLACK ? TDMA_SLACK : 0,
		.hooks = known.hooks ? *known.hooks : (struct tdma_hooks){},
		.provider = known.provider ? *known.provider : (struct tdma_provider){},
		.has_hooks = known.hooks && (known.hooks->grant || known.hooks->release),
		.debug = known.flags & TDMA_OPEN_DEBUG,
		.fork_copy = known.flags & TDMA_OPEN_FORK_COPY,
		.limit_fenced = known.flags & TDMA_OPEN_LIMIT_FENCED,
		.high_fd = known.flags & TDMA_OPEN_HIGH_FD,
	};
	err = config->name ? read_switch("TDMA_DEBUG", tdma_getenv("TDMA_DEBUG"), &config->debug) :
			     tdma_fail_bookkeeping();
	if (!err && with_backend)
		err = configure_backend(config, &known);
	if (err)
		tdma_config_destroy(config);
	return err;
}

void tdma_config_destroy(struct tdma_config *config)
{
	free(config->name);
	free(config->device);
}

int tdma_config_open_backend(const struct tdma_config *config, struct tdma_backend_handle **backend)
{
	switch (config->backend) {
	case TDMA_BACKEND_DEVICE:
		return tdma_device_open(config->device, config->high_fd, backend);
	case TDMA_BACKEND_HOST:
		return tdma_host_open(config->host_size, config->fork_copy && !config->host_shared,
				      backend);
	case TDMA_BACKEND_PROVIDER:
		return tdma_provider_open(&config->provider, backend);
	default:
		return tdma_fail(ENODEV,
				 "this allocator's memory cannot be opened again after a fork");
	}
}
