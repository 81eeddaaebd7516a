// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: zeroing TODAY.ko [RELEASE.ko]
 *
 * How long the module takes to zero a whole pool that was just freed, with nothing else to run.
 */
#include <unistd.h>

#include "admin.h"
#include "methods.h"
#include "table.h"

#define PARAMETERS	"size=1G"
#define POOL		GIB
#define LOADS		3
#define FREES		3

static double time_zeroing(void *modules, size_t which)
{
	double samples[FREES];
	int client;

	replace_module(((char **)modules)[which], PARAMETERS);
	client = open_pool(0);
	for (size_t i = 0; i < FREES; i++) {
		double start;

		must_grant(client, POOL);
		start = now_ns();
		must_free(client, 0, POOL);
		wait_for_clean_pool();
		samples[i] = (now_ns() - start) / 1e6;
	}
	close(client);
	return summarize(samples, FREES).median;
}

int main(int argc, char **argv)
{
	const char *work = "Zero a dirty pool on two processors";
	const char *goal = "1.6 times faster than 0.1.0";
	struct summary results[2];
	struct table table = {};
	double lead;

	if (argc < 2)
		errx(2, "usage: zeroing TODAY.ko [RELEASE.ko]");
	if (argc < 3 || allowed_cpus() != 2) {
		target_skipped(work, goal, "this needs 0.1.0 from git, and two processors");
		print_targets();
		return 0;
	}
	interleave(time_zeroing, argv + 1, 2, LOADS, results);
	table_cells(&table, "1 GiB|tdma|0.1.0");
	table_end_race_heading(&table);
	lead = 1 / table_race(&table, "Free, and wait until all is zeroed", results, 2);
	table_print(&table, "Zero a dirty pool: ms");
	target(work, goal, lead >= 1.6, "%.2f times", lead);
	print_targets();
	return 0;
}
