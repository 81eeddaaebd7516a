// SPDX-License-Identifier: MIT
/* Turning the reporter and the recorder on and off. */
#include <errno.h>

#include "core/record.h"

int tdma_set_reporter(struct tdma_allocator *a,
		      void (*report)(void *context, const struct tdma_event *event), void *context)
{
	if (!a)
		return -EINVAL;
	tdma_lock(&a->report_lock);
	tdma_allocator_lock(a);
	a->report = report;
	a->report_context = context;
	a->state.has_reporter = report;
	tdma_update_fast_paths(a);
	tdma_allocator_unlock(a);
	tdma_unlock(&a->report_lock);
	return 0;
}

int tdma_record(struct tdma_allocator *a, const char *path)
{
	int err;

	if (!a)
		return -EINVAL;
	tdma_allocator_lock(a);
	err = path ? tdma_record_start(a, path) : tdma_record_finish(a);
	tdma_allocator_unlock(a);
	return err;
}
