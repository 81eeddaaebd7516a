// SPDX-License-Identifier: GPL-2.0-only
/*
 * Print how many 2 MiB compound pages the kernel has handed out that are not slab, hugetlb, page
 * cache or anonymous memory. A pool's granules are such pages, so a leaked one raises the count.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define FLAG(name) (1ULL << KPF_##name)
#define KNOWN_USES (FLAG(SLAB) | FLAG(HUGE) | FLAG(LRU) | FLAG(SWAPBACKED) | FLAG(ZERO_PAGE))

static bool read_flags(int fd, uint64_t pfn, uint64_t *flags)
{
	ssize_t got = pread(fd, flags, sizeof(*flags), (off_t)(pfn * sizeof(*flags)));

	if (got < 0)
		err(1, "/proc/kpageflags");
	return got == sizeof(*flags);
}

int main(void)
{
	const uint64_t pages = (2 << 20) / getpagesize();
	int fd = open("/proc/kpageflags", O_RDONLY);
	unsigned long count = 0;
	uint64_t head, middle;

	if (fd < 0)
		err(1, "/proc/kpageflags");

	/* Any smaller compound page would have ended before the middle. */
	for (uint64_t pfn = 0; read_flags(fd, pfn, &head); pfn += pages)
		if ((head & FLAG(COMPOUND_HEAD)) && !(head & KNOWN_USES) &&
		    read_flags(fd, pfn + pages / 2, &middle) && (middle & FLAG(COMPOUND_TAIL)))
			count++;

	printf("%lu\n", count);
	return 0;
}
