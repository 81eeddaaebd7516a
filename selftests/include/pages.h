/* SPDX-License-Identifier: GPL-2.0-only */
/* What the kernel has mapped at an address, and references to the page behind it. */
#ifndef SELFTESTS_PAGES_H
#define SELFTESTS_PAGES_H

#include <linux/io_uring.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "common_test.h"

#define PAGE ((size_t)getpagesize())
/* With larger pages, a granule is mapped by many entries, which one fault sets. */
#define GRANULE_IS_PMD (PAGE == 4 * KIB)

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Entry @index of /proc/self/pagemap or /proc/kpageflags. */
static inline uint64_t table_entry(int fd, uint64_t index)
{
	uint64_t entry;

	if (pread64(fd, &entry, sizeof(entry), (off64_t)(index * sizeof(entry))) != sizeof(entry))
		ksft_exit_fail_msg("cannot read a table of pages in /proc (errno %d)\n", errno);
	return entry;
}

static inline int open_pagemap(void)
{
	return open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
}

#define PAGEMAP_PRESENT	(1ULL << 63)
#define PAGEMAP_PFN	((1ULL << 55) - 1)

static inline uint64_t pagemap_entry(const void *address)
{
	int fd = open_pagemap();
	uint64_t entry = table_entry(fd, (uintptr_t)address / PAGE);

	close(fd);
	return entry;
}

static inline bool is_mapped(const void *address)
{
	return pagemap_entry(address) & PAGEMAP_PRESENT;
}

/* Read the byte at @address, and return its physical address according to the page tables. */
static inline uint64_t pagemap_phys(const void *address)
{
	uint64_t entry;

	(void)*(const volatile unsigned char *)address;
	entry = pagemap_entry(address);
	if (!(entry & PAGEMAP_PRESENT))
		ksft_exit_fail_msg("pagemap does not show %p\n", address);
	return (entry & PAGEMAP_PFN) * PAGE + (uintptr_t)address % PAGE;
}

static inline bool is_contiguous(const char *start, size_t length)
{
	uint64_t first = pagemap_phys(start);

	/* Probe both ends of each granule, and one page inside that varies by granule. */
	for (size_t at = 0; at < length; at += GRANULE) {
		size_t probes[] = { 0, (at / GRANULE * 37 + 1) * PAGE % GRANULE, GRANULE - 1 };

		for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
			if (pagemap_phys(start + at + probes[i]) != first + at + probes[i])
				return false;
	}
	return first != 0;
}

/* The text after @field in the smaps entry that starts at @start. The next call overwrites it. */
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
	const char *field = GRANULE_IS_PMD ? "FilePmdMapped:" : "Rss:";

	return strtoul(smaps_field(start, field), NULL, 10) * KIB;
}

/* How many faults on this machine have mapped a huge page. smaps omits those of a base= pool. */
static inline uint64_t huge_faults(void)
{
	return number_in("/proc/vmstat", "thp_file_mapped ");
}

/* Whether a touch of @address, in an aligned granule that is not mapped yet, maps all of it. */
static inline bool one_fault_maps_granule(const char *address, bool write)
{
	const char *granule = address - (uintptr_t)address % GRANULE;
	uint64_t before = huge_faults(), first;
	int pagemap = open_pagemap();
	bool whole = true;

	if (write)
		atomic_fetch_add((atomic_char *)address, 0);
	else
		(void)*(const volatile char *)address;
	first = table_entry(pagemap, (uintptr_t)granule / PAGE);
	for (size_t i = 0; !GRANULE_IS_PMD && i < GRANULE / PAGE; i++)
		whole &= table_entry(pagemap, (uintptr_t)granule / PAGE + i) == first + i;
	close(pagemap);
	if (GRANULE_IS_PMD)
		return huge_faults() > before;
	return whole && (first & PAGEMAP_PFN) % (GRANULE / PAGE) == 0;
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

/* Read one byte. Returns it, or -1 if the read raises SIGBUS. */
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

	if (pipe2(ends, O_CLOEXEC) || vmsplice(ends[1], &page, 1, 0) != (ssize_t)PAGE)
		ksft_exit_fail_msg("cannot splice %p into a pipe (errno %d)\n", address, errno);
	close(ends[1]);
	return ends[0];
}

/* Pin as RDMA, VFIO and GPU drivers do. Returns a descriptor to close, or a negative errno. */
static inline int pin_long_term(void *address, size_t length)
{
	struct iovec range = { address, length };
	struct io_uring_params params = {};
	int ring = (int)syscall(SYS_io_uring_setup, 1, &params);

	if (ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &range, 1))
		return -errno;
	return ring;
}

#endif /* SELFTESTS_PAGES_H */
