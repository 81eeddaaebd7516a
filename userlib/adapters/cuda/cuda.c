// SPDX-License-Identifier: MIT
/* Hooks that register grants with CUDA, and fences made of CUDA events. */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include <tdma/cuda.h>

#include "driver.h"

/* As in libtdma: a larger size can only come from a struct that was not initialised. */
#define LONGEST_OPTIONS 4096

/* On success, @context is current and the driver may be called until leave_context(). */
static int enter_context(void *context)
{
	int err = tdma_cu_enter();

	if (err)
		return err;
	err = tdma_cu_check(tdma_cu.push_context(context), "use its context");
	if (err)
		tdma_cu_leave();
	return err;
}

static void leave_context(void)
{
	void *context;

	tdma_cu.pop_context(&context);
	tdma_cu_leave();
}

static bool has_primary_context(int device)
{
	unsigned int flags;
	int active;

	return tdma_cu.primary_context_state &&
	       !tdma_cu.primary_context_state(device, &flags, &active) && active;
}

/* A new context takes much of a GPU's memory, so prefer a GPU that has one. */
static int pick_device(int *device)
{
	bool has_current = tdma_cu.current_device && !tdma_cu.current_device(device);
	int count = 0, other;

	if (has_current && has_primary_context(*device))
		return 0;
	if (tdma_cu.count_devices)
		tdma_cu.count_devices(&count);
	for (int gpu = 0; gpu < count; gpu++) {
		if (!tdma_cu.get_device(&other, gpu) && has_primary_context(other)) {
			*device = other;
			return 0;
		}
	}
	return has_current ? 0 : tdma_cu.get_device(device, 0);
}

/* The context is never released: buffers can outlive the allocator's handle. */
static int retain_context(int gpu, void **context)
{
	int device, err = tdma_cu_enter();

	if (err)
		return err;
	err = tdma_cu_check(gpu == TDMA_CUDA_ANY_GPU ? pick_device(&device) :
			    tdma_cu.get_device(&device, gpu), "find that GPU");
	if (!err)
		err = tdma_cu_check(tdma_cu.retain_primary_context(context, device),
				    "create a context");
	tdma_cu_leave();
	return err;
}

/* @context is NULL for TDMA_CUDA_ANY_GPU. A grant's cookie is the context that registered it. */
static int register_with(void *context, struct tdma_grant *grant, unsigned int flags)
{
	int err = context ? 0 : retain_context(TDMA_CUDA_ANY_GPU, &context);

	if (!err)
		err = enter_context(context);
	if (err)
		return err;
	grant->cookie = context;
	flags |= CU_REGISTER_PORTABLE | CU_REGISTER_DEVICE_MAP;
	err = tdma_cu_check(tdma_cu.register_host(grant->base, grant->length, flags),
			    "register the memory");
	leave_context();
	return err;
}

static int register_grant(void *context, struct tdma_grant *grant)
{
	return register_with(context, grant, 0);
}

static int register_read_only(void *context, struct tdma_grant *grant)
{
	return register_with(context, grant, CU_REGISTER_READ_ONLY);
}

static void unregister_grant(void *context, const struct tdma_grant *grant)
{
	if (enter_context(grant->cookie))
		return;
	tdma_cu.unregister_host(grant->base);
	leave_context();
}

/* The caller's struct may be shorter or longer than ours, if it was built for another version. */
static int copy_options(struct tdma_options *to, const struct tdma_options *from)
{
	if (from->size < sizeof(from->size) || from->size > LONGEST_OPTIONS)
		return tdma_cu_fail(EINVAL, "the options' size must be sizeof the struct");
	for (size_t i = sizeof(*to); i < from->size; i++)
		if (((const char *)from)[i])
			return tdma_cu_fail(E2BIG, "the options set a field that is unknown");
	memcpy(to, from, from->size < sizeof(*to) ? from->size : sizeof(*to));
	if (to->hooks)
		return tdma_cu_fail(EINVAL, "a CUDA allocator cannot have other hooks");
	return 0;
}

