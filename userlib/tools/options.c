// SPDX-License-Identifier: MIT
/* The options, with their defaults. */
#include "options.h"

struct options options = { .interval_ms = 1000, .pool = ALL_POOLS };
