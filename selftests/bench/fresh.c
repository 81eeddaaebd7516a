// SPDX-License-Identifier: GPL-2.0-only
/*
 * Allocate, map and touch 64 MiB that comes fresh from the kernel. It needs the
 * module, 64 MiB of hugetlb pages, the system dma-buf heap and udmabuf.
 */
#include "methods.h"
#include "table.h"

#define PAGE			4096
#define HUGE_PAGE		(2 * MIB)
#define CLEAN_ROUNDS		9
#define SUSTAINED_ROUNDS	5
#define SUSTAINED_CYCLES	4

static const struct method *const methods[] = {
	&tdma_method, &hugetlb_method, &thp_method, &dma_heap_method, &udmabuf_method,
};

#define METHODS ARRAY_SIZE(methods)

static struct buffer touch(struct buffer buffer, size_t stride)
{
	for (size_t at = 0; at < BUFFER_SIZE; at += stride)
		((volatile char *)buffer.base)[at] = 1;
	return buffer;
}

/* Wait before the other methods too, so that tdma's zeroing never runs while they are timed. */
static double time_fresh(const struct method *method, size_t stride)
{
	struct buffer buffer;
	double start, elapsed;

	wait_for_clean_pool();
	start = now_ns();
	buffer = touch(method->get(), stride);
	elapsed = now_ns() - start;
	method->put(buffer);
	return elapsed / 1e6;
}

static double each_page(void *context, size_t which)
{
	return time_fresh(methods[which], PAGE);
}

/* This maps all of tdma's buffer, but only a part for methods that fault 4 KiB at a time. */
static double each_huge_page(void *context, size_t which)
{
	return time_fresh(methods[which], HUGE_PAGE);
}

/* tdma and hugetlb take no more faults here, but an emulator fills its TLB 4 KiB at a time. */
static double remaining_pages(void *context, size_t which)
{
	struct buffer buffer;
	double start, elapsed;

	wait_for_clean_pool();
	buffer = touch(methods[which]->get(), HUGE_PAGE);
	start = now_ns();
	touch(buffer, PAGE);
	elapsed = now_ns() - start;
	methods[which]->put(buffer);
	return elapsed / 1e6;
}

/* The clock runs until the pool is clean again, so none of the zeroing is left out. */
static double sustained(void *context, size_t which)
{
	double start;

	wait_for_clean_pool();
	start = now_ns();
	for (int cycle = 0; cycle < SUSTAINED_CYCLES; cycle++)
		methods[which]->put(touch(methods[which]->get(), PAGE));
	if (methods[which] == &tdma_method)
		wait_for_clean_pool();
	return (now_ns() - start) / SUSTAINED_CYCLES / 1e6;
}

/* Return: how many times faster tdma is than the fastest peer. */
static double add_row(struct table *table, const char *name,
		      double (*sample)(void *context, size_t which), size_t rounds)
{
	struct summary results[METHODS];

	interleave(sample, NULL, METHODS, rounds, results);
	return 1 / table_race(table, name, results, METHODS);
}

int main(void)
{
	struct table table = {};
	double clean, sparse, steady;

	pin_thread(0);
	table_cells(&table, "64 MiB");
	for (size_t i = 0; i < METHODS; i++) {
		table_cells(&table, methods[i]->name);
		each_page(NULL, i);
	}
	table_end_race_heading(&table);
	clean = add_row(&table, "Clean pool, a write each 4 KiB", each_page, CLEAN_ROUNDS);
	sparse = add_row(&table, "Clean pool, a write each 2 MiB", each_huge_page, CLEAN_ROUNDS);
	add_row(&table, "After that, a write each 4 KiB", remaining_pages, CLEAN_ROUNDS);
	steady = add_row(&table, "Sustained, with free", sustained, SUSTAINED_ROUNDS);
	table_print(&table, "Allocate, map and touch: ms");

	target("Clean 64 MiB, touched each 4 KiB", "20 times faster than the fastest",
	       clean >= 20, "%.1f times", clean);
	target("Clean 64 MiB, touched each 2 MiB", "20 times faster than the fastest",
	       sparse >= 20, "%.1f times", sparse);
	target("64 MiB mapped and touched, sustained", "no slower than the fastest", steady >= 1,
	       "%.2f of its time", 1 / steady);
	print_targets();
	return 0;
}
