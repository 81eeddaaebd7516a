// SPDX-License-Identifier: GPL-2.0-only
/*
 * Use all of libtdma with its first call into libc failing, then its second, and so on. Each such
 * trial runs in a new process. The library must report the failure or work around it, change no
 * buffer and leak nothing.
 */
#include <sys/eventfd.h>

#include "failing_libc.h"
#include "lib_test.h"

/* End the trial with a message. The parent adds the number of the call that failed. */
#define CHECK(condition) do {								\
	if (!(condition)) {								\
		fprintf(stderr, "# line %d, after %s failed: %s\n", __LINE__,		\
			injection.failed ?: "nothing", #condition);				\
		_exit(1);								\
	}										\
} while (0)

/* A call may fail only after an injected failure. One that returns NULL must set errno. */
#define MAY_FAIL(call)	CHECK(!(call) || injection.failed)
#define CHECKED(call) ({					\
	void *got_ = (errno = 0, (call));		\
							\
	CHECK(got_ || (injection.failed && errno));		\
	got_;						\
})

static const size_t sizes[] = { 1, 1000, 20 * KIB, 300 * KIB, 3 * MIB };

struct buffers {
	char *at[ARRAY_SIZE(sizes)];
};

/* Mark only the two ends, since filling megabytes would take most of the time. */
static void mark(char *buffer, size_t size, char byte)
{
	if (buffer) {
		buffer[0] = byte;
		buffer[size - 1] = byte;
	}
}

static bool is_marked(const char *buffer, size_t size, char byte)
{
	return !buffer || (buffer[0] == byte && buffer[size - 1] == byte);
}

static struct buffers allocate_each_size(struct tdma_allocator *a)
{
	struct buffers buffers;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		buffers.at[i] = CHECKED(tdma_alloc_flags(a, sizes[i], 0, TDMA_ALLOC_ZERO));
		CHECK(is_marked(buffers.at[i], sizes[i], 0));
		mark(buffers.at[i], sizes[i], 'a' + i);
	}
	return buffers;
}

static void free_each_size(const struct buffers *buffers)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		CHECK(is_marked(buffers->at[i], sizes[i], 'a' + i));
		CHECK(!tdma_free(buffers->at[i]));
	}
}

static void resize(struct tdma_allocator *a)
{
	char *buffer = CHECKED(tdma_alloc(a, 100, 0));

	mark(buffer, 100, 'r');
	for (size_t size = 64 * KIB; buffer && size <= 4 * MIB; size *= 8) {
		buffer = CHECKED(tdma_realloc(a, buffer, size, 0)) ?: buffer;
		CHECK(is_marked(buffer, 100, 'r'));
	}
	CHECK(!tdma_free(buffer));
}

static void use_device_calls(struct tdma_allocator *a, bool exportable)
{
	void *buffer = CHECKED(tdma_alloc_flags(a, 1, 0, TDMA_ALLOC_EXCLUSIVE));
	struct tdma_pool_info pool = { .size = sizeof(pool) };
	uint64_t phys;
	int fd = -1;

	if (buffer && on_device()) {
		MAY_FAIL(tdma_get_pool(0, &pool));
		MAY_FAIL(tdma_phys_addr(buffer, &phys, NULL));
		MAY_FAIL(exportable && tdma_export(buffer, 0, &fd));
		close(fd);
	}
	CHECK(!tdma_free(buffer));
}

static void share(struct tdma_allocator *a)
{
	int fd = -1;
	char *made = CHECKED(tdma_alloc_shared(a, 3 * MIB, &fd));
	char *imported = made ? CHECKED(tdma_import(a, fd, 0)) : NULL;
	uint64_t phys;

	close(fd);
	mark(made, 3 * MIB, 's');
	CHECK(is_marked(imported, 3 * MIB, 's'));
	if (imported && on_device()) {
		fd = -1;
		MAY_FAIL(tdma_phys_addr(imported, &phys, NULL));
		MAY_FAIL(tdma_export(imported, 0, &fd));
		close(fd);
	}
	CHECK(!tdma_free(made) && !tdma_free(imported));
}

static void fence(struct tdma_allocator *a)
{
	atomic_bool done = false;
	void *buffer = CHECKED(tdma_alloc(a, 100, 0));
	int event = eventfd(0, EFD_CLOEXEC);

	MAY_FAIL(tdma_add_fence(buffer, flag_is_set, &done));
	MAY_FAIL(tdma_add_fence_fd(buffer, event));
	CHECK(!tdma_free(buffer));
	done = true;
	eventfd_write(event, 1);
	close(event);
	CHECK(!tdma_synchronize(a, PATIENCE_MS));
}

static void use_debugging_calls(struct tdma_allocator *a)
{
	int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct buffers buffers;

	MAY_FAIL(tdma_record(a, "/dev/null"));
	buffers = allocate_each_size(a);
	MAY_FAIL(!tdma_buffer_id(buffers.at[0]));
	MAY_FAIL(tdma_report_leaks(a, sink));
	free_each_size(&buffers);
	MAY_FAIL(tdma_record(a, NULL));
	close(sink);
}

/* With no memory for its copy the child may crash, but must never write to the parent's buffers. */
static void fork_and_scribble(struct tdma_allocator *a, const struct buffers *buffers, bool copy)
{
	pid_t child;
	int status;

	IN_CHILD(child) {
		struct buffers own = allocate_each_size(a);

		signal(SIGSEGV, SIG_DFL);
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			CHECK(is_marked(buffers->at[i], sizes[i], 'a' + i));
			mark(copy ? buffers->at[i] : NULL, sizes[i], 0);
		}
		free_each_size(&own);
	}
	status = wait_for(child);
	CHECK(!status || (injection.first && status == 128 + SIGSEGV));
}

