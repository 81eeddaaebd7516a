// SPDX-License-Identifier: GPL-2.0-only
/*
 * The smallest pool that runs each trace, divided by the trace's peak of live bytes.
 * A pool can fail where a smaller one succeeds, so there is no bisection: sizes
 * are tried in turn, from the peak upwards.
 *
 * Usage: tightness TRACE...
 */
#include <string.h>
#include <sys/param.h>

#include <tdma/ioctl.h>

#include "model_pool.h"
#include "player.h"
#include "reference.h"
#include "table.h"
#include "util.h"

#define GRANULE		TDMA_GRANULE_SIZE
/* A pool's size is dependable if it starts this many consecutive sizes that run the trace. */
#define DEPENDABLE_RUN	16
/* Below this peak, the rounding to granules outweighs the ratio. */
#define SMALL_TRACE	(100 * MIB)

struct findings {
	double *ratios, *hooked_ratios;
	size_t large_traces;
	size_t small_traces;
	double worst_excess;
	double worst_bookkeeping;
};

struct watched_player {
	struct player player;
	uint64_t bookkeeping;
};

static bool play_in_pool(struct player *player, uint64_t pool)
{
	uint64_t registrations = 0;
	struct tdma_hooks hooks = counting_hooks(&registrations);
	struct tdma_options adapter = { .flags = TDMA_OPEN_SLACK, .hooks = &hooks };
	bool fits;

	player->buffers = xcalloc(player->trace->buffer_count, sizeof(void *));
	player->allocator = player->as_adapter ? open_model_pool_with(pool, adapter) :
						 open_model_pool(pool);
	fits = play(player);
	tdma_close(player->allocator);
	free(player->buffers);
	return fits;
}

static bool tdma_runs(const struct trace *trace, uint64_t pool)
{
	return play_in_pool(&(struct player){ .trace = trace }, pool);
}

static bool tdma_runs_hooked(const struct trace *trace, uint64_t pool)
{
	return play_in_pool(&(struct player){ .trace = trace, .as_adapter = true }, pool);
}

static void note_bookkeeping(struct player *player)
{
	struct watched_player *watched = (struct watched_player *)player;
	uint64_t bytes = allocator_stats(player->allocator).bookkeeping_bytes;

	watched->bookkeeping = MAX(watched->bookkeeping, bytes);
}

static uint64_t peak_bookkeeping(const struct trace *trace, uint64_t pool)
{
	struct watched_player watched = {
		.player = { .trace = trace, .observe = note_bookkeeping },
	};

	if (!play_in_pool(&watched.player, pool))
		errx(1, "a pool that ran the trace once did not do so again");
	return watched.bookkeeping;
}

/*
 * Step by one granule at first. Far above the peak the steps grow, which can make a poor result
 * look worse, but never better.
 */
static uint64_t next_pool(const struct trace *trace, uint64_t pool)
{
	return pool + (pool < trace->peak_bytes / 5 * 6 ? GRANULE : roundup(pool / 200, GRANULE));
}

/*
 * Return: the lowest size, from @pool up, that starts @in_a_row consecutive sizes that run @trace.
 */
static uint64_t find_pool(bool (*runs)(const struct trace *trace, uint64_t pool),
			  const struct trace *trace, uint64_t pool, unsigned int in_a_row)
{
	uint64_t limit = 64 * pool + GIB, first = pool;

	for (unsigned int run = 0; run < in_a_row; pool = next_pool(trace, pool)) {
		if (pool > limit)
			errx(1, "no pool up to %.0f MiB runs the trace", in_mib(limit));
		run = runs(trace, pool) ? run + 1 : 0;
		if (run == 1)
			first = pool;
	}
	return first;
}

static void add_trace(struct table *table, struct findings *findings, const char *path)
{
	uint64_t least, pool;
	double peak, bookkeeping, hooked;
	struct trace trace;

	trace_load(&trace, path);
	peak = (double)MAX(trace.peak_bytes, 1);
	least = roundup((uint64_t)peak, GRANULE);
	pool = find_pool(tdma_runs, &trace, least, 1);
	hooked = (double)find_pool(tdma_runs_hooked, &trace, least, 1) / peak;
	bookkeeping = 100.0 * (double)peak_bookkeeping(&trace, pool) / (double)pool;

	table_cell(table, "%s", basename(path));
	table_cell(table, "%.1f", in_mib(trace.peak_bytes));
	table_cell(table, "%.0f", in_mib(pool));
	table_cell(table, "%.3f", (double)pool / peak);
	table_cell(table, "%.3f",
		   (double)find_pool(tdma_runs, &trace, pool, DEPENDABLE_RUN) / peak);
	table_cell(table, "%.3f", hooked);
	table_cell(table, "%.3f",
		   (double)find_pool(best_fit_runs, &trace, least, 1) / peak);
	table_cell(table, "%.3f",
		   (double)find_pool(textbook_buddy_runs, &trace, least, 1) / peak);
	table_cell(table, "%.3f%%", bookkeeping);

	findings->worst_bookkeeping = fmax(findings->worst_bookkeeping, bookkeeping);
	if (trace.peak_bytes < SMALL_TRACE) {
		findings->small_traces++;
		findings->worst_excess = fmax(findings->worst_excess,
					      ((double)pool - peak) / GRANULE);
	} else {
		findings->hooked_ratios[findings->large_traces] = hooked;
		findings->ratios[findings->large_traces++] = (double)pool / peak;
	}
	trace_release(&trace);
}

static void judge(struct findings *findings)
{
	size_t count = findings->large_traces;

	if (count) {
		double median = summarize(findings->ratios, count).median;
		double worst = findings->ratios[count - 1];

		target("Smallest pool ÷ peak live bytes", "median 1.015, worst 1.13",
		       median <= 1.015 && worst <= 1.13, "median %.3f, worst %.3f", median, worst);
		median = summarize(findings->hooked_ratios, count).median;
		worst = findings->hooked_ratios[count - 1];
		target("The same with hooks, page alignment and slack", "median 1.05, worst 1.20",
		       median <= 1.05 && worst <= 1.20, "median %.3f, worst %.3f", median, worst);
	}
	if (findings->small_traces)
		target("Smallest pool, peak under 100 MiB", "within 3 granules of the peak",
		       findings->worst_excess <= 3, "within %.1f", findings->worst_excess);
	target("Bookkeeping", "under 1% of the pool", findings->worst_bookkeeping < 1,
	       "at worst %.2f%%", findings->worst_bookkeeping);
	print_targets();
}

int main(int argc, char **argv)
{
	struct findings findings = {};
	struct table table = {};

	if (argc < 2 || argv[1][0] == '-')
		errx(2, "usage: tightness TRACE...");
	findings.ratios = xcalloc(argc, sizeof(*findings.ratios));
	findings.hooked_ratios = xcalloc(argc, sizeof(*findings.hooked_ratios));
	table_cells(&table, "Trace|Peak live, MiB|Pool, MiB|tdma|tdma, dependably");
	table_cells(&table, "tdma, with hooks|Best fit|Textbook buddy|Bookkeeping");
	table_end_heading(&table);
	for (int i = 1; i < argc; i++)
		add_trace(&table, &findings, argv[i]);
	table_print(&table, "Smallest pool that runs a trace ÷ its peak live bytes");
	judge(&findings);
	free(findings.ratios);
	free(findings.hooked_ratios);
	return 0;
}
