// SPDX-License-Identifier: MIT
/*
 * Give DPDK a buffer as an external heap, make a pool of packets in it, and print each packet's
 * address and IOVA. The arguments are those of DPDK's EAL.
 * cc dpdk.c $(pkg-config --cflags --libs libtdma libdpdk)
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>

#include <tdma/tdma.h>

#define HEAP		"tdma"
#define HEAP_PAGE_SIZE	RTE_PGSIZE_2M
#define HEAP_PAGES	4
#define HEAP_SIZE	(HEAP_PAGES * HEAP_PAGE_SIZE)
#define PACKETS		2047

static void check(int failed, const char *what)
{
	if (failed)
		errx(1, "%s: %s", what, rte_strerror(rte_errno));
}

/* In VA mode a page's IOVA is its pointer, and DPDK maps it there in the IOMMU. */
static rte_iova_t iova_of(const void *page)
{
	uint64_t phys;

	if (rte_eal_iova_mode() == RTE_IOVA_VA)
		return (uintptr_t)page;
	if (tdma_phys_addr(page, &phys, NULL))
		errx(1, "%s", tdma_last_error());
	return phys;
}

/* Returns the heap's socket id, which DPDK's allocators take in place of a NUMA node. */
static int add_heap(char *buffer)
{
	rte_iova_t iovas[HEAP_PAGES];

	for (size_t i = 0; i < HEAP_PAGES; i++)
		iovas[i] = iova_of(buffer + i * HEAP_PAGE_SIZE);
	check(rte_malloc_heap_create(HEAP), "rte_malloc_heap_create");
	check(rte_malloc_heap_memory_add(HEAP, buffer, HEAP_SIZE, iovas, HEAP_PAGES,
					 HEAP_PAGE_SIZE), "rte_malloc_heap_memory_add");
	return rte_malloc_heap_get_socket(HEAP);
}

static void remove_heap(char *buffer)
{
	check(rte_malloc_heap_memory_remove(HEAP, buffer, HEAP_SIZE),
	      "rte_malloc_heap_memory_remove");
	check(rte_malloc_heap_destroy(HEAP), "rte_malloc_heap_destroy");
}

static void print_packets(int socket)
{
	static struct rte_mbuf *packets[PACKETS];
	struct rte_mempool *pool;

	pool = rte_pktmbuf_pool_create("packets", PACKETS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, socket);
	check(!pool, "rte_pktmbuf_pool_create");
	if (rte_pktmbuf_alloc_bulk(pool, packets, PACKETS))
		errx(1, "the pool has fewer than %d packets", PACKETS);
	for (size_t i = 0; i < PACKETS; i++)
		printf("packet %p iova %#" PRIx64 "\n", rte_pktmbuf_mtod(packets[i], void *),
		       rte_pktmbuf_iova(packets[i]));
	rte_pktmbuf_free_bulk(packets, PACKETS);
	rte_mempool_free(pool);
}

int main(int argc, char **argv)
{
	struct tdma_allocator *a = tdma_open(NULL);
	char *buffer = a ? tdma_alloc(a, HEAP_SIZE, HEAP_PAGE_SIZE) : NULL;

	if (!buffer)
		errx(1, "%s", tdma_last_error());
	check(rte_eal_init(argc, argv) < 0, "rte_eal_init");

	print_packets(add_heap(buffer));

	remove_heap(buffer);
	rte_eal_cleanup();
	tdma_free(buffer);
	tdma_close(a);
	return 0;
}
