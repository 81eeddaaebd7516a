// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: preload_worker words|small|spill|refusals
 *
 * A program for preload.py that uses only malloc(). For each line of input it does one step, and
 * prints its milliseconds of processor time.
 */
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "measure.h"
#include "util.h"

/* Builds and destroys a search tree of random words. */
static void words(void)
{
	struct rng rng = rng_seed(1);

	for (int trees = 0; trees < 100; trees++) {
		void *root = NULL;

		for (int i = 0; i < 2000; i++) {
			size_t length = 3 + rng_below(&rng, 10);
			char *word = xcalloc(length + 1, 1), **found;

			for (size_t at = 0; at < length; at++)
				word[at] = (char)('a' + rng_below(&rng, 26));
			found = tsearch(word, &root, (comparison_fn_t)strcmp);
			if (!found || *found != word)
				free(word);
		}
		tdestroy(root, free);
	}
}

/* The worst case for the fast paths: there is nothing else to do. */
static void small(void)
{
	for (size_t i = 0; i < 5000000; i++) {
		void *volatile ptr = malloc(16 + i % 256);

		free(ptr);
	}
}

/* With a pool of 8 MiB, this leaves room for 1 MiB but not for 4. */
static void fill_pool(void)
{
	static void *volatile held;

	if (!held)
		held = malloc(5 * MIB);
}

static void spill(void)
{
	fill_pool();
	for (int i = 0; i < 100000; i++) {
		void *volatile ptr = malloc(4 * MIB);

		free(ptr);
	}
}

/* The worst case for the pause after a refusal: it has to count the frees in the pool. */
static void refusals(void)
{
	fill_pool();
	for (int i = 0; i < 100000; i++) {
		void *volatile fits = malloc(MIB), *volatile spills = malloc(4 * MIB);

		free(spills);
		free(fits);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*step)(void);
	} works[] = { { "words", words }, { "small", small }, { "spill", spill },
		      { "refusals", refusals } };
	size_t chosen = 0;

	while (argc != 2 || strcmp(argv[1], works[chosen].name) != 0)
		if (++chosen == ARRAY_SIZE(works))
			errx(2, "name one of words, small, spill and refusals");
	while (getchar() == '\n') {
		double start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

		works[chosen].step();
		printf("%f\n", (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start) / 1e6);
		fflush(stdout);
	}
	return 0;
}