static void *make_object(void *context)
{
	return malloc(1);
}

static void destroy_object(void *context, void *object)
{
	free(object);
}

static void borrow_objects(void)
{
	const struct tdma_factory factory = { .create = make_object, .destroy = destroy_object };
	struct tdma_objpool *pool = CHECKED(tdma_objpool_open(&factory, 0));
	void *object = pool ? CHECKED(tdma_objpool_get(pool)) : NULL;

	CHECK(!object || !tdma_objpool_put(pool, object));
	tdma_objpool_close(pool);
}

static void use_library(const struct tdma_options *options)
{
	struct tdma_allocator *a = CHECKED(tdma_open(options));
	struct buffers buffers;

	if (!a)
		return;
	buffers = allocate_each_size(a);
	resize(a);
	use_device_calls(a, !options->reserve);
	share(a);
	fence(a);
	use_debugging_calls(a);
	fork_and_scribble(a, &buffers, options->flags & TDMA_OPEN_FORK_COPY);
	borrow_objects();
	CHECK(!tdma_check(a));
	free_each_size(&buffers);
	MAY_FAIL(tdma_trim(a));
	CHECK(!stats_of(a).bytes_in_use);
	tdma_close(a);
}

static long hooked_bytes;

static int hook_grant(void *context, struct tdma_grant *grant)
{
	if (fails("a grant hook", 0))
		return -EIO;
	hooked_bytes += grant->length;
	return 0;
}

static void hook_release(void *context, const struct tdma_grant *grant)
{
	hooked_bytes -= grant->length;
}

static const struct tdma_hooks hooks = { .grant = hook_grant, .release = hook_release };

FIXTURE(calls) {};

FIXTURE_VARIANT(calls) {
	struct tdma_options options;
	bool all_after;
};

FIXTURE_VARIANT_ADD(calls, plain) {};
FIXTURE_VARIANT_ADD(calls, for_good) { .options.flags = TDMA_OPEN_FORK_COPY, .all_after = true };
FIXTURE_VARIANT_ADD(calls, debug) { .options.flags = TDMA_OPEN_FORK_COPY | TDMA_OPEN_DEBUG };
FIXTURE_VARIANT_ADD(calls, hooks) { .options.hooks = &hooks };
FIXTURE_VARIANT_ADD(calls, reserve) { .options = { .hooks = &hooks, .reserve = 16 * MIB } };

FIXTURE_SETUP(calls) {}
FIXTURE_TEARDOWN(calls) {}

/*
 * What a process holds after a trial. The library never frees a few tables, so a trial is compared
 * with one in which nothing failed.
 */
struct usage {
	bool injected;		/* false if the trial made fewer calls than planned */
	long blocks;
	int lowest_free_fd;
	long mapped_bytes;
};

/*
 * The library keeps a lookup table for each 4 GiB of address space that it has ever used. So
 * start its mappings on such a boundary: placed at random, they would need a second table in some
 * trials and not in others, which would look like a leak.
 */
static void start_mappings_on_a_boundary(void)
{
	const size_t span = (size_t)1 << (sizeof(void *) < 8 ? 28 : 32);
	char *space = mmap(NULL, 3 * span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			   -1, 0);

	CHECK(space != MAP_FAILED && !munmap(space, 3 * span));
	next_address = space + -(uintptr_t)space % span;
}

/* Run once with failures, and then once without, which must work as if there had been none. */
static void run_trial(struct tdma_options options, struct injection planned, struct usage *usage)
{
	options.size = sizeof(options);
	start_mappings_on_a_boundary();
	injection = planned;
	use_library(&options);
	usage->injected = injection.failed;
	injection = (struct injection){};
	use_library(&options);
	/* Fail once, so that every trial has allocated the buffer for the thread's last error. */
	CHECK(!tdma_alloc(NULL, 1, 0));

	CHECK(!hooked_bytes);
	usage->blocks = live_blocks;
	usage->lowest_free_fd = dup(0);
	usage->mapped_bytes = number_in("/proc/self/statm", "") * getpagesize();
}

TEST_F_TIMEOUT(calls, each_fails_cleanly, 900)
{
	struct usage *usage = shared_memory(sizeof(*usage)), clean = {};
	struct injection planned = { .all_after = variant->all_after };
	pid_t child;

	for (; !planned.first || planned.first == 1 || usage->injected; planned.first++) {
		IN_CHILD(child)
			run_trial(variant->options, planned, usage);
		ASSERT_EQ(0, wait_for(child))
			TH_LOG("with call %ld failing", planned.first);
		if (!planned.first)
			clean = *usage;
		ASSERT_TRUE(usage->blocks <= clean.blocks &&
			    usage->lowest_free_fd == clean.lowest_free_fd &&
			    usage->mapped_bytes < clean.mapped_bytes + (long)GRANULE)
			TH_LOG("call %ld left %ld blocks, %d descriptors and %ld mapped bytes",
			       planned.first, usage->blocks - clean.blocks,
			       usage->lowest_free_fd - clean.lowest_free_fd,
			       usage->mapped_bytes - clean.mapped_bytes);
	}
	TH_LOG("%ld calls failed in turn", planned.first - 2);
	EXPECT_LT(20, planned.first);
}

int main(int argc, char **argv)
{
	return run_in_small_pool(argc, argv);
}
