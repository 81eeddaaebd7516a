// SPDX-License-Identifier: GPL-2.0-only
#include <sched.h>
#include <time.h>

#include "measure.h"
#include "util.h"

double clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

double now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static const cpu_set_t *original_affinity(void)
{
	static cpu_set_t cpus;

	if (!CPU_COUNT(&cpus) && sched_getaffinity(0, sizeof(cpus), &cpus))
		err(1, "sched_getaffinity");
	return &cpus;
}

unsigned int allowed_cpus(void)
{
	return CPU_COUNT(original_affinity());
}

void pin_thread(unsigned int nth)
{
	unsigned int to_skip = nth;
	cpu_set_t one;

	CPU_ZERO(&one);
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && !CPU_COUNT(&one); cpu--)
		if (CPU_ISSET(cpu, original_affinity()) && !to_skip--)
			CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(1, "cannot pin thread %u to a CPU of its own", nth);
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double quantile(const double *sorted, size_t count, double share)
{
	double at = share * (double)(count - 1);
	double below = sorted[(size_t)floor(at)], above = sorted[(size_t)ceil(at)];

	return below + (above - below) * (at - floor(at));
}

struct summary summarize(double *samples, size_t count)
{
	double median, range;

	qsort(samples, count, sizeof(*samples), compare_doubles);
	median = quantile(samples, count, 0.5);
	range = quantile(samples, count, 0.75) - quantile(samples, count, 0.25);
	return (struct summary){ median, range / 2 / median };
}

void interleave(double (*sample)(void *context, size_t contender), void *context,
		size_t count, size_t rounds, struct summary *results)
{
	double *samples = xcalloc(count * rounds, sizeof(*samples));

	for (size_t round = 0; round < rounds; round++) {
		for (size_t turn = 0; turn < count; turn++) {
			size_t contender = (round + turn) % count;

			samples[contender * rounds + round] = sample(context, contender);
		}
	}
	for (size_t i = 0; i < count; i++)
		results[i] = summarize(samples + i * rounds, rounds);
	free(samples);
}

size_t fastest_peer(const struct summary *results, size_t count)
{
	size_t fastest = 1;

	for (size_t i = 2; i < count; i++)
		if (results[i].median < results[fastest].median)
			fastest = i;
	return fastest;
}
