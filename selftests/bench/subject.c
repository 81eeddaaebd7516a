// SPDX-License-Identifier: GPL-2.0-only
#include <dlfcn.h>
#include <string.h>

#include "player.h"
#include "subject.h"

/* Unused slots after a lane's own, so that two lanes' never share a cache line. */
#define PADDING 32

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
