/* SPDX-License-Identifier: MIT */
/* The CUDA driver: loading it, its errors, and knowing when it may be called. */
#ifndef TDMA_CUDA_DRIVER_H
#define TDMA_CUDA_DRIVER_H

#include <stdbool.h>
#include <stddef.h>

/* Constants of the CUDA driver API. Its handles are all pointers, declared as void * below. */
enum {
	CU_OUT_OF_MEMORY = 2,
	CU_STUB_LIBRARY = 34,
	CU_NO_DEVICE = 100,
	CU_INVALID_DEVICE = 101,

	CU_REGISTER_PORTABLE = 1,
	CU_REGISTER_DEVICE_MAP = 2,
	CU_REGISTER_READ_ONLY = 8,
	CU_EVENT_NO_TIMING = 2,
	CU_CAPTURE_RELAXED = 2,

	/* Handles of the default streams. NULL is the legacy one too. */
	CU_STREAM_LEGACY = 1,
	CU_STREAM_PER_THREAD = 2,
};

struct tdma_cu_driver {
	int (*init)(unsigned int flags);
	int (*error_string)(int result, const char **text);
	int (*get_device)(int *device, int ordinal);
	int (*retain_primary_context)(void **context, int device);
	int (*push_context)(void *context);
	int (*pop_context)(void **context);
	int (*register_host)(void *base, size_t length, unsigned int flags);
	int (*unregister_host)(void *base);
	int (*stream_context)(void *stream, void **context);
	int (*stream_capture_status)(void *stream, int *status);
	int (*create_event)(void **event, unsigned int flags);
	int (*record_event)(void *event, void *stream);
	int (*query_event)(void *event);
	int (*destroy_event)(void *event);

	/* NULL if the driver lacks them, as it does the last two before CUDA 12. */
	int (*count_devices)(int *count);
	int (*current_device)(int *device);
	int (*primary_context_state)(int device, unsigned int *flags, int *active);
	int (*exchange_capture_mode)(int *mode);
	int (*context_id)(void *context, unsigned long long *id);
	int (*stream_id)(void *stream, unsigned long long *id);
};

/* May be called only between tdma_cu_enter() and tdma_cu_leave(), which can nest. */
extern struct tdma_cu_driver tdma_cu;

/* Loads the driver on first use. Return: 0, or a negative errno if it cannot be called. */
int tdma_cu_enter(void);
void tdma_cu_leave(void);

/* Return: 0, or the negative errno for @result, with the message set to "CUDA cannot @act". */
int tdma_cu_check(int result, const char *act);

/* Sets the thread's last error. Return: -@err. */
__attribute__((format(printf, 2, 3))) int tdma_cu_fail(int err, const char *format, ...);
void tdma_cu_clear_error(void);

#endif /* TDMA_CUDA_DRIVER_H */
