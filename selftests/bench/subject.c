// SPDX-License-Identifier: GPL-2.0-only
#include <dlfcn.h>
#include <string.h>

#include "player.h"
#include "subject.h"

/* Unused slots after a lane's own, so that two lanes' never share a cache line. */
#define PADDING 32

#define SPIKE_BUFFERS	16384
#define SPIKE_BYTES	(8 * GIB)

struct tdma_allocator *subject;

/* Check where malloc comes from: the loader only warns if it cannot preload a library. */
void choose_subject(const char *name)
{
	Dl_info found;

	if (!strcmp(name, "tdma"))
		subject = open_host_allocator(64 * GIB);
	else if (!dladdr(dlsym(RTLD_DEFAULT, "posix_memalign"), &found) ||
		 !strstr(found.dli_fname, name))
		errx(1, "posix_memalign() does not come from %s; is it installed?", name);
}

struct step *plan_steps(unsigned short seed, size_t slots, size_t smallest, size_t largest)
{
	struct step *steps = xcalloc(STEPS, sizeof(*steps));
	struct rng rng = rng_seed(seed);

	for (size_t i = 0; i < STEPS; i++) {
		steps[i].slot = rng_below(&rng, slots);
		steps[i].size = rng_log_uniform(&rng, smallest, largest);
	}
	return steps;
}

void lane_init(struct lane *lane, const struct step *steps, size_t slots, size_t nth, size_t count)
{
	lane->live = xcalloc(slots + PADDING, sizeof(*lane->live));
	lane->steps = steps;
	lane->next = nth * STEPS / count;
}

void spike(size_t smallest, size_t largest)
{
	enum api api = subject ? API_TDMA : API_MEMALIGN;
	static void *buffers[SPIKE_BUFFERS];
	struct rng rng = rng_seed(2);
	size_t count = 0;

	for (size_t bytes = 0; count < SPIKE_BUFFERS && bytes < SPIKE_BYTES; count++) {
		size_t size = rng_log_uniform(&rng, smallest, largest);

		buffers[count] = get(api, size);
		bytes += size;
	}
	for (size_t left = count; left > count / 100; left--) {
		size_t chosen = rng_below(&rng, left);

		put(api, buffers[chosen]);
		buffers[chosen] = buffers[left - 1];
	}
}
