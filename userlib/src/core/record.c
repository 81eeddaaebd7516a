// SPDX-License-Identifier: MIT
/* Time counts allocations and frees. A buffer's row is written when it is freed. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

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

int tdma_write_all(int fd, const char *text, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t written = write(fd, text + done, length - done);

		if (written < 0 && errno != EINTR)
			return -errno;
		done += written < 0 ? 0 : written;
	}
	return 0;
}

static void flush(struct tdma_recorder *recorder)
{
	if (!recorder->err)
		recorder->err = tdma_write_all(recorder->fd, recorder->text, recorder->length);
	recorder->length = 0;
}

static void end_life(struct tdma_buffer *buffer, void *context)
{
	struct tdma_recorder *recorder = context;

	if (!buffer->note || !buffer->note->born)
		return;
	if (sizeof(recorder->text) - recorder->length < LONGEST_ROW)
		flush(recorder);
	recorder->length += snprintf(recorder->text + recorder->length, LONGEST_ROW,
				     "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%zu\n", recorder->rows++,
				     buffer->note->born, recorder->clock, buffer->requested);
	buffer->note->born = 0;
}

void tdma_record_event(struct tdma_recorder *recorder, struct tdma_buffer *buffer, bool freed)
{
	recorder->clock++;
	if (freed)
		end_life(buffer, recorder);
	else if (tdma_buffer_note(buffer))
		buffer->note->born = recorder->clock;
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

static int start(struct tdma_allocator *a, const char *path)
{
	struct tdma_recorder *recorder;
	int fd = a->state.recorder ? -EBUSY : open_trace(path);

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
	tdma_update_watched(a);
	return 0;
}

/* Returns the trace's first error. */
static int stop(struct tdma_allocator *a)
{
	struct tdma_recorder *recorder = a->state.recorder;
	int err = close(recorder->fd) && !recorder->err ? -errno : recorder->err;

	free(recorder);
	a->state.recorder = NULL;
	tdma_update_watched(a);
	return err;
}

int tdma_record_finish(struct tdma_allocator *a)
{
	struct tdma_recorder *recorder = a->state.recorder;

	if (!recorder)
		return 0;
	recorder->clock++;
	tdma_buffers_visit(a, end_life, recorder);
	flush(recorder);
	return stop(a);
}

void tdma_record_forget(struct tdma_allocator *a)
{
	if (!a->state.recorder)
		return;
	/* With an error set, nothing is written. */
	a->state.recorder->err = -ECANCELED;
	tdma_record_finish(a);
}

int tdma_record(struct tdma_allocator *a, const char *path)
{
	int err;

	if (!a)
		return -EINVAL;
	tdma_lock(&a->lock);
	err = path ? start(a, path) : tdma_record_finish(a);
	tdma_unlock(&a->lock);
	return err;
}

int tdma_record_from_environment(struct tdma_allocator *a)
{
	static atomic_uint extras;
	const char *path = tdma_getenv("TDMA_RECORD");
	int err = path ? start(a, path) : 0;
	char *own;

	if (err == -EBUSY && asprintf(&own, "%s.%d.%u", path, getpid(), ++extras) >= 0) {
		err = start(a, own);
		free(own);
	}
	if (err)
		tdma_fail(-err, "cannot write TDMA_RECORD's file %s: %s", path, strerror(-err));
	return err;
}

/* Most programs never close their allocator. */
__attribute__((destructor)) static void finish_at_exit(void)
{
	tdma_for_each_allocator(a) {
		if (tdma_lock_within(&a->lock, EXIT_WAIT_MS)) {
			tdma_record_finish(a);
			tdma_unlock(&a->lock);
		}
	}
}
