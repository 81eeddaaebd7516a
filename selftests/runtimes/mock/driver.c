// SPDX-License-Identifier: GPL-2.0-only
/*
 * A MOCK of libcuda.so.1, with no GPU behind it. It shows that the adapter keeps the driver's
 * documented rules, and nothing about how the real driver takes tdma's memory. A call after its
 * exit handler has run, or in a forked child, aborts.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

enum {
	NO_MEMORY = 2,
	INVALID_DEVICE = 101,
	INVALID_CONTEXT = 201,
	NOT_READY = 600,
	ALREADY_REGISTERED = 712,
	NOT_REGISTERED = 713,
};

#define CAPACITY 1024

struct work {
	void *to;
	const void *from;
	size_t size;
	void (*call)(void *to);
};

struct mock_stream {
	struct work queue[CAPACITY];
	size_t count;
	int capturing;
};

static struct range {
	const char *base;
	size_t length;
} ranges[CAPACITY];

static pthread_mutex_t ranges_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int depth;
static atomic_int events, registrations;
static atomic_size_t registered_bytes;
static const char *failing;
static int failure, the_context;
static pid_t initialized_pid;

static int check_call(const char *function, bool needs_context)
{
	if (initialized_pid != getpid())
		abort();
	if (failing && !strcmp(failing, function))
		return failure;
	return needs_context && !depth ? INVALID_CONTEXT : 0;
}

#define CHECK_CALL()		check_call(__func__, false)
#define CHECK_CALL_IN_CONTEXT()	check_call(__func__, true)

static void tear_down(void)
{
	initialized_pid = 0;
}

int cuInit(unsigned int flags)
{
	if (!initialized_pid) {
		initialized_pid = getpid();
		atexit(tear_down);
	}
	return CHECK_CALL();
}

int cuGetErrorString(int result, const char **text)
{
	*text = "the mock refuses";
	return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
	*device = ordinal;
	return CHECK_CALL() ?: ordinal ? INVALID_DEVICE : 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
	*context = &the_context;
	return CHECK_CALL();
}

int cuCtxPushCurrent_v2(void *context)
{
	int err = CHECK_CALL() ?: context == &the_context ? 0 : INVALID_CONTEXT;

	depth += !err;
	return err;
}

int cuCtxPopCurrent_v2(void **context)
{
	int err = CHECK_CALL_IN_CONTEXT();

	depth -= !err;
	return err;
}

static struct range *find_overlap(const char *base, size_t length)
{
	for (struct range *range = ranges; range < ranges + CAPACITY; range++)
		if (base < range->base + range->length && range->base < base + length)
			return range;
	return NULL;
}

static int add_range(const char *base, size_t length)
{
	if (find_overlap(base, length))
		return ALREADY_REGISTERED;
	for (struct range *range = ranges; range < ranges + CAPACITY; range++) {
		if (range->length)
			continue;
		*range = (struct range){ base, length };
		registrations++;
		registered_bytes += length;
		return 0;
	}
	return NO_MEMORY;
}

static int remove_range(const char *base)
{
	struct range *range = find_overlap(base, 1);

	if (!range || range->base != base)
		return NOT_REGISTERED;
	registrations--;
	registered_bytes -= range->length;
	*range = (struct range){ 0 };
	return 0;
}

static int check_registered(const char *base, size_t length)
{
	struct range *range = find_overlap(base, 1);

	return range && base + length <= range->base + range->length ? 0 : NOT_REGISTERED;
}

#define LOCKED(call) ({					\
	int result_;					\
							\
	pthread_mutex_lock(&ranges_lock);		\
	result_ = (call);				\
	pthread_mutex_unlock(&ranges_lock);		\
	result_;					\
})

int cuMemHostRegister_v2(void *base, size_t length, unsigned int flags)
{
	return CHECK_CALL_IN_CONTEXT() ?: LOCKED(add_range(base, length));
}

int cuMemHostUnregister(void *base)
{
	return CHECK_CALL_IN_CONTEXT() ?: LOCKED(remove_range(base));
}

int cuMemHostGetFlags(unsigned int *flags, void *ptr)
{
	*flags = 1;
	return CHECK_CALL_IN_CONTEXT() ?: LOCKED(check_registered(ptr, 1));
}

int cuMemAlloc_v2(void **ptr, size_t size)
{
	*ptr = malloc(size);
	return CHECK_CALL_IN_CONTEXT() ?: *ptr ? 0 : NO_MEMORY;
}

int cuMemHostAlloc(void **ptr, size_t size, unsigned int flags)
{
	return cuMemAlloc_v2(ptr, size) ?: cuMemHostRegister_v2(*ptr, size, flags);
}

int cuMemFreeHost(void *ptr)
{
	int err = cuMemHostUnregister(ptr);

	free(ptr);
	return err;
}

int mock_stalled_stream(struct mock_stream **stream)
{
	*stream = calloc(1, sizeof(**stream));
	return *stream ? 0 : NO_MEMORY;
}

int cuStreamCreate(struct mock_stream **stream, unsigned int flags)
{
	return CHECK_CALL_IN_CONTEXT() ?: mock_stalled_stream(stream);
}

int cuStreamDestroy_v2(struct mock_stream *stream)
{
	free(stream);
	return 0;
}

/* The mock has no default stream. */
int cuStreamGetCtx(struct mock_stream *stream, void **context)
{
	*context = &the_context;
	return CHECK_CALL() ?: stream ? 0 : INVALID_CONTEXT;
}

