// SPDX-License-Identifier: GPL-2.0-only
/* The reader of allocation traces: what it accepts must be fit to replay. */
#include "../bench/trace.h"
#include "fuzz.h"

static void replay(const struct trace *trace)
{
	bool *live = calloc(trace->buffer_count + 1, sizeof(*live));
	uint64_t bytes = 0, peak = 0;

	for (size_t i = 0; i < trace->event_count; i++) {
		const struct trace_event *event = &trace->events[i];

		assert(event->buffer < trace->buffer_count && live[event->buffer] == event->frees);
		assert(!i || event[-1].time <= event->time);
		live[event->buffer] = !event->frees;
		bytes += event->frees ? -event->size : event->size;
		peak = bytes > peak ? bytes : peak;
	}
	assert(!bytes && peak == trace->peak_bytes && peak <= TRACE_MAX_BYTES);
	free(live);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct trace_error error = {};
	struct trace trace;

	if (trace_parse(&trace, (const char *)data, size, &error)) {
		replay(&trace);
		trace_release(&trace);
	} else {
		assert(*error.cause && is_one_line(error.cause));
	}
	return 0;
}
