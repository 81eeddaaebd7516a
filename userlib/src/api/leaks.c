// SPDX-License-Identifier: MIT
/* The report of live buffers. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/error.h"
#include "core/buffer.h"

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
	tdma_allocator_lock(a);
	tdma_buffers_visit(a, list_leak, leaks);
	tdma_allocator_unlock(a);
	if (leaks->count)
		fprintf(leaks->text, "%s: %zu bytes in all, in %zu buffer%s\n", leaks->name,
			leaks->bytes, leaks->count, leaks->count == 1 ? "" : "s");
}

/* It writes after unlocking, since the reader of @fd may need to allocate. */
int tdma_report_leaks(struct tdma_allocator *a, int fd)
{
	TDMA_DEFER_CANCEL;
	struct leaks leaks = {};
	char *text = NULL;
	size_t length = 0;
	bool failed;
	int err;

	if (!a)
		return tdma_fail_null("the allocator");
	leaks.text = open_memstream(&text, &length);
	if (!leaks.text)
		return tdma_fail_bookkeeping();
	leaks.name = strdup(tdma_name(a));
	if (leaks.name)
		list_leaks(a, &leaks);
	failed = !leaks.name || ferror(leaks.text);
	err = fclose(leaks.text) || failed ? -ENOMEM : tdma_write_all(fd, text, length);
	free(leaks.name);
	free(text);
	return err ? tdma_fail(-err, "cannot report the live buffers: %s", strerror(-err)) : 0;
}
