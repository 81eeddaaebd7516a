// SPDX-License-Identifier: MIT
#include <libgen.h>
#include <stdio.h>

#include "error.h"
#include "escape.h"
#include "library.h"
#include "util.h"

/* An installation has a link in lib/tdma, wherever its libraries are. */
void find_preload_library(char path[PATH_MAX])
{
	static const char * const places[] = { "lib/tdma", "lib" };
	char self[PATH_MAX], candidate[2 * PATH_MAX];
	const char *prefix;

	if (!realpath("/proc/self/exe", self))
		fail("cannot find " PRELOAD_LIBRARY " without /proc/self/exe: %m");
	prefix = dirname(dirname(self));
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		snprintf(candidate, sizeof(candidate), "%s/%s/" PRELOAD_LIBRARY, prefix, places[i]);
		if (realpath(candidate, path))
			return;
	}
	fail("there is no " PRELOAD_LIBRARY " in %s/lib; install libtdma0, or run 'make lib'",
	     printable(prefix).text);
}
