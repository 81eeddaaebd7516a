// SPDX-License-Identifier: GPL-2.0-only
/* Replace live buffers at random, and have callgrind count the last PAIRS of them. */
#include <string.h>
#include <valgrind/callgrind.h>

#include <tdma/ioctl.h>

#include "model_pool.h"
#include "util.h"

struct step {
	size_t slot, size;
};

/* The library fills in @pointer, and the buddy the rest. */
struct slot {
	void *pointer;
	u32 first, count;
};

static struct tdma_allocator *allocator;
static struct tdma_buddy buddy;

static void replace_in_library(struct slot *slot, size_t size)
{
	tdma_free(slot->pointer);
	slot->pointer = tdma_alloc(allocator, size, 0);
	if (!slot->pointer)
		errx(1, "%s", tdma_last_error());
}

static void replace_in_buddy(struct slot *slot, size_t size)
{
	if (slot->count)
		tdma_buddy_give(&buddy, slot->first, slot->count);
	slot->count = (size + TDMA_GRANULE_SIZE - 1) / TDMA_GRANULE_SIZE;
	if (!tdma_buddy_find(&buddy, slot->count, 1, &slot->first))
		errx(1, "the buddy has no room for %u granules", slot->count);
	tdma_buddy_take(&buddy, slot->first, slot->count);
}

static void run(void (*replace)(struct slot *slot, size_t size), size_t smallest, size_t largest,
		size_t live, size_t pairs)
{
	struct slot *slots = xcalloc(live, sizeof(*slots));
	size_t warm_up = 10 * live + pairs;
	struct step *steps = xcalloc(warm_up + pairs, sizeof(*steps));
	struct rng rng = rng_seed(1);
	size_t i;

	for (i = 0; i < warm_up + pairs; i++) {
		steps[i].slot = i < live ? i : rng_below(&rng, live);
		steps[i].size = rng_log_uniform(&rng, smallest, largest);
	}
	for (i = 0; i < warm_up; i++)
		replace(&slots[steps[i].slot], steps[i].size);
	CALLGRIND_TOGGLE_COLLECT;
	for (; i < warm_up + pairs; i++)
		replace(&slots[steps[i].slot], steps[i].size);
	CALLGRIND_TOGGLE_COLLECT;
	free(steps);
	free(slots);
}

int main(int argc, char **argv)
{
	bool library = argc > 1 && !strcmp(argv[1], "library");

	if (argc != 7 || (!library && strcmp(argv[1], "buddy") != 0))
		errx(2, "usage: scaling_worker library|buddy SMALLEST LARGEST LIVE POOL PAIRS");
	if (library)
		allocator = open_model_pool(size_argument(argv[5]));
	else
		model_buddy_init(&buddy, size_argument(argv[5]));
	run(library ? replace_in_library : replace_in_buddy, size_argument(argv[2]),
	    size_argument(argv[3]), size_argument(argv[4]), size_argument(argv[6]));
	return 0;
}
