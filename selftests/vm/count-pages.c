// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: count-pages SIZE [ADDRESS]
 *
 * Print how many compound pages of SIZE bytes a driver could be holding: those that are not slab,
 * hugetlb, page cache or anonymous memory. A pool's granules and large kmalloc buffers are such
 * pages. With a hexadecimal ADDRESS in the kernel's direct map, look only there.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FLAG(name) (1ULL << KPF_##name)
#define KNOWN_USES (FLAG(SLAB) | FLAG(HUGE) | FLAG(LRU) | FLAG(SWAPBACKED) | FLAG(ZERO_PAGE))

/* Without KASLR, the direct map starts at a multiple of 512 GiB. */
#define DIRECT_MAP_MASK ((1ULL << 39) - 1)

/* The physical address at the start of the direct map. */
#ifdef __aarch64__
#define DIRECT_MAP_START (1ULL << 30)
#else
#define DIRECT_MAP_START 0
#endif

static int kpageflags;

/* Returns false past the end of memory. */
static bool read_flags(uint64_t pfn, uint64_t *flags)
{
	ssize_t got = pread(kpageflags, flags, sizeof(*flags), (off_t)(pfn * sizeof(*flags)));

	if (got < 0)
		err(1, "/proc/kpageflags");
	return got == sizeof(*flags);
}

static bool is_tail(uint64_t pfn)
{
	uint64_t flags;

	return read_flags(pfn, &flags) && (flags & FLAG(COMPOUND_TAIL));
}

/* The module never returns a granule with a poisoned page to the page allocator. */
static bool is_poisoned(uint64_t pfn, uint64_t pages)
{
	uint64_t flags;

	while (pages--)
		if (read_flags(pfn + pages, &flags) && (flags & FLAG(HWPOISON)))
			return true;
	return false;
}

/*
 * Whether a driver may hold a compound page of exactly @pages at @pfn: a smaller one has no tail
 * page in the middle, and a larger one has one past the end.
 */
static bool is_held(uint64_t pfn, uint64_t flags, uint64_t pages)
{
	return (flags & FLAG(COMPOUND_HEAD)) && !(flags & KNOWN_USES) &&
	       is_tail(pfn + pages / 2) && !is_tail(pfn + pages) && !is_poisoned(pfn, pages);
}

int main(int argc, char **argv)
{
	uint64_t pages = argc > 1 ? strtoull(argv[1], NULL, 10) / getpagesize() : 0;
	uint64_t pfn = 0, last = UINT64_MAX, flags;
	unsigned long count = 0;

	if (pages < 2)
		errx(1, "usage: count-pages SIZE [ADDRESS]");
	if (argc > 2) {
		pfn = (DIRECT_MAP_START + (strtoull(argv[2], NULL, 16) & DIRECT_MAP_MASK)) /
		      getpagesize();
		last = pfn;
	}
	kpageflags = open("/proc/kpageflags", O_RDONLY);
	if (kpageflags < 0)
		err(1, "/proc/kpageflags");

	for (; pfn <= last && read_flags(pfn, &flags); pfn += pages)
		count += is_held(pfn, flags, pages);
	printf("%lu\n", count);
	return 0;
}
