// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every public call, succeeding and failing, each time in a new process. A failure must set the
 * last error, and a success must leave it alone.
 *
 * Each is also made with a cancellation pending, which acts at the first cancellation point that
 * it reaches. So a call that returns has none at all. One that waits may be cancelled, and must
 * then leave no lock held. every_call_listed.sh checks that the table lacks no call.
 */
#include <sys/eventfd.h>

#include "lib_test.h"

#define LIMIT		(24 * MIB)
#define TOO_MUCH	(SIZE_MAX / 4)
#define OLD_ERROR	"the options' size is 1;"

enum outcome { SUCCEEDS, FAILS, WAITS };

FIXTURE(calls) {
	struct tdma_allocator *a;
	struct tdma_objpool *objects;
	struct tdma_options options;
	void *small, *large, *exclusive, *object;
	int fence_fd, null_fd;
	atomic_bool fence_done;

	struct __test_metadata *metadata;
	pthread_mutex_t caller_lives;	/* robust, since newer ASans cannot join a main thread */
	const char *text;
	enum outcome outcome;
	bool cancelled, returned;
};

FIXTURE_VARIANT(calls) {
	bool hooks, provider, traced;
	uint32_t flags;
};

FIXTURE_VARIANT_ADD(calls, plain) {};
FIXTURE_VARIANT_ADD(calls, hooks) { .hooks = true, .flags = TDMA_OPEN_FORK_COPY };
FIXTURE_VARIANT_ADD(calls, provider_traced) { .provider = true, .traced = true };

#define STATE FIXTURE_DATA(calls)

/* Every callback is a cancellation point, as one that talks to a driver would be. */
static int on_grant(void *context, struct tdma_grant *grant)
{
	pthread_testcancel();
	return 0;
}

static void on_release(void *context, const struct tdma_grant *grant)
{
	pthread_testcancel();
}

static void *provide(void *context, size_t length, size_t align)
{
	pthread_testcancel();
	return length < SMALL_POOL ? aligned_alloc(align, length) : NULL;
}

static void take_back(void *context, void *base, size_t length)
{
	pthread_testcancel();
	free(base);
}

static void on_event(void *context, const struct tdma_event *event)
{
	pthread_testcancel();
}

static bool is_done(void *flag)
{
	pthread_testcancel();
	return flag_is_set(flag);
}

static void *create(void *context)
{
	pthread_testcancel();
	return malloc(1);
}

static void destroy(void *context, void *object)
{
	pthread_testcancel();
	free(object);
}

static const struct tdma_hooks hooks = { on_grant, on_release, NULL };
static const struct tdma_provider provider = { provide, take_back, NULL };
static const struct tdma_factory factory = { create, destroy, NULL };

FIXTURE_SETUP(calls)
{
	self->metadata = _metadata;
	self->options = (struct tdma_options){
		.size = sizeof(self->options),
		.flags = variant->flags,
		.limit = LIMIT,
		.hooks = variant->hooks ? &hooks : NULL,
		.provider = variant->provider ? &provider : NULL,
	};
	self->null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	if (variant->traced)
		setenv("TDMA_RECORD", "/dev/null", 1);
}

FIXTURE_TEARDOWN(calls)
{
}

/* An allocator with live buffers, and a freed one that two kinds of fence still hold. */
static void set_scene(struct __test_metadata *_metadata, STATE *self)
{
	void *fenced;

	self->a = tdma_open(&self->options);
	ASSERT_NE(NULL, self->a);
	if (getenv("TDMA_RECORD"))
		tdma_set_reporter(self->a, on_event, NULL);
	self->small = tdma_alloc(self->a, 100, 0);
	self->large = tdma_alloc(self->a, 100 * KIB, 0);
	self->exclusive = tdma_alloc_flags(self->a, 100, 0, TDMA_ALLOC_EXCLUSIVE);
	self->objects = tdma_objpool_open(&factory, 1);
	self->object = tdma_objpool_get(self->objects);
	self->fence_fd = eventfd(0, EFD_CLOEXEC);
	fenced = tdma_alloc(self->a, MIB, 0);
	ASSERT_EQ(0, tdma_add_fence_fd(fenced, self->fence_fd));
	ASSERT_EQ(0, tdma_add_fence(fenced, is_done, &self->fence_done));
	ASSERT_EQ(0, tdma_free(fenced));
	ASSERT_EQ(NULL, tdma_open(&(struct tdma_options){ .size = 1 }));
}

