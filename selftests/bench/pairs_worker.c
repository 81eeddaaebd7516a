// SPDX-License-Identifier: GPL-2.0-only
/*
 * One allocator's side of the "pairs" benchmark. For each byte on stdin it runs
 * one round, and prints the nanoseconds that a pair took and whether the
 * scheduler disturbed it. To profile an allocator:
 *
 *   head -c 5000 /dev/zero | perf record pairs_worker tdma one 64 32K >/dev/null
 *   head -c 100 /dev/zero | perf record pairs_worker tdma spike-64 256 256 >/dev/null
 *
 * For a peer, name its library instead of tdma, and in LD_PRELOAD.
 */
#include <stdio.h>
#include <string.h>

#include "subject.h"
#include "workload.h"

#define USAGE "usage: pairs_worker tdma|LIBRARY " \
	      "one|two|remote|threads-N|spike-N|batches-N|larson-N SMALLEST LARGEST"

static const struct workload {
	const char *name;
	unsigned int threads;	/* or 0, if their number follows the name */
	void (*start)(const struct plan *plan);
	struct round (*round)(void);
} workloads[] = {
	{ "one", 1, start_replacing, pinned_round },
	{ "two", 2, start_replacing, pinned_round },
	{ "remote", 2, start_remote, pinned_round },
	{ "threads", 0, start_crowd, crowd_round },
	{ "spike", 0, start_after_spike, crowd_round },
	{ "batches", 0, start_batches, crowd_round },
	{ "larson", 0, start_larson, larson_round },
};

static const struct workload *find_workload(char *name, unsigned int *threads)
{
	char *count = name;

	strsep(&count, "-");
	for (const struct workload *w = workloads; w < workloads + ARRAY_SIZE(workloads); w++) {
		if (!strcmp(name, w->name) && !count != !w->threads) {
			*threads = count ? size_argument(count) : w->threads;
			return w;
		}
	}
	errx(2, USAGE);
}

int main(int argc, char **argv)
{
	const struct workload *workload;
	struct plan plan;

	if (argc != 5)
		errx(2, USAGE);
	workload = find_workload(argv[2], &plan.threads);
	plan.smallest = size_argument(argv[3]);
	plan.largest = size_argument(argv[4]);
	if (plan.smallest > UINT32_MAX || plan.largest > UINT32_MAX)
		errx(2, "sizes must be under 4G");

	choose_subject(argv[1]);
	workload->start(&plan);
	while (getchar() != EOF) {
		struct round round = workload->round();

		printf("%f %d\n", round.pair_ns, round.disturbed);
		fflush(stdout);
	}
	return 0;
}
