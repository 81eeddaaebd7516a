// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <linux/dma-heap.h>
#include <linux/udmabuf.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <tdma/tdma.h>

#include "measure.h"
#include "methods.h"

#define HUGE_PAGE	(2 * MIB)
#define PATIENCE_NS	60e9

static int must(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

/* Keep the device open between buffers, as tdma does. */
static int open_once(int *fd, const char *path)
{
	if (!*fd)
		*fd = must(open(path, O_RDWR | O_CLOEXEC), path);
	return *fd;
}

static void *map(size_t length, int flags, int fd, const char *what)
{
	void *base = mmap(NULL, length, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (base == MAP_FAILED)
		err(1, "cannot mmap %s", what);
	return base;
}

static void unmap(struct buffer buffer)
{
	must(munmap(buffer.base, BUFFER_SIZE), "munmap");
	if (buffer.fd >= 0)
		close(buffer.fd);
}

static struct buffer get_tdma(void)
{
	struct tdma_allocator *allocator = tdma_default();
	void *base = allocator ? tdma_alloc(allocator, BUFFER_SIZE, 0) : NULL;

	if (!base)
		errx(1, "%s", tdma_last_error());
	tdma_close(allocator);
	return (struct buffer){ base, -1 };
}

/* Without the trim, the next buffer would come from the library's own heap. */
static void put_tdma(struct buffer buffer)
{
	struct tdma_allocator *allocator = tdma_default();

	if (tdma_free(buffer.base) || tdma_trim(allocator))
		errx(1, "cannot give a buffer back to the pool");
	tdma_close(allocator);
}

static struct buffer get_pages(void)
{
	void *base = map(BUFFER_SIZE, MAP_PRIVATE | MAP_ANONYMOUS, -1, "ordinary pages");

	must(madvise(base, BUFFER_SIZE, MADV_NOHUGEPAGE), "MADV_NOHUGEPAGE");
	return (struct buffer){ base, -1 };
}

static struct buffer get_hugetlb(void)
{
	return (struct buffer){
		map(BUFFER_SIZE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, "hugetlb pages"), -1
	};
}

static struct buffer get_thp(void)
{
	char *area = map(BUFFER_SIZE + HUGE_PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1, "THP");
	size_t lead = -(uintptr_t)area % HUGE_PAGE;
	char *base = area + lead;

	if (lead)
		munmap(area, lead);
	munmap(base + BUFFER_SIZE, HUGE_PAGE - lead);
	must(madvise(base, BUFFER_SIZE, MADV_HUGEPAGE), "MADV_HUGEPAGE");
	must(mlock(base, BUFFER_SIZE), "mlock");
	return (struct buffer){ base, -1 };
}

static struct buffer map_dma_buf(int fd)
{
	return (struct buffer){ map(BUFFER_SIZE, MAP_SHARED, fd, "a dma-buf"), fd };
}

static struct buffer get_dma_heap(void)
{
	struct dma_heap_allocation_data request = {
		.len = BUFFER_SIZE,
		.fd_flags = O_RDWR | O_CLOEXEC,
	};
	static int heap;

	must(ioctl(open_once(&heap, "/dev/dma_heap/system"), DMA_HEAP_IOCTL_ALLOC, &request),
	     "DMA_HEAP_IOCTL_ALLOC");
	return map_dma_buf((int)request.fd);
}

static struct buffer get_udmabuf(void)
{
	int memfd = must(memfd_create("bench", MFD_ALLOW_SEALING | MFD_HUGETLB), "memfd_create");
	struct udmabuf_create request = { .memfd = memfd, .size = BUFFER_SIZE };
	static int device;
	int fd;

	must(ftruncate(memfd, BUFFER_SIZE), "ftruncate");
	must(fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK), "F_ADD_SEALS");
	fd = must(ioctl(open_once(&device, "/dev/udmabuf"), UDMABUF_CREATE, &request),
		  "UDMABUF_CREATE");
	close(memfd);
	return map_dma_buf(fd);
}

const struct method tdma_method = { "tdma", get_tdma, put_tdma };
const struct method pages_method = { "4 KiB pages", get_pages, unmap };
const struct method hugetlb_method = { "hugetlb", get_hugetlb, unmap };
const struct method thp_method = { "THP, mlock", get_thp, unmap };
const struct method dma_heap_method = { "dma-buf heap", get_dma_heap, unmap };
const struct method udmabuf_method = { "udmabuf", get_udmabuf, unmap };

uint64_t pool_counter(const char *name)
{
	char path[128], text[32] = {};
	int fd;

	snprintf(path, sizeof(path), "/sys/class/tdma/tdma0/%s", name);
	fd = must(open(path, O_RDONLY | O_CLOEXEC), path);
	must((int)read(fd, text, sizeof(text) - 1), path);
	close(fd);
	return strtoull(text, NULL, 10);
}

void wait_for_clean_pool(void)
{
	double deadline = now_ns() + PATIENCE_NS;

	while (pool_counter("quarantined_bytes") || pool_counter("dirty_bytes")) {
		if (now_ns() > deadline)
			errx(1, "the pool does not become clean; is another program using it?");
		usleep(5000);
	}
}