static bool forks(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	return child > 0;
}

/* Takes each of the library's locks. If one is still held, the alarm ends the process. */
static void *carry_on(void *context)
{
	STATE *self = context;
	struct __test_metadata *_metadata = self->metadata;

	pthread_mutex_lock(&self->caller_lives);
	EXPECT_TRUE(self->returned || self->outcome == WAITS)
		TH_LOG("%s is a cancellation point", self->text);
	forks();
	if (self->a) {
		tdma_free(tdma_alloc(self->a, 3 * MIB, 0));
		tdma_set_reporter(self->a, NULL, NULL);
		tdma_synchronize(self->a, 0);
		tdma_trim(self->a);
		EXPECT_NE(-EUCLEAN, tdma_check(self->a))
			TH_LOG("after %s: %s", self->text, tdma_last_error());
	}
	tdma_objpool_get(self->objects);
	tdma_set_default(NULL);
	_exit(EXIT_SUCCESS);
}

/* Returns true in a child that is ready for the call, and false in the parent once that is over. */
static bool begin(STATE *self, enum outcome outcome, const char *text)
{
	struct __test_metadata *_metadata = self->metadata;
	pthread_t survivor;
	pid_t child;

	if (!forks_into_child(&child)) {
		EXPECT_EQ(0, wait_for(child))
			TH_LOG("after %s", text);
		return false;
	}
	alarm(PATIENCE_MS / 1000);
	self->outcome = outcome;
	self->text = text;
	set_scene(_metadata, self);
	if (self->cancelled) {
		pthread_mutexattr_t robust;

		pthread_mutexattr_init(&robust);
		pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
		pthread_mutex_init(&self->caller_lives, &robust);
		pthread_mutex_lock(&self->caller_lives);
		ASSERT_EQ(0, pthread_create(&survivor, NULL, carry_on, self));
		pthread_cancel(pthread_self());
	}
	return true;
}

static void finish(STATE *self, bool succeeded)
{
	struct __test_metadata *_metadata = self->metadata;
	const char *message = tdma_last_error();
	bool is_old = !strncmp(message, OLD_ERROR, strlen(OLD_ERROR));

	self->returned = true;
	if (self->cancelled) {
		/* The cancellation must still be pending, and enabled. */
		pthread_testcancel();
		_exit(EXIT_FAILURE);
	}
	EXPECT_TRUE(succeeded == (self->outcome == SUCCEEDS) && is_old == succeeded && *message)
		TH_LOG("%s %s, and left '%s'", self->text, succeeded ? "succeeded" : "failed",
		       message);
	_exit(EXIT_SUCCESS);
}

