// SPDX-License-Identifier: GPL-2.0-only
/* The tracepoints' code. These headers come first, so that no other's tracepoints are made here. */
#include "core/client.h"
#include "core/pool.h"

#define CREATE_TRACE_POINTS
#include "core/trace.h"
