// SPDX-License-Identifier: MIT
/*
 * Register all of an allocator's memory (its reserve) with an RDMA device once, and use those keys
 * for every buffer. Without .reserve, the hooks register each new range as the heap grows. The
 * queue pair is connected to itself.
 * cc rdma.c $(pkg-config --cflags --libs libtdma libibverbs)
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <tdma/tdma.h>

#include "rdma.h"

static void check(int ret, const char *what)
{
	if (ret)
		errx(1, "%s: %s", what, strerror(-ret));
}

static struct ibv_mr *region_of(const void *ptr)
{
	struct tdma_grant grant;

	check(tdma_find_grant(ptr, &grant), "tdma_find_grant");
	return grant.cookie;
}

int main(void)
{
	static const char message[] = "carried by RDMA";
	struct tdma_hooks hooks = { .grant = rdma_register, .release = rdma_deregister };
	struct tdma_options options = { sizeof(options), .reserve = 8 << 20, .hooks = &hooks };
	struct tdma_allocator *a;
	char *source, *target;
	struct rdma rdma;

	check(rdma_open(&rdma), "the first RDMA device");
	hooks.context = rdma.pd;

	a = tdma_open(&options);
	source = a ? tdma_alloc(a, sizeof(message), 0) : NULL;
	target = source ? tdma_calloc(a, 3, 1 << 20) : NULL;
	if (!target)
		errx(1, "%s", tdma_last_error());

	memcpy(source, message, sizeof(message));
	check(rdma_write(&rdma, target, region_of(target)->rkey, source, region_of(source)->lkey,
			 sizeof(message)), "the RDMA write");
	printf("in a region of %zu bytes: %s\n", region_of(target)->length, target);

	tdma_free(source);
	tdma_free(target);
	tdma_close(a);
	rdma_close(&rdma);
	return 0;
}