/* @succeeded is an expression that makes the call. */
#define CALL(outcome, succeeded) do {			\
	if (begin(self, outcome, #succeeded))		\
		finish(self, succeeded);		\
} while (0)

#define CALL_VOID(call)	CALL(SUCCEEDS, ((call), true))
#define SIZED(type, bytes) (&(struct type){ .size = (bytes) })

static bool finish_fences(STATE *self)
{
	int state, err;

	self->fence_done = true;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	err = eventfd_write(self->fence_fd, 1);
	pthread_setcancelstate(state, NULL);
	return !err;
}

/* This destroys the allocator, either in the close or in the last free. */
static bool close_and_free(STATE *self, bool close_first)
{
	struct tdma_allocator *a = self->a;
	bool freed;

	self->a = NULL;
	finish_fences(self);
	tdma_close(close_first ? a : NULL);
	freed = !tdma_free(self->small) && !tdma_free(self->large) && !tdma_free(self->exclusive);
	tdma_close(close_first ? NULL : a);
	return freed;
}

/* Enough to fill a trace's buffer, and to make the fences be polled. */
static bool churn(STATE *self)
{
	bool ok = true;

	for (int i = 0; i < 1500 && ok; i++) {
		void *buffer = tdma_alloc(self->a, i % 50 ? 64 : 40 * KIB, 0);

		ok = (i % 10 || !tdma_add_fence(buffer, is_done, &self->fence_done)) && buffer &&
		     !tdma_free(buffer);
	}
	return ok;
}

static void call_allocators(STATE *self)
{
	CALL(SUCCEEDS, tdma_open(&self->options));
	CALL(SUCCEEDS, (self->options.reserve = GRANULE, tdma_open(&self->options)));
	CALL(FAILS, (self->options.reserve = TOO_MUCH, tdma_open(&self->options)));
	CALL(FAILS, OPEN_WITH(.device = "/dev/null"));
	CALL(FAILS, OPEN_WITH(.near = "ffff:ff:1f.7"));
	CALL(on_device() ? SUCCEEDS : FAILS,
	     on_device() ? OPEN_WITH(.near = TDMA_NEAR_THREAD) : OPEN_WITH(.near = "here"));
	CALL(SUCCEEDS, close_and_free(self, true));
	CALL(SUCCEEDS, close_and_free(self, false));
	CALL(SUCCEEDS, tdma_default());
	CALL(FAILS, (setenv("TDMA_DEBUG", "2", 1), tdma_default()));
	CALL_VOID((tdma_close(tdma_default()), tdma_set_default(self->a)));
	CALL(SUCCEEDS, finish_fences(self) && !tdma_trim(self->a));
	CALL(FAILS, !tdma_trim(NULL));
	CALL(SUCCEEDS, !tdma_set_limit(self->a, 1));
	CALL(FAILS, !tdma_set_limit(NULL, 1));
	CALL(SUCCEEDS, *tdma_name(self->a) && !*tdma_name(NULL));
	CALL(SUCCEEDS, !tdma_has_slack(self->a) && !tdma_has_slack(NULL));
	CALL(SUCCEEDS, forks());
}

static void call_buffers(STATE *self)
{
	CALL(SUCCEEDS, tdma_alloc(self->a, 5000, 0) && tdma_alloc(self->a, 5 * MIB, 0));
	CALL(SUCCEEDS, churn(self));
	CALL(FAILS, tdma_alloc(self->a, LIMIT, 0));
	CALL(FAILS, tdma_alloc(NULL, 1, 0));
	CALL(FAILS, tdma_alloc_flags(self->a, 1, 0, 1U << 31));
	CALL(SUCCEEDS, tdma_alloc_wait(self->a, 5 * MIB, 0, TDMA_ALLOC_ZERO, -1));
	CALL(WAITS, tdma_alloc_wait(self->a, LIMIT - MIB, 0, 0, 200));
	CALL(SUCCEEDS, tdma_alloc_array(self->a, 3, MIB, 0) && tdma_calloc(self->a, 3, MIB));
	CALL(FAILS, tdma_alloc_array(self->a, TOO_MUCH, 5, 0));
	CALL(FAILS, tdma_calloc(self->a, TOO_MUCH, 5));
	CALL(SUCCEEDS, tdma_realloc(self->a, self->large, 5 * MIB, 0));
	CALL(FAILS, tdma_realloc(self->a, self->large, 2 * LIMIT, 0));
	CALL(FAILS, tdma_realloc(self->a, self, 1, 0));
	CALL(SUCCEEDS, !tdma_free(self->exclusive) && !tdma_free(NULL));
	CALL(FAILS, !tdma_free(self));
	CALL(FAILS, !tdma_free(self->small) && !tdma_free(self->small));
	CALL(FAILS, !tdma_free(self->large) && !tdma_free(self->large));
}

static void call_lookups(STATE *self)
{
	bool pool = on_device() && !self->options.provider;
	struct tdma_grant grant;
	uint64_t phys;
	int fd;

	CALL(SUCCEEDS,
	     tdma_requested_size(self->small) && tdma_allocated_size(self->small) &&
	     tdma_buffer_id(self->small) && !tdma_find_buffer(self->small, NULL, NULL));
	CALL(SUCCEEDS, tdma_owns(NULL, self->small) && !tdma_owns(NULL, self));
	CALL(SUCCEEDS, !tdma_device(self->a) == !pool && !tdma_device(NULL));
	CALL(SUCCEEDS, !tdma_is_fenced(self->small) && !tdma_is_fenced(self));
	CALL(FAILS, tdma_requested_size(self));
	CALL(FAILS, tdma_allocated_size(self));
	CALL(FAILS, tdma_buffer_id(self));
	CALL(FAILS, !tdma_find_buffer(self, NULL, NULL));
	CALL(pool && !geteuid() ? SUCCEEDS : FAILS, !tdma_phys_addr(self->small, &phys, NULL));
	CALL(FAILS, !tdma_phys_addr(self, &phys, NULL));
	CALL(self->options.hooks ? SUCCEEDS : FAILS, !tdma_find_grant(self->small, &grant));
	CALL(FAILS, !tdma_find_grant(self->small, NULL));
	CALL(pool ? SUCCEEDS : FAILS, !tdma_export(self->exclusive, 0, &fd));
	CALL(FAILS, !tdma_export(self->small, 0, &fd));
	CALL(FAILS, !tdma_export(self->exclusive, 2, &fd));
	CALL(FAILS, !tdma_export(self, 0, &fd));
	if (on_device())
		CALL(SUCCEEDS, !tdma_get_pool(0, SIZED(tdma_pool_info, sizeof(size_t))));
	CALL(FAILS, !tdma_get_pool(9999, SIZED(tdma_pool_info, sizeof(size_t))));
	CALL(FAILS, tdma_get_pool(0, SIZED(tdma_pool_info, TOO_MUCH)) != -EINVAL);
	CALL(FAILS, !tdma_get_pool(0, NULL));
}

/* Makes a shared buffer and imports its file. Frees both, the second behind a fence. */
static bool share(STATE *self)
{
	int fd;
	void *made = tdma_alloc_shared(self->a, MIB, &fd);
	void *imported = made ? tdma_import(self->a, fd, 0) : NULL;

	return imported && !tdma_free(made) && !tdma_add_fence_fd(imported, self->fence_fd) &&
	       !tdma_free(imported) && finish_fences(self) && !tdma_trim(self->a);
}

static void call_sharing(STATE *self)
{
	int fd;

	CALL(self->options.provider ? FAILS : SUCCEEDS, share(self));
	CALL(FAILS, tdma_alloc_shared(self->a, LIMIT, &fd));
	CALL(FAILS, tdma_alloc_shared(self->a, 0, &fd));
	CALL(FAILS, tdma_alloc_shared(self->a, 1, NULL));
	CALL(FAILS, tdma_import(self->a, self->null_fd, 0));
	CALL(FAILS, tdma_import(self->a, -1, 0));
	CALL(FAILS, tdma_import(NULL, -1, 0));
	CALL(self->options.hooks ? SUCCEEDS : FAILS, !tdma_set_read_only_hook(self->a, on_grant));
	CALL(FAILS, !tdma_set_read_only_hook(NULL, on_grant));
}

static void call_fences(STATE *self)
{
	CALL(SUCCEEDS, !tdma_add_fence(self->small, is_done, &self->fence_done));
	CALL(FAILS, !tdma_add_fence(self->small, NULL, NULL));
	CALL(FAILS, !tdma_add_fence(self, is_done, NULL));
	CALL(SUCCEEDS, !tdma_add_stream_fence(self->small, 1, is_done, &self->fence_done));
	CALL(FAILS, !tdma_add_stream_fence(self, 1, is_done, NULL));
	CALL(SUCCEEDS, !tdma_add_fence_fd(self->small, self->fence_fd));
	CALL(FAILS, !tdma_add_fence_fd(self->small, -1));
	CALL(FAILS, !tdma_add_fence_fd(self, self->fence_fd));
	CALL(SUCCEEDS, finish_fences(self) && !tdma_synchronize(self->a, -1));
	CALL(WAITS, !tdma_synchronize(self->a, 200));
	CALL(FAILS, !tdma_synchronize(NULL, 0));
	CALL(SUCCEEDS, !tdma_detach(self->a));
	CALL(FAILS, !tdma_detach(NULL));
	CALL(FAILS, !tdma_detach(self->a) && !tdma_synchronize(self->a, 0));
	CALL(FAILS, !tdma_detach(self->a) && !tdma_add_fence_fd(self->small, self->fence_fd));
	CALL(FAILS, !tdma_detach(self->a) && !tdma_check(self->a));
}

static void call_debugging(STATE *self)
{
	CALL(SUCCEEDS,
	     !tdma_get_stats(self->a, SIZED(tdma_stats, sizeof(struct tdma_stats))) &&
	     !tdma_clear_stats(self->a) && !tdma_check(self->a));
	CALL(FAILS, tdma_get_stats(self->a, SIZED(tdma_stats, TOO_MUCH)) != -EINVAL);
	CALL(FAILS, !tdma_get_stats(self->a, NULL));
	CALL(FAILS, !tdma_clear_stats(NULL));
	CALL(FAILS, !tdma_check(NULL));
	CALL(SUCCEEDS, !tdma_set_reporter(self->a, on_event, NULL) && !tdma_free(self->small));
	CALL(FAILS, !tdma_set_reporter(NULL, NULL, NULL));
	CALL(SUCCEEDS, !tdma_report_leaks(self->a, self->null_fd));
	CALL(FAILS, !tdma_report_leaks(self->a, -1));
	CALL(FAILS, !tdma_report_leaks(NULL, self->null_fd));
	CALL(SUCCEEDS, !tdma_record(self->a, NULL) && !tdma_record(self->a, "/dev/null"));
	CALL(FAILS, !tdma_record(self->a, "/dev/null") && !tdma_record(self->a, "/dev/null"));
	CALL(FAILS, !tdma_record(self->a, NULL) && !tdma_record(self->a, "/dev/null/trace"));
	CALL(FAILS,
	     !tdma_record(self->a, NULL) && !tdma_record(self->a, "/dev/full") &&
	     !tdma_record(self->a, NULL));
	CALL(FAILS, !tdma_record(NULL, NULL));
}

static void call_object_pools(STATE *self)
{
	CALL(SUCCEEDS, tdma_objpool_open(&factory, 0) && tdma_objpool_get(self->objects));
	CALL(FAILS, tdma_objpool_open(NULL, 0));
	CALL(FAILS, tdma_objpool_get(NULL));
	CALL(SUCCEEDS,
	     !tdma_objpool_put(self->objects, tdma_objpool_get(self->objects)) &&
	     !tdma_objpool_put(self->objects, self->object));
	CALL(FAILS, !tdma_objpool_put(self->objects, self));
	CALL(FAILS, !tdma_objpool_put(NULL, self->object));
	CALL_VOID((tdma_objpool_put(self->objects, self->object), tdma_objpool_close(self->objects),
		   self->objects = NULL));
}

static void call_everything(const STATE *fixture)
{
	/* The fixture lies on the stack of the thread that is cancelled. */
	static STATE state;
	STATE *self = memcpy(&state, fixture, sizeof(state));

	call_allocators(self);
	call_buffers(self);
	call_lookups(self);
	call_sharing(self);
	call_fences(self);
	call_debugging(self);
	call_object_pools(self);
}

TEST_F(calls, set_the_last_error_if_and_only_if_they_fail)
{
	call_everything(self);
}

TEST_F(calls, can_be_cancelled_only_while_they_wait)
{
	self->cancelled = true;
	call_everything(self);
}

int main(int argc, char **argv)
{
	setenv("TDMA_HOST_SIZE", "64M", 1);
	return test_harness_run(argc, argv);
}
