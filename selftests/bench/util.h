/* SPDX-License-Identifier: GPL-2.0-only */
/* Small things that every benchmark needs. */
#ifndef BENCH_UTIL_H
#define BENCH_UTIL_H

#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include <tdma/size.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

static inline void *xcalloc(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory)
		err(1, "cannot allocate %zu items of %zu bytes", count, size);
	return memory;
}

static inline void *xreallocarray(void *old, size_t count, size_t size)
{
	void *memory = reallocarray(old, count, size);

	if (!memory)
		err(1, "cannot grow to %zu items of %zu bytes", count, size);
	return memory;
}

static inline pthread_t start_thread(void *(*function)(void *argument), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		errx(1, "cannot start a thread");
	return thread;
}

static inline size_t size_argument(const char *text)
{
	__u64 size;

	if (tdma_parse_size(text, &size) || !size)
		errx(2, "'%s' is not a size above 0; " TDMA_SIZE_HINT, text);
	return size;
}

static inline double in_mib(uint64_t bytes)
{
	return (double)bytes / MIB;
}

/* The same for a seed on every machine, as POSIX fixes erand48(). */
struct rng {
	unsigned short state[3];
};

static inline struct rng rng_seed(unsigned short seed)
{
	return (struct rng){ { 0x330e, seed, (unsigned short)(seed * 40503U) } };
}

static inline size_t rng_below(struct rng *rng, size_t limit)
{
	return (size_t)(erand48(rng->state) * (double)limit);
}

/* Every doubling between @low and @high is as likely as any other. */
static inline size_t rng_log_uniform(struct rng *rng, size_t low, size_t high)
{
	return (size_t)((double)low * pow((double)high / (double)low, erand48(rng->state)));
}

#endif /* BENCH_UTIL_H */
