/* SPDX-License-Identifier: GPL-2.0-only */
/* A client of /dev/tdmaN without libtdma, and ways to see what the kernel did for it. */
#ifndef SELFTESTS_KMOD_TEST_H
#define SELFTESTS_KMOD_TEST_H

#include <grp.h>
#include <setjmp.h>
#include <sys/fsuid.h>
#include <sys/uio.h>

#include "common_test.h"

#define PAGE		((size_t)4096)
#define SMALL_GRANULES	(SMALL_POOL / GRANULE)

struct client {
	_Atomic uint64_t *idle;
	char *window;		/* the whole pool */
	int fd;
	struct tdma_ioc_info info;
};

/* Like the helpers built on it, it returns a negative errno on failure. */
static inline int pool_ioctl(int fd, unsigned long command, void *argument)
{
	int result = ioctl(fd, command, argument);

	return result < 0 ? -errno : result;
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

/* Map the window where huge pages can back it, which a 32-bit process must see to by itself. */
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

/* Returns the offset. */
static inline int64_t request(const struct client *client, struct tdma_ioc_alloc alloc)
{
	alloc.size = sizeof(alloc);
	return pool_ioctl(client->fd, TDMA_IOC_ALLOC, &alloc) ?: (int64_t)alloc.out_offset;
}

#define GRANT(client, ...) request(client, (struct tdma_ioc_alloc){ __VA_ARGS__ })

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

/* Where the page tables say that a byte is, after touching it. */
static inline uint64_t pagemap_phys(const void *address)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entry = *(const volatile unsigned char *)address;

	if (pread64(fd, &entry, 8, (uint64_t)(uintptr_t)address / PAGE * 8) != 8 || !(entry >> 63))
		ksft_exit_fail_msg("pagemap does not show %p\n", address);
	close(fd);
	return (entry & ((1ULL << 55) - 1)) * PAGE + (uintptr_t)address % PAGE;
}

static inline bool is_contiguous(const char *start, size_t length)
{
	uint64_t first = pagemap_phys(start);

	/* Both ends of each granule, and a different page inside each. */
	for (size_t at = 0; at < length; at += GRANULE) {
		size_t probes[] = { 0, (at / GRANULE * 37 + 1) * PAGE % GRANULE, GRANULE - 1 };

		for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
			if (pagemap_phys(start + at + probes[i]) != first + at + probes[i])
				return false;
	}
	return first != 0;
}

/* What follows @field in the smaps entry that starts at @start. It lasts until the next call. */
static inline const char *smaps_field(const void *start, const char *field)
{
	FILE *smaps = fopen("/proc/self/smaps", "re");
	static char line[512];
	bool inside = false;
	char head[32];

	snprintf(head, sizeof(head), "%08lx-", (unsigned long)start);
	while (fgets(line, sizeof(line), smaps)) {
		inside |= !strncmp(line, head, strlen(head));
		if (inside && !strncmp(line, field, strlen(field))) {
			fclose(smaps);
			return line + strlen(field);
		}
	}
	ksft_exit_fail_msg("smaps has no %s for %p\n", field, start);
}

static inline size_t huge_mapped_bytes(const void *start)
{
	return strtoul(smaps_field(start, "FilePmdMapped:"), NULL, 10) * KIB;
}

/* How many faults on this machine have mapped a huge page. smaps leaves out a base= pool's. */
static inline uint64_t huge_faults(void)
{
	static const char name[] = "thp_file_mapped ";
	FILE *vmstat = fopen("/proc/vmstat", "re");
	char line[128] = "";

	while (fgets(line, sizeof(line), vmstat) && strncmp(line, name, strlen(name)) != 0)
		;
	fclose(vmstat);
	return strtoull(line + strlen(name), NULL, 10);
}

static inline sigjmp_buf *bus_error_exit(void)
{
	static _Thread_local sigjmp_buf target;

	return &target;
}

static inline void on_bus_error(int signal)
{
	siglongjmp(*bus_error_exit(), 1);
}

/* Returns the byte, or -1 for SIGBUS. */
static inline int peek(const void *address)
{
	struct sigaction action = { .sa_handler = on_bus_error, .sa_flags = SA_NODEFER };

	sigaction(SIGBUS, &action, NULL);
	if (sigsetjmp(*bus_error_exit(), 0))
		return -1;
	return *(const volatile unsigned char *)address;
}

/* Hold a reference to the page at @address, as a device would, until the result is closed. */
static inline int pin_page(void *address)
{
	struct iovec page = { address, PAGE };
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) || vmsplice(ends[1], &page, 1, 0) != PAGE)
		ksft_exit_fail_msg("cannot splice %p into a pipe (errno %d)\n", address, errno);
	close(ends[1]);
	return ends[0];
}

static inline void become_user(uid_t uid)
{
	if (setgroups(0, NULL) || setresgid(uid, uid, uid) || setresuid(uid, uid, uid))
		ksft_exit_fail_msg("cannot become user %u (errno %d)\n", uid, errno);
}

/* The process stays root: only the opener's user counts. */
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

static inline bool small_pool_is_whole(void)
{
	return sysfs_counter("largest_free_bytes") == SMALL_POOL &&
	       sysfs_counter("clients") == (sysfs_counter("total_bytes") > SMALL_POOL);
}

/*
 * Each test gets a client, and the pool's first SMALL_POOL bytes. Whatever it leaves, its
 * process's exit must bring back.
 */
FIXTURE(pool) {
	struct client c;
};

FIXTURE_SETUP(pool)
{
	ASSERT_TRUE(EVENTUALLY(small_pool_is_whole()));
	self->c = client_open();
}

FIXTURE_TEARDOWN_PARENT(pool)
{
	EXPECT_TRUE(set_pool_file("quota_bytes", "max"));
	EXPECT_TRUE(set_pool_file("unprivileged_phys", "0"));
	EXPECT_TRUE(EVENTUALLY(small_pool_is_whole()));
	EXPECT_EQ(SMALL_POOL, sysfs_counter("free_bytes"));
}

static inline int run_pool_tests(int argc, char **argv)
{
	hold_ballast();
	return test_harness_run(argc, argv);
}

#endif /* SELFTESTS_KMOD_TEST_H */
