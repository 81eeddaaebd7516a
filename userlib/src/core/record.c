// SPDX-License-Identifier: MIT
/* The clock ticks at each allocation and free. A buffer's row is written when it is freed. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"
#include "core/record.h"

#define HEADING		"id,lower,upper,size\n"
#define LONGEST_ROW	(4 * sizeof("18446744073709551615,"))
/* A thread that is stuck with the lock must not keep the process from exiting. */
#define EXIT_WAIT_MS	1000

/* Not a FILE, which a forked child would flush too. */
struct tdma_recorder {
	uint64_t clock;
	uint64_t rows;
	int fd;
	int err;
	size_t length;
	char text[16 << 10];
};

static void flush(struct tdma_recorder *recorder)
{
	TDMA_DEFER_CANCEL;

	if (!recorder->err)
		recorder->err = tdma_write_all(recorder->fd, recorder->text, recorder->length);
	recorder->length = 0;
}

static void write_row(struct tdma_buffer *buffer, void *context)
{
	struct tdma_recorder *recorder = context;

	if (!buffer->extra || !buffer->extra->allocated_at)
		return;
	if (sizeof(recorder->text) - recorder->length < LONGEST_ROW)
		flush(recorder);
	recorder->length += snprintf(recorder->text + recorder->length, LONGEST_ROW,
				     "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%zu\n", recorder->rows++,
				     buffer->extra->allocated_at, recorder->clock,
				     buffer->requested);
	buffer->extra->allocated_at = 0;
}

void tdma_record_event(struct tdma_recorder *recorder, struct tdma_buffer *buffer, bool freed)
{
	recorder->clock++;
	if (freed)
		write_row(buffer, recorder);
	else if (!tdma_buffer_add_extra(buffer))
		buffer->extra->allocated_at = recorder->clock;
	else if (!recorder->err)
		recorder->err = -ENOMEM;
}

/* Returns a descriptor, or -EBUSY if any process is writing a trace to that file. */
static int open_trace(const char *path)
{
	int fd = open64(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666), err = 0;
	struct stat64 status;

	if (fd < 0)
		return -errno;
	if (fstat64(fd, &status) || !S_ISREG(status.st_mode))
		return fd;
	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		err = -EBUSY;
	else if (ftruncate(fd, 0))
		err = -errno;
	if (err)
		close(fd);
	return err ?: fd;
}

int tdma_record_start(struct tdma_allocator *a, const char *path)
{
	TDMA_DEFER_CANCEL;
	struct tdma_recorder *recorder;
	int fd = a->state.recorder ? -EBUSY : open_trace(path);

	tdma_assert_locked(a);
	if (fd < 0)
		return fd;
	recorder = calloc(1, sizeof(*recorder));
	if (!recorder) {
		close(fd);
		return -ENOMEM;
	}
	recorder->fd = fd;
	recorder->length = snprintf(recorder->text, sizeof(recorder->text), HEADING);
	a->state.recorder = recorder;
	tdma_update_fast_paths(a);
	return 0;
}

/* Returns the trace's first error. */
static int close_trace(struct tdma_allocator *a)
{
	TDMA_DEFER_CANCEL;
	struct tdma_recorder *recorder = a->state.recorder;
	int err = close(recorder->fd) && !recorder->err ? -errno : recorder->err;

	free(recorder);
	a->state.recorder = NULL;
	tdma_update_fast_paths(a);
	return err;
}

int tdma_record_finish(struct tdma_allocator *a)
{
	struct tdma_recorder *recorder = a->state.recorder;

	tdma_assert_locked(a);
	if (!recorder)
		return 0;
	recorder->clock++;
	tdma_buffers_visit(a, write_row, recorder);
	flush(recorder);
	return close_trace(a);
}

void tdma_record_abandon(struct tdma_allocator *a)
{
	if (!a->state.recorder)
		return;
	/* With an error set, nothing is written. */
	a->state.recorder->err = -ECANCELED;
	tdma_record_finish(a);
}

int tdma_record_from_environment(struct tdma_allocator *a)
{
	static atomic_uint other_traces;
	const char *path = tdma_getenv("TDMA_RECORD");
	int err = path ? tdma_record_start(a, path) : 0;
	char *numbered;

	if (err == -EBUSY &&
	    asprintf(&numbered, "%s.%d.%u", path, getpid(), ++other_traces) >= 0) {
		err = tdma_record_start(a, numbered);
		free(numbered);
	}
	if (err)
		tdma_fail(-err, "cannot write TDMA_RECORD's file %s: %s", path, strerror(-err));
	return err;
}

/* Most programs never close their allocator. */
__attribute__((destructor)) static void finish_at_exit(void)
{
	tdma_for_each_allocator(a) {
		if (tdma_lock_timeout(&a->ledger.lock, EXIT_WAIT_MS)) {
			tdma_record_finish(a);
			tdma_allocator_unlock(a);
		}
	}
}
