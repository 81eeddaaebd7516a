/* SPDX-License-Identifier: GPL-2.0-only */
/* A client of /dev/tdmaN that uses the ioctls directly, without libtdma. */
#ifndef SELFTESTS_CLIENT_H
#define SELFTESTS_CLIENT_H

#include <stddef.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>

#include "common_test.h"

struct client {
	_Atomic uint64_t *idle;	/* the idle bitmap */
	char *window;		/* the whole pool */
	int fd;
	struct tdma_ioc_info info;
};

/* Returns a negative errno on failure, as do the helpers below that call it. */
static inline int pool_ioctl(int fd, unsigned long command, void *argument)
{
	int result = ioctl(fd, command, argument);

	return result < 0 ? -errno : result;
}

/* The shortest struct that @command takes, where today's has @size bytes. */
static inline uint32_t oldest_size(unsigned long command, uint32_t size)
{
	return command == TDMA_IOC_INFO ? offsetof(struct tdma_ioc_info, out_capacity) : size;
}

static inline void *map_shared(int fd, size_t length, uint64_t offset)
{
	return mmap64(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
}

static inline struct tdma_ioc_info info_of(int fd)
{
	struct tdma_ioc_info info = { .size = sizeof(info) };

	if (ioctl(fd, TDMA_IOC_INFO, &info))
		ksft_exit_fail_msg("cannot open or query the pool (errno %d)\n", errno);
	return info;
}

/* Map the pool at a multiple of 2 MiB, for huge pages. A 32-bit mmap() would not align it. */
static inline struct client client_of(int fd)
{
	struct client client = { .fd = fd, .info = info_of(fd) };
	size_t length = client.info.out_length;
	char *space = mmap(NULL, length + GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	munmap(space, length + GRANULE);
	client.window = mmap(space + (-(uintptr_t)space & (GRANULE - 1)), length,
			     PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	client.idle = map_shared(fd, client.info.out_idle_length, TDMA_IDLE_OFFSET);
	if (client.window == MAP_FAILED || client.idle == MAP_FAILED)
		ksft_exit_fail_msg("cannot map the pool (errno %d)\n", errno);
	return client;
}

static inline struct client client_open(void)
{
	return client_of(open("/dev/tdma0", O_RDWR | O_CLOEXEC));
}

static inline void client_close(const struct client *client)
{
	munmap(client->window, client->info.out_length);
	munmap(client->idle, client->info.out_idle_length);
	close(client->fd);
}

/* TDMA_IOC_ALLOC. Returns the offset that was granted. */
static inline int64_t alloc_ioctl(const struct client *client, struct tdma_ioc_alloc alloc)
{
	alloc.size = sizeof(alloc);
	return pool_ioctl(client->fd, TDMA_IOC_ALLOC, &alloc) ?: (int64_t)alloc.out_offset;
}

#define GRANT(client, ...) alloc_ioctl(client, (struct tdma_ioc_alloc){ __VA_ARGS__ })

static inline int64_t grant(const struct client *client, uint64_t length)
{
	return GRANT(client, .length = length);
}

static inline int64_t grant_at(const struct client *client, uint64_t offset, uint64_t length)
{
	return GRANT(client, .flags = TDMA_IOC_ALLOC_AT, .offset = offset, .length = length);
}

static inline int give_back(const struct client *client, uint64_t offset, uint64_t length)
{
	struct tdma_ioc_free free = { .size = sizeof(free), .offset = offset, .length = length };

	return pool_ioctl(client->fd, TDMA_IOC_FREE, &free);
}

static inline int64_t phys_at(const struct client *client, uint64_t offset)
{
	struct tdma_ioc_phys phys = { .size = sizeof(phys), .offset = offset };

	return pool_ioctl(client->fd, TDMA_IOC_PHYS, &phys) ?: (int64_t)phys.out_phys;
}

/* Returns the dma-buf's descriptor. */
static inline int export_at(const struct client *client, uint64_t offset, uint64_t length)
{
	struct tdma_ioc_export arg = { .size = sizeof(arg), .offset = offset, .length = length };

	return pool_ioctl(client->fd, TDMA_IOC_EXPORT, &arg);
}

/* Offer a client's granules to the kernel. */
static inline void offer_range(const struct client *client, uint64_t offset, uint64_t length)
{
	for (uint64_t g = offset / GRANULE; g < (offset + length) / GRANULE; g++)
		atomic_fetch_or(&client->idle[g / 64], 1ULL << g % 64);
}

/* Take an offered granule back. Returns false if the kernel was first. */
static inline bool withdraw_offer(const struct client *client, uint64_t offset)
{
	uint64_t g = offset / GRANULE, bit = 1ULL << g % 64;

	return atomic_fetch_and(&client->idle[g / 64], ~bit) & bit;
}

/* Open the pool as @uid, who is then charged for the client. The process stays root. */
static inline struct client client_open_as(uid_t uid)
{
	int fd;

	if (seteuid(uid))
		ksft_exit_fail_msg("cannot act as user %u (errno %d)\n", uid, errno);
	/* Going back to root's filesystem id brings back the right to open any file. */
	setfsuid(0);
	fd = open("/dev/tdma0", O_RDWR | O_CLOEXEC);
	if (seteuid(0))
		abort();
	return client_of(fd);
}

#endif /* SELFTESTS_CLIENT_H */