int cuStreamIsCapturing(struct mock_stream *stream, int *status)
{
	*status = stream->capturing;
	return CHECK_CALL();
}

static int enqueue(struct mock_stream *stream, struct work work)
{
	if (stream->count == CAPACITY)
		return NO_MEMORY;
	stream->queue[stream->count++] = work;
	return 0;
}

int cuStreamSynchronize(struct mock_stream *stream)
{
	for (struct work *work = stream->queue; stream->count; work++, stream->count--) {
		if (work->call)
			work->call(work->to);
		else
			memcpy(work->to, work->from, work->size);
	}
	return CHECK_CALL();
}

int cuLaunchHostFunc(struct mock_stream *stream, void (*call)(void *data), void *data)
{
	return CHECK_CALL() ?: enqueue(stream, (struct work){ .to = data, .call = call });
}

/* Stricter than the driver, which would copy unregistered memory slowly. */
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, struct mock_stream *stream)
{
	return CHECK_CALL() ?: LOCKED(check_registered(from, size)) ?:
	       enqueue(stream, (struct work){ .to = to, .from = from, .size = size });
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size, struct mock_stream *stream)
{
	return CHECK_CALL() ?: LOCKED(check_registered(to, size)) ?:
	       enqueue(stream, (struct work){ .to = to, .from = from, .size = size });
}

static void complete(void *pending)
{
	atomic_store((atomic_bool *)pending, false);
}

int cuEventCreate(atomic_bool **pending, unsigned int flags)
{
	int err = CHECK_CALL_IN_CONTEXT();

	if (err)
		return err;
	*pending = calloc(1, sizeof(**pending));
	events += !!*pending;
	return *pending ? 0 : NO_MEMORY;
}

int cuEventRecord(atomic_bool *pending, struct mock_stream *stream)
{
	int err = CHECK_CALL();

	if (err || !stream->count)
		return err;
	atomic_store(pending, true);
	return cuLaunchHostFunc(stream, complete, pending);
}

int cuEventQuery(atomic_bool *pending)
{
	return CHECK_CALL() ?: atomic_load(pending) ? NOT_READY : 0;
}

/* A pending event is leaked, because its stream still points at it. */
int cuEventDestroy_v2(atomic_bool *pending)
{
	if (!atomic_load(pending))
		free(pending);
	events--;
	return CHECK_CALL();
}

void mock_begin_capture(struct mock_stream *stream)
{
	stream->capturing = 1;
}

void mock_fail(const char *function, int result)
{
	failing = function;
	failure = result;
}

int mock_registrations(void)
{
	return registrations;
}

size_t mock_registered_bytes(void)
{
	return registered_bytes;
}

int mock_events(void)
{
	return events;
}

int mock_context_depth(void)
{
	return depth;
}
