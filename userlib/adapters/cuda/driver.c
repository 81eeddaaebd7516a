// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tdma/cuda.h>

#include "driver.h"

#define ERROR_SIZE 512

struct tdma_cu_driver tdma_cu;

static const struct {
	const char *name;
	void *slot;
} symbols[] = {
	{ "cuInit", &tdma_cu.init },
	{ "cuGetErrorString", &tdma_cu.error_string },
	{ "cuDeviceGet", &tdma_cu.get_device },
	{ "cuDevicePrimaryCtxRetain", &tdma_cu.retain_primary_context },
	{ "cuCtxPushCurrent_v2", &tdma_cu.push_context },
	{ "cuCtxPopCurrent_v2", &tdma_cu.pop_context },
	{ "cuMemHostRegister_v2", &tdma_cu.register_host },
	{ "cuMemHostUnregister", &tdma_cu.unregister_host },
	{ "cuStreamGetCtx", &tdma_cu.stream_context },
	{ "cuStreamIsCapturing", &tdma_cu.stream_capture_status },
	{ "cuEventCreate", &tdma_cu.create_event },
	{ "cuEventRecord", &tdma_cu.record_event },
	{ "cuEventQuery", &tdma_cu.query_event },
	{ "cuEventDestroy_v2", &tdma_cu.destroy_event },
};

static _Thread_local char last_error[ERROR_SIZE];

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static char load_error[ERROR_SIZE];
static int load_result;

/* Held for reading around calls to the driver, so that exit can wait for them. */
static pthread_rwlock_t calls = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local int call_depth, cancel_state, capture_mode;
static atomic_bool driver_started;
static atomic_bool driver_unusable;	/* set at exit, and in a child forked once it had started */
static bool watching_forks;

const char *tdma_cuda_last_error(void)
{
	return last_error;
}

void tdma_cu_clear_error(void)
{
	last_error[0] = '\0';
}

int tdma_cu_fail(int err, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(last_error, sizeof(last_error), format, arguments);
	va_end(arguments);
	return -err;
}

static int errno_of(int result)
{
	switch (result) {
	case CU_OUT_OF_MEMORY:
		return ENOMEM;
	case CU_STUB_LIBRARY:
	case CU_NO_DEVICE:
	case CU_INVALID_DEVICE:
		return ENODEV;
	default:
		return EIO;
	}
}

int tdma_cu_check(int result, const char *act)
{
	const char *text = NULL;

	if (!result)
		return 0;
	tdma_cu.error_string(result, &text);
	return tdma_cu_fail(errno_of(result), "CUDA cannot %s: %s (error %d)", act,
			    text ? text : "no reason given", result);
}

static void forget_driver(void)
{
	if (driver_started)
		driver_unusable = true;
}

/* Not in load(), which a grant hook may call under a lock that a fork is waiting for. */
__attribute__((constructor)) static void watch_forks(void)
{
	watching_forks = !pthread_atfork(NULL, NULL, forget_driver);
}

/* Waits for running calls. Not in a forked child, where dead threads may hold the lock. */
static void stop_calling_driver(void)
{
	if (atomic_exchange(&driver_unusable, true))
		return;
	pthread_rwlock_wrlock(&calls);
	pthread_rwlock_unlock(&calls);
}

static bool find_symbol(void *library, const char *name, void *slot)
{
	void *function = dlsym(library, name);

	memcpy(slot, &function, sizeof(function));
	return function;
}

static int find_symbols(void)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return tdma_cu_fail(ENODEV, "there is no CUDA driver: %s", dlerror());
	for (size_t i = 0; i < sizeof(symbols) / sizeof(symbols[0]); i++)
		if (!find_symbol(library, symbols[i].name, symbols[i].slot))
			return tdma_cu_fail(ENODEV, "the CUDA driver is too old: it lacks %s",
					    symbols[i].name);
	find_symbol(library, "cuDeviceGetCount", &tdma_cu.count_devices);
	find_symbol(library, "cuCtxGetDevice", &tdma_cu.current_device);
	find_symbol(library, "cuDevicePrimaryCtxGetState", &tdma_cu.primary_context_state);
	find_symbol(library, "cuThreadExchangeStreamCaptureMode", &tdma_cu.exchange_capture_mode);
	find_symbol(library, "cuCtxGetId", &tdma_cu.context_id);
	find_symbol(library, "cuStreamGetId", &tdma_cu.stream_id);
	return 0;
}

static void load(void)
{
	int err = find_symbols();

	driver_started = true;
	if (!err)
		err = tdma_cu_check(tdma_cu.init(0), "start");
	/* Registered after the driver's own exit handlers, and so run before them. */
	if (!err && (atexit(stop_calling_driver) || !watching_forks))
		err = tdma_cu_fail(ENOMEM, "there is no memory for an exit or fork handler");
	load_result = err;
	memcpy(load_error, last_error, sizeof(load_error));
}

static bool lock_driver(void)
{
	if (driver_unusable)
		return false;
	/* A thread that was cancelled in the driver would keep the lock. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_rwlock_rdlock(&calls);
	if (!driver_unusable)
		return true;
	pthread_rwlock_unlock(&calls);
	pthread_setcancelstate(cancel_state, NULL);
	return false;
}

static void exchange_capture_mode(void)
{
	if (tdma_cu.exchange_capture_mode)
		tdma_cu.exchange_capture_mode(&capture_mode);
}

int tdma_cu_enter(void)
{
	pthread_once(&load_once, load);
	if (load_result)
		return tdma_cu_fail(-load_result, "%s", load_error);
	if (!call_depth) {
		if (!lock_driver())
			return tdma_cu_fail(ENODEV,
					    "CUDA cannot be used during exit, or after a fork");
		/* In any other mode, registering or querying would ruin any thread's capture. */
		capture_mode = CU_CAPTURE_RELAXED;
		exchange_capture_mode();
	}
	call_depth++;
	return 0;
}

void tdma_cu_leave(void)
{
	if (--call_depth)
		return;
	exchange_capture_mode();
	pthread_rwlock_unlock(&calls);
	pthread_setcancelstate(cancel_state, NULL);
}