struct tdma_allocator *tdma_cuda_open(const struct tdma_options *opts, int gpu)
{
	struct tdma_hooks hooks = { .grant = register_grant, .release = unregister_grant };
	struct tdma_options options = { 0 };
	struct tdma_allocator *a;
	int err = opts ? copy_options(&options, opts) : 0;

	if (!err && gpu != TDMA_CUDA_ANY_GPU)
		err = retain_context(gpu, &hooks.context);
	if (err) {
		errno = -err;
		return NULL;
	}
	options.size = sizeof(options);
	options.hooks = &hooks;
	/* Clear the message, so that we can tell below whether the grant hook has set one. */
	tdma_cu_clear_error();
	a = tdma_open(&options);
	if (a)
		tdma_set_read_only_hook(a, register_read_only);
	else if (!*tdma_cuda_last_error())
		errno = -tdma_cu_fail(errno, "%s", tdma_last_error());
	return a;
}

/* An error counts as not done, since the device may still access the buffer. */
static bool event_is_done(void *event)
{
	bool done;

	if (tdma_cu_enter())
		return false;
	done = !tdma_cu.query_event(event);
	if (done)
		tdma_cu.destroy_event(event);
	tdma_cu_leave();
	return done;
}

static atomic_uint last_number;
static _Thread_local unsigned int own_number;

/* Unlike a thread's id, this is not reused. It is never 0. */
static unsigned int thread_number(void)
{
	while (!own_number)
		own_number = ++last_number;
	return own_number;
}

/*
 * Finds a number that only this queue of work has. The handle would not do: a destroyed stream's is
 * reused, and a default stream's means another queue in each context, or in each thread of each.
 */
static bool identify_stream(void *stream, void *context, uint64_t *number)
{
	unsigned long long id;

	if ((uintptr_t)stream > CU_STREAM_PER_THREAD) {
		if (!tdma_cu.stream_id || tdma_cu.stream_id(stream, &id))
			return false;
		*number = id;
		return true;
	}
	if (!tdma_cu.context_id || tdma_cu.context_id(context, &id))
		return false;
	*number = 1ULL << 63 | id << 32;
	if ((uintptr_t)stream == CU_STREAM_PER_THREAD)
		*number |= thread_number();
	return true;
}

/*
 * Two threads may record their events in one order and add them in the other. That needs no lock:
 * the fence that is added second then also waits for the other, which was recorded before its call
 * returned. It behaves as if it had been recorded that much later.
 */
static int add_event(const void *ptr, void *event, void *stream, void *context)
{
	uint64_t number;
	int err;

	if (identify_stream(stream, context, &number))
		err = tdma_add_stream_fence(ptr, number, event_is_done, event);
	else
		err = tdma_add_fence(ptr, event_is_done, event);
	return err ? tdma_cu_fail(-err, "%s", tdma_last_error()) : 0;
}

static int fence_with_event(const void *ptr, void *stream, void *context)
{
	void *event;
	int err = tdma_cu_check(tdma_cu.create_event(&event, CU_EVENT_NO_TIMING),
				"create an event");

	if (err)
		return err;
	err = tdma_cu_check(tdma_cu.record_event(event, stream), "record an event");
	if (!err)
		err = add_event(ptr, event, stream, context);
	if (err)
		tdma_cu.destroy_event(event);
	return err;
}

/* An event must be created in its stream's context. One captured in a graph never completes. */
static int find_context(void *stream, void **context)
{
	int capturing = 0, err = tdma_cu_enter();

	if (err)
		return err;
	err = tdma_cu_check(tdma_cu.stream_context(stream, context), "use that stream");
	if (!err)
		err = tdma_cu_check(tdma_cu.stream_capture_status(stream, &capturing),
				    "use that stream");
	tdma_cu_leave();
	return capturing ? tdma_cu_fail(EBUSY, "cannot fence a stream that is capturing") : err;
}

int tdma_cuda_fence(const void *ptr, void *stream)
{
	void *context;
	int err = find_context(stream, &context);

	if (!err)
		err = enter_context(context);
	if (err)
		return err;
	err = fence_with_event(ptr, stream, context);
	leave_context();
	return err;
}
