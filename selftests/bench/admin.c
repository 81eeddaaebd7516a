// SPDX-License-Identifier: GPL-2.0-only
/* The tests' headers and the benchmarks' have names in common, so this file stands between them. */
#include <err.h>

#include "admin.h"
#include "aging.h"
#include "kmod_load.h"
#include "pool_admin.h"

static void check(bool done, const char *what)
{
	if (!done)
		errx(1, "cannot %s a pool: %s", what, admin_reply.message);
}

bool try_create(enum tdma_layout layout, uint64_t size, uint64_t max)
{
	return create_pool(layout, size, max) >= 0;
}

bool try_resize(unsigned int pool, uint64_t size)
{
	return !resize_pool(pool, size);
}

void must_create(enum tdma_layout layout, uint64_t size, uint64_t max)
{
	check(try_create(layout, size, max), "create");
}

void must_resize(unsigned int pool, uint64_t size)
{
	check(try_resize(pool, size), "resize");
}

void must_destroy(unsigned int pool)
{
	check(!destroy_pool(pool), "destroy");
}

void replace_module(const char *path, const char *parameters)
{
	if (setenv("TDMA_KO", path, true) || !EVENTUALLY(try_unload()) || load(parameters))
		errx(1, "cannot load %s: %s", path, load_log);
}

void age_guest(void)
{
	age_memory();
}

int64_t read_number(const char *path, const char *label)
{
	return number_in(path, label);
}

void write_number(const char *path, uint64_t number)
{
	if (write_file(path, "%llu", (unsigned long long)number))
		errx(1, "cannot write %s", path);
}

int open_pool(unsigned int pool)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/dev/tdma%u", pool);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

uint64_t must_grant(int client, uint64_t length)
{
	int64_t offset = grant(&(struct client){ .fd = client }, length);

	if (offset < 0)
		errx(1, "TDMA_IOC_ALLOC: %s", strerror((int)-offset));
	return offset;
}

void must_free(int client, uint64_t offset, uint64_t length)
{
	struct client owner = { .fd = client };

	if (give_back(&owner, offset, length))
		errx(1, "TDMA_IOC_FREE failed");
}
