// SPDX-License-Identifier: GPL-2.0-only
/*
 * A MOCK of libcuda.so.1, with no GPU behind it. It shows that the adapter keeps the driver's
 * documented rules, and nothing about how the real driver takes tdma's memory. A call after its
 * exit handler has run, or in a forked child, aborts.
 */
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver.h"

enum {
	INVALID_VALUE = 1,
	NO_MEMORY = 2,
	INVALID_DEVICE = 101,
	INVALID_CONTEXT = 201,
	NOT_READY = 600,
	ALREADY_REGISTERED = 712,
	NOT_REGISTERED = 713,
	CAPTURE_UNSUPPORTED = 900,
};

#define CAPACITY 1024
#define CONTEXTS 2
#define REGISTER_DEVICE_MAP 2
#define REGISTER_READ_ONLY 8
#define CAPTURE_RELAXED 2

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
	unsigned long long id;
};

static struct range {
	const char *base;
	size_t length;
	unsigned int flags;
	int *context;
} ranges[CAPACITY];

static pthread_mutex_t ranges_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int depth, *context_stack[8], capture_mode;
static atomic_int events, queries, registrations, captures, ruined_captures;
static atomic_bool active[CONTEXTS];
static atomic_ullong last_stream_id;
static atomic_size_t registered_bytes;
static const char *failing;
static int failure, contexts[CONTEXTS], gpus = 1;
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

/* For the calls that CUDA forbids while any thread captures, except in relaxed mode. */
static int check_no_capture(void)
{
	if (!captures || capture_mode == CAPTURE_RELAXED)
		return 0;
	ruined_captures++;
	return CAPTURE_UNSUPPORTED;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
	int previous = capture_mode;

	capture_mode = *mode;
	*mode = previous;
	return CHECK_CALL();
}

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
	return CHECK_CALL() ?: ordinal < 0 || ordinal >= gpus ? INVALID_DEVICE : 0;
}

int cuDeviceGetCount(int *count)
{
	*count = gpus;
	return CHECK_CALL();
}

int cuCtxGetDevice(int *device)
{
	int err = CHECK_CALL_IN_CONTEXT();

	if (!err)
		*device = (context_stack[depth - 1] - contexts) % gpus;
	return err;
}

int cuDevicePrimaryCtxGetState(int device, unsigned int *flags, int *is_active)
{
	*flags = 0;
	*is_active = active[device];
	return CHECK_CALL();
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
	*context = &contexts[device];
	active[device] = true;
	return CHECK_CALL();
}

int cuCtxPushCurrent_v2(void *context)
{
	bool valid = context == mock_context(0) || context == mock_context(1);
	int err = CHECK_CALL() ?: valid ? 0 : INVALID_CONTEXT;

	if (!err)
		context_stack[depth++] = context;
	return err;
}

int cuCtxGetId(int *context, unsigned long long *id)
{
	*id = context - contexts + 1;
	return CHECK_CALL();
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

static int add_range(const char *base, size_t length, unsigned int flags)
{
	if (find_overlap(base, length))
		return ALREADY_REGISTERED;
	for (struct range *range = ranges; range < ranges + CAPACITY; range++) {
		if (range->length)
			continue;
		*range = (struct range){ base, length, flags, context_stack[depth - 1] };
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
	if (range->context != context_stack[depth - 1])
		return INVALID_CONTEXT;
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

static bool is_read_only(void *address)
{
	/* The kernel adds 0 to the word, which faults only if it is not writable. */
	return syscall(SYS_futex, address, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
		       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) < 0;
}

int cuMemHostRegister_v2(void *base, size_t length, unsigned int flags)
{
	/* The driver pins the pages for writing, unless it is told not to. */
	if (!(flags & REGISTER_READ_ONLY) && is_read_only(base))
		return INVALID_VALUE;
	return CHECK_CALL_IN_CONTEXT() ?: check_no_capture() ?:
	       LOCKED(add_range(base, length, flags));
}

int cuMemHostUnregister(void *base)
{
	return CHECK_CALL_IN_CONTEXT() ?: check_no_capture() ?: LOCKED(remove_range(base));
}

static struct range range_at(const void *ptr)
{
	struct range *range, found = { 0 };

	pthread_mutex_lock(&ranges_lock);
	range = find_overlap(ptr, 1);
	if (range)
		found = *range;
	pthread_mutex_unlock(&ranges_lock);
	return found;
}

int cuMemHostGetDevicePointer_v2(void **on_device, void *ptr, unsigned int flags)
{
	*on_device = ptr;
	return CHECK_CALL() ?: range_at(ptr).flags & REGISTER_DEVICE_MAP ? 0 : INVALID_VALUE;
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
	if (!*stream)
		return NO_MEMORY;
	mock_reuse_handle(*stream);
	return 0;
}

void mock_reuse_handle(struct mock_stream *stream)
{
	stream->id = ++last_stream_id;
	stream->count = 0;
}

static bool is_default(const struct mock_stream *handle)
{
	return (uintptr_t)handle <= MOCK_PER_THREAD;
}

/* A default stream's handle needs a current context. */
static struct mock_stream *resolve(struct mock_stream *handle)
{
	static _Thread_local struct mock_stream per_thread[CONTEXTS];
	static struct mock_stream legacy[CONTEXTS];

	if (!is_default(handle))
		return handle;
	return ((uintptr_t)handle == MOCK_PER_THREAD ? per_thread : legacy) +
	       (context_stack[depth - 1] - contexts);
}

/* The manual does not promise that default streams' ids differ, so here they do not. */
int cuStreamGetId(struct mock_stream *stream, unsigned long long *id)
{
	*id = resolve(stream)->id;
	return CHECK_CALL();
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

int cuStreamGetCtx(struct mock_stream *stream, void **context)
{
	*context = is_default(stream) && depth ? context_stack[depth - 1] : contexts;
	return check_call(__func__, is_default(stream));
}

int cuStreamIsCapturing(struct mock_stream *stream, int *status)
{
	*status = resolve(stream)->capturing;
	return CHECK_CALL();
}

static int enqueue(struct mock_stream *stream, struct work work)
{
	stream = resolve(stream);
	if (stream->count == CAPACITY)
		return NO_MEMORY;
	stream->queue[stream->count++] = work;
	return 0;
}

int cuStreamSynchronize(struct mock_stream *stream)
{
	stream = resolve(stream);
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

	if (err || !resolve(stream)->count)
		return err;
	atomic_store(pending, true);
	return cuLaunchHostFunc(stream, complete, pending);
}

int cuEventQuery(atomic_bool *pending)
{
	queries++;
	return CHECK_CALL() ?: check_no_capture() ?: atomic_load(pending) ? NOT_READY : 0;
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
	captures++;
}

int mock_end_capture(struct mock_stream *stream)
{
	stream->capturing = 0;
	captures--;
	return atomic_exchange(&ruined_captures, 0) ? CAPTURE_UNSUPPORTED : 0;
}

int mock_capture_mode(void)
{
	return capture_mode;
}

void mock_add_gpu(void)
{
	gpus = CONTEXTS;
}

bool mock_is_started(void)
{
	return initialized_pid;
}

bool mock_has_context(int gpu)
{
	return active[gpu];
}

void *mock_registering_context(const void *ptr)
{
	return range_at(ptr).context;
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

int mock_queries(void)
{
	return queries;
}

void *mock_context(int index)
{
	return &contexts[index];
}

int mock_context_depth(void)
{
	return depth;
}
