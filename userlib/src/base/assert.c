// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "base/assert.h"

void tdma_assertion_failed(const char *condition, const char *file, int line)
{
	fprintf(stderr, "libtdma: %s:%d: assertion failed: %s\n", file, line, condition);
	abort();
}
