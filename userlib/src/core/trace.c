// SPDX-License-Identifier: MIT
#include "base/cancel.h"
#include "core/record.h"
#include "core/trace.h"

bool tdma_trace_event(struct tdma_buffer *buffer, bool freed, struct tdma_event *event)
{
	const struct tdma_state *state = &buffer->allocator->state;

	tdma_assert_locked(buffer->allocator);
	if (state->recorder)
		tdma_record_event(state->recorder, buffer, freed);
	if (!state->has_reporter)
		return false;
	*event = (struct tdma_event){
		.ptr = (void *)buffer->start,
		.requested_size = buffer->requested,
		.allocated_size = tdma_buffer_allocated(buffer),
		.id = tdma_buffer_assign_id(buffer),
		.freed = freed,
	};
	return true;
}

void tdma_report_event(struct tdma_allocator *a, const struct tdma_event *event)
{
	TDMA_DEFER_CANCEL;

	tdma_lock(&a->report_lock);
	if (a->report)
		a->report(a->report_context, event);
	tdma_unlock(&a->report_lock);
}
