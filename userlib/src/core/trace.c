// SPDX-License-Identifier: MIT
/* The reporter and the leak report. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "core/record.h"
#include "core/report.h"

bool tdma_witness(struct tdma_buffer *buffer, bool freed, struct tdma_event *event)
{
	const struct tdma_state *state = &buffer->arena->allocator->state;

	if (state->recorder)
		tdma_record_event(state->recorder, buffer, freed);
	if (!state->has_reporter)
		return false;
	*event = (struct tdma_event){
		.ptr = (void *)buffer->start,
		.requested_size = buffer->requested,
		.allocated_size = tdma_buffer_allocated(buffer),
		.id = tdma_buffer_identify(buffer),
		.freed = freed,
	};
	return true;
}

void tdma_report(struct tdma_allocator *a, const struct tdma_event *event)
{
	tdma_lock(&a->report_lock);
	if (a->report)
		a->report(a->report_context, event);
	tdma_unlock(&a->report_lock);
}

int tdma_set_reporter(struct tdma_allocator *a,
		      void (*report)(void *context, const struct tdma_event *event), void *context)
{
	if (!a)
		return -EINVAL;
	tdma_lock(&a->report_lock);
	tdma_lock(&a->lock);
	a->report = report;
	a->report_context = context;
	a->state.has_reporter = report;
	tdma_update_watched(a);
	tdma_unlock(&a->lock);
	tdma_unlock(&a->report_lock);
	return 0;
}

struct leaks {
	FILE *text;
	char *name;
	size_t count, bytes;
};

static void list_leak(struct tdma_buffer *buffer, void *context)
{
	struct leaks *leaks = context;

	if (!tdma_buffer_is_live(buffer))
		return;
	fprintf(leaks->text, "%s: %zu bytes are live at %p\n", leaks->name, buffer->requested,
		(void *)buffer->start);
	leaks->count++;
	leaks->bytes += buffer->requested;
}

static void list_leaks(struct tdma_allocator *a, struct leaks *leaks)
{
	tdma_copy_as_one_line(leaks->name, tdma_name(a));
	tdma_lock(&a->lock);
	tdma_buffers_visit(a, list_leak, leaks);
	tdma_unlock(&a->lock);
	if (leaks->count)
		fprintf(leaks->text, "%s: %zu bytes in all, in %zu buffer%s\n", leaks->name,
			leaks->bytes, leaks->count, leaks->count == 1 ? "" : "s");
}

/* The text is made first, as @fd may block until another thread has allocated. */
int tdma_report_leaks(struct tdma_allocator *a, int fd)
{
	struct leaks leaks = {};
	char *text = NULL;
	size_t length = 0;
	bool failed;
	int err;

	if (!a)
		return -EINVAL;
	leaks.text = open_memstream(&text, &length);
	if (!leaks.text)
		return -ENOMEM;
	leaks.name = strdup(tdma_name(a));
	if (leaks.name)
		list_leaks(a, &leaks);
	failed = !leaks.name || ferror(leaks.text);
	err = fclose(leaks.text) || failed ? -ENOMEM : tdma_write_all(fd, text, length);
	free(leaks.name);
	free(text);
	return err;
}
