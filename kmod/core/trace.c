// SPDX-License-Identifier: GPL-2.0-only
/* Defines the tracepoints. Other headers come first, so that their tracepoints are not defined. */
#include "core/holder.h"
#include "core/request.h"

#define CREATE_TRACE_POINTS
#include "core/trace.h"
