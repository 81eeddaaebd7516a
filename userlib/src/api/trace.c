// SPDX-License-Identifier: MIT
/* Turning the reporter and the recorder on and off. */
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "core/record.h"

int tdma_set_reporter(struct tdma_allocator *a,
		      void (*report)(void *context, const struct tdma_event *event), void *context)
{
	if (!a)
		return tdma_fail_null("the allocator");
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
		return tdma_fail_null("the allocator");
	tdma_allocator_lock(a);
	err = path ? tdma_record_start(a, path) : tdma_record_finish(a);
	tdma_allocator_unlock(a);
	if (!err)
		return 0;
	if (!path)
		return tdma_fail(-err, "the trace is incomplete: %s", strerror(-err));
	if (err == -EBUSY)
		return tdma_fail(EBUSY, "the allocator is recording already, or another is, to %s",
				 path);
	return tdma_fail(-err, "cannot record to %s: %s", path, strerror(-err));
}
