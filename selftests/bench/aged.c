// SPDX-License-Identifier: GPL-2.0-only
/* How much of an aged guest's memory each layout can get, beside hugetlb. It needs no pool. */
#include "admin.h"
#include "methods.h"
#include "table.h"

#define HUGE_PAGES	"/proc/sys/vm/nr_hugepages"
#define GRANULE		TDMA_GRANULE_SIZE
#define ROUNDS		3

static uint64_t memory_bytes(const char *label)
{
	return read_number("/proc/meminfo", label) * KIB / GRANULE * GRANULE;
}

static double largest_contiguous(uint64_t most)
{
	uint64_t fits = 0, fails = most / GRANULE + 1;

	while (fails - fits > 1) {
		uint64_t granules = (fits + fails) / 2;

		if (try_create(TDMA_LAYOUT_CONTIGUOUS, granules * GRANULE, 0)) {
			must_destroy(0);
			fits = granules;
		} else {
			fails = granules;
		}
	}
	return in_mib(fits * GRANULE);
}

/* hugetlb stops where it has to. A pool refuses a step that is plainly too large. */
static double largest(void *unused, size_t hugetlb)
{
	uint64_t all = memory_bytes("MemTotal:"), got;

	if (hugetlb) {
		write_number(HUGE_PAGES, all / GRANULE);
		got = read_number(HUGE_PAGES, "") * GRANULE;
		write_number(HUGE_PAGES, 0);
	} else {
		must_create(TDMA_LAYOUT_SCATTERED, 0, all);
		for (uint64_t step = GIB; step >= GRANULE;)
			if (!try_resize(0, pool_counter("total_bytes") + step))
				step /= 2;
		got = pool_counter("total_bytes");
		must_destroy(0);
	}
	return in_mib(got);
}

int main(void)
{
	const char *work = "Largest scattered pool, aged memory";
	const char *goal = "95% of hugetlb's or more";
	struct summary results[2];
	struct table table = {};
	double contiguous, share;
	uint64_t unused;

	age_guest();
	unused = memory_bytes("MemFree:");
	contiguous = largest_contiguous(unused);
	interleave(largest, NULL, 2, ROUNDS, results);
	share = 100 * results[0].median / results[1].median;

	table_cells(&table, "Free|Contiguous pool|Scattered pool|hugetlb");
	table_end_heading(&table);
	table_cell(&table, "%.0f", in_mib(unused));
	table_cell(&table, "%.0f", contiguous);
	table_cell(&table, "%.0f", results[0].median);
	table_cell(&table, "%.0f", results[1].median);
	table_print(&table, "The most that an aged guest gives: MiB");
	if (contiguous < in_mib(unused) / 4)
		target(work, goal, share >= 95, "%.1f%%", share);
	else
		target_skipped(work, goal, "a quarter of memory was still contiguous");
	print_targets();
	return 0;
}
