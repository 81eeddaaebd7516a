// SPDX-License-Identifier: GPL-2.0-only
/*
 * Replay traces through the allocator that the environment chooses. Print the
 * time that each took, the memory that it took from the pool, and the system
 * calls that it made once warm. With hooks, count the registrations once warm.
 *
 * Usage: replay [--verify] TRACE...
 */
#include <string.h>

#include "player.h"
#include "syscalls.h"
#include "table.h"
#include "util.h"

#define WARM_UP_PASSES	2
#define WATCHED_PASSES	3
#define HOOKED_WARM_UP	3
#define TIMED_PASSES	15
/* A trace is skipped unless 1/HEADROOM of the pool is still free at its peak. */
#define HEADROOM	20

struct replay {
	struct player player;
	const char *path;
	double first_pass_ns;
};

static double timed_pass(struct replay *replay)
{
	double start = now_ns();

	if (!play(&replay->player))
		errx(1, "%s: %s", replay->path, tdma_last_error());
	return now_ns() - start;
}

static void warm_up(void *context)
{
	struct replay *replay = context;

	replay->first_pass_ns = timed_pass(replay);
	for (int pass = 1; pass < WARM_UP_PASSES; pass++)
		timed_pass(replay);
}

/* Reads no clock, since on some machines that is a system call. */
static void watched_passes(void *context)
{
	struct replay *replay = context;

	for (int pass = 0; pass < WATCHED_PASSES; pass++)
		if (!play(&replay->player))
			errx(1, "%s: %s", replay->path, tdma_last_error());
}

static double time_a_pair(void *context, size_t contender)
{
	struct replay *replay = context;

	return timed_pass(replay) / ((double)replay->player.trace->event_count / 2);
}

static uint64_t pool_size(void)
{
	struct tdma_allocator *allocator = open_allocator((struct tdma_options){});
	uint64_t size = allocator_stats(allocator).bytes_total;

	tdma_close(allocator);
	return size;
}

/* Return: the registrations after the warm-up, on the host backend, or -1 if it is too small. */
static long warm_registrations(const struct trace *trace, uint64_t pool)
{
	struct player player = { .trace = trace, .as_adapter = true };
	uint64_t count = 0;
	struct tdma_hooks hooks = counting_hooks(&count);
	bool fits = true;

	player.buffers = xcalloc(trace->buffer_count, sizeof(void *));
	player.allocator = open_allocator((struct tdma_options){
		.flags = TDMA_OPEN_SLACK, .backend = TDMA_BACKEND_HOST, .host_size = pool,
		.hooks = &hooks });
	for (int pass = 0; fits && pass < HOOKED_WARM_UP + WATCHED_PASSES; pass++) {
		if (pass == HOOKED_WARM_UP)
			count = 0;
		fits = play(&player);
	}
	tdma_close(player.allocator);
	free(player.buffers);
	return fits ? (long)count : -1;
}

/* In a roomy pool, and in one of 1.3 times the peak. Return: how many of the two fell short. */
static int add_registrations(struct table *table, const struct trace *trace)
{
	uint64_t pools[] = { 4 * trace->peak_bytes + GIB, trace->peak_bytes / 10 * 13 + 8 * MIB };
	int missed = 0;

	for (size_t i = 0; i < sizeof(pools) / sizeof(*pools); i++) {
		long count = warm_registrations(trace, pools[i] / (2 * MIB) * (2 * MIB));

		table_cell(table, count < 0 ? "does not fit" : "%ld", count);
		missed += !!count;
	}
	return missed;
}

/* Return: as count_syscalls(). */
static long add_trace(struct table *table, const struct trace *trace, const char *path, bool verify)
{
	struct replay replay = { .player = { .trace = trace, .verify = verify }, .path = path };
	struct summary warm;
	uint64_t reserved;
	long calls;

	replay.player.buffers = xcalloc(trace->buffer_count, sizeof(void *));
	replay.player.allocator = open_allocator((struct tdma_options){});
	calls = count_syscalls(warm_up, watched_passes, &replay);
	reserved = allocator_stats(replay.player.allocator).bytes_reserved;
	interleave(time_a_pair, &replay, 1, TIMED_PASSES, &warm);

	table_cell(table, "%s", basename(path));
	table_cell(table, "%zu", trace->buffer_count);
	table_cell(table, "%.1f", in_mib(trace->peak_bytes));
	table_cell(table, "%.0f", in_mib(reserved));
	table_cell(table, "%.2f", replay.first_pass_ns / 1e6);
	table_summary(table, warm);
	table_cell(table, calls < 0 ? "unknown" : "%ld", calls);

	tdma_close(replay.player.allocator);
	free(replay.player.buffers);
	return calls;
}

int main(int argc, char **argv)
{
	bool verify = argc > 1 && !strcmp(argv[1], "--verify");
	const char *work = verify ? "Warm replay, buffers written" : "Warm replay of a trace";
	int first = 1 + verify, played = 0, missed = 0;
	bool refused = false;
	struct table table = {};
	long total = 0;
	uint64_t pool;

	if (first == argc || argv[first][0] == '-')
		errx(2, "usage: replay [--verify] TRACE...");
	pool = pool_size();
	pin_thread(0);
	table_cells(&table, "Trace|Buffers|Peak live, MiB|Pool taken, MiB|First pass, ms");
	table_cells(&table, "Warm, ns a pair|Warm system calls");
	table_cells(&table, "Warm registrations|The same, in 1.3 times the peak");
	table_end_heading(&table);
	for (int i = first; i < argc; i++) {
		struct trace trace;

		trace_load(&trace, argv[i]);
		if (trace.peak_bytes > pool - pool / HEADROOM) {
			warnx("left out %s: it peaks at %.0f MiB, and the pool has %.0f", argv[i],
			      in_mib(trace.peak_bytes), in_mib(pool));
		} else {
			long calls = add_trace(&table, &trace, argv[i], verify);

			missed += add_registrations(&table, &trace);
			refused |= calls < 0;
			total += calls;
			played++;
		}
		trace_release(&trace);
	}
	if (!played)
		errx(1, "no trace fits in the pool");
	table_print(&table, work);

	if (refused)
		target_skipped(work, "no system call", "the kernel refused a seccomp listener");
	else
		target(work, "no system call", !total, "%ld in %d passes", total,
		       WATCHED_PASSES * played);
	if (!verify)
		target("Warm replay with hooks", "no registration after the third pass", !missed,
		       "met in %d of %d replays", 2 * played - missed, 2 * played);
	print_targets();
	return 0;
}
