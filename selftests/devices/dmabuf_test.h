/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tests of exports share. */
#ifndef SELFTESTS_DMABUF_TEST_H
#define SELFTESTS_DMABUF_TEST_H

#include <linux/dma-buf.h>

#include "../driver/edu_importer.h"
#include "held_buffer.h"

#define SIZE	HELD_SIZE
#define COPY	EDU_MAX_COPY

/* A range that straddles the buffer's two granules. */
#define MIDDLE	(GRANULE - COPY / 2)

/* A buffer full of the pattern, an export of each kind, and the test driver. */
FIXTURE(dmabuf) {
	char *buffer;
	int writable;
	int read_only;
	int driver;
};

FIXTURE_SETUP(dmabuf)
{
	self->buffer = tdma_alloc_flags(tdma_open(NULL), SIZE, 0, TDMA_ALLOC_EXCLUSIVE);
	ASSERT_NE(NULL, self->buffer);
	fill_pattern(self->buffer, SIZE);
	ASSERT_EQ(0, tdma_export(self->buffer, 0, &self->writable));
	ASSERT_EQ(0, tdma_export(self->buffer, TDMA_EXPORT_READ_ONLY, &self->read_only));
	self->driver = open("/dev/edu_importer", O_RDWR | O_CLOEXEC);
	ASSERT_LE(0, self->driver);
}

FIXTURE_TEARDOWN_PARENT(dmabuf)
{
	expect_pool_free(_metadata);
}

/* Each of these returns 0 or a negative errno. A limit that is left out is no limit. */
#define IMPORT(driver, ...) import(driver, (struct edu_import){ __VA_ARGS__ })

static inline int import(int driver, struct edu_import request)
{
	request.address_bits = request.address_bits ?: 64;
	request.max_segment = request.max_segment ?: UINT32_MAX;
	request.boundary_mask = request.boundary_mask ?: UINT64_MAX;
	return ioctl(driver, EDU_IMPORT, &request) ? -errno : 0;
}

static inline int copy_by(int driver, unsigned long how, size_t target, size_t source)
{
	return ioctl(driver, how, &(struct edu_copy){ target, source, COPY }) ? -errno : 0;
}

static inline int sync_cpu(int fd, uint64_t flags)
{
	return ioctl(fd, DMA_BUF_IOCTL_SYNC, &(struct dma_buf_sync){ flags }) ? -errno : 0;
}

/* Make the driver release its dma-buf, so that it can import another. */
static inline void reopen(int *driver)
{
	close(*driver);
	*driver = open("/dev/edu_importer", O_RDWR | O_CLOEXEC);
}

#endif /* SELFTESTS_DMABUF_TEST_H */
