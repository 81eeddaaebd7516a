// SPDX-License-Identifier: GPL-2.0-only
/* The reporter, the leak report and the recorder. */
#include <inttypes.h>

#include "lib_test.h"

struct event_log {
	struct tdma_event events[4];
	size_t count;
};

static void log_event(void *context, const struct tdma_event *event)
{
	struct event_log *log = context;

	log->events[log->count++ % ARRAY_SIZE(log->events)] = *event;
}

static struct tdma_event describe(void *ptr)
{
	return (struct tdma_event){
		ptr, tdma_requested_size(ptr), tdma_allocated_size(ptr), tdma_buffer_id(ptr), false
	};
}

static bool matches(const struct tdma_event *event, const struct tdma_event *buffer, bool freed)
{
	return event->ptr == buffer->ptr && event->requested_size == buffer->requested_size &&
	       event->allocated_size == buffer->allocated_size && event->id == buffer->id &&
	       event->freed == freed;
}

TEST_F(lib, the_reporter_hears_of_warm_buffers_while_it_is_set)
{
	for (size_t i = 0; i < SAMPLE_COUNT; i++) {
		struct event_log log = { 0 };
		struct tdma_event buffer;

		EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, sample_sizes[i], 0)));
		EXPECT_EQ(0, tdma_set_reporter(self->a, log_event, &log));
		buffer = describe(tdma_alloc(self->a, sample_sizes[i], 0));
		EXPECT_EQ(0, tdma_free(buffer.ptr));
		EXPECT_EQ(-EINVAL, tdma_free(buffer.ptr));
		EXPECT_EQ(NULL, tdma_alloc(self->a, SIZE_MAX, 0));
		EXPECT_EQ(0, tdma_set_reporter(self->a, NULL, NULL));
		EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, sample_sizes[i], 0)));

		EXPECT_EQ(2, log.count);
		EXPECT_TRUE(matches(&log.events[0], &buffer, false));
		EXPECT_TRUE(matches(&log.events[1], &buffer, true));
	}
}

TEST_F(lib, a_resize_is_one_free_and_one_allocation)
{
	static const size_t sizes[] = { 110, 4 * MIB, 6 * MIB, 3 * MIB };
	struct tdma_event before = describe(tdma_alloc(self->a, 100, 0)), after;
	struct event_log log;

	EXPECT_EQ(0, tdma_set_reporter(self->a, log_event, &log));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++, before = after) {
		int free_at;

		log.count = 0;
		after = describe(tdma_realloc(self->a, before.ptr, sizes[i], 0));
		ASSERT_EQ(2, log.count);
		/* In place, the free must come first, for reporters that index by address. */
		free_at = after.ptr != before.ptr && log.events[1].freed;
		EXPECT_TRUE(matches(&log.events[free_at], &before, true));
		EXPECT_TRUE(matches(&log.events[!free_at], &after, false));
	}
	EXPECT_EQ(0, tdma_free(after.ptr));
}

TEST_F(lib, the_leak_report_lists_exactly_the_live_buffers)
{
	int fd = memfd_create("leaks", 0);
	void *buffers[2 * SAMPLE_COUNT];
	char address[32];

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffers[i] = tdma_alloc(self->a, sample_sizes[i % SAMPLE_COUNT], 0);
	EXPECT_EQ(0, free_all(buffers + SAMPLE_COUNT, SAMPLE_COUNT));
	EXPECT_EQ(-EBADF, tdma_report_leaks(self->a, -1));
	EXPECT_EQ(0, tdma_report_leaks(self->a, fd));

	EXPECT_EQ(SAMPLE_COUNT + 1, occurrences(text_of(fd), "\n"));
	EXPECT_HAS(text_of(fd), "5242887");
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		snprintf(address, sizeof(address), "%p", buffers[i]);
		EXPECT_EQ(i < SAMPLE_COUNT, occurrences(text_of(fd), address));
	}

	EXPECT_EQ(0, free_all(buffers, SAMPLE_COUNT));
	EXPECT_EQ(0, ftruncate(fd, 0));
	EXPECT_EQ(0, tdma_report_leaks(self->a, fd));
	EXPECT_STREQ("", text_of(fd));
}

TEST_F(lib, a_name_cannot_forge_lines_in_the_leak_report)
{
	struct tdma_allocator *a = OPEN_WITH(.name = "x\ny\033[2J%n");
	void *buffer = tdma_alloc(a, 1, 0);
	int fd = memfd_create("leaks", 0);

	EXPECT_EQ(0, tdma_report_leaks(a, fd));
	EXPECT_EQ(2, occurrences(text_of(fd), "\n"));
	EXPECT_EQ(0, occurrences(text_of(fd), "\033"));
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, a, 0);
}

struct lifetime {
	uint64_t id, lower, upper, size;
};

/* Returns a lifetime of zeroes if the trace has no row with @size. */
static struct lifetime find_row(const char *trace, uint64_t size)
{
	struct lifetime row;

	for (trace = strchr(trace, '\n'); trace; trace = strchr(trace + 1, '\n'))
		if (sscanf(trace, "%" SCNu64 ",%" SCNu64 ",%" SCNu64 ",%" SCNu64,
			   &row.id, &row.lower, &row.upper, &row.size) == 4 && row.size == size)
			return row;
	return (struct lifetime){ 0 };
}

TEST_F(lib, the_recorder_keeps_the_order_of_lifetimes)
{
	void *earlier = tdma_alloc(self->a, 11, 0), *first, *second, *unfreed;
	struct lifetime a, b, c;
	int fd = memfd_create("trace", 0);

	ASSERT_EQ(0, tdma_record(self->a, path_of_fd(fd)));
	EXPECT_EQ(-EBUSY, tdma_record(self->a, path_of_fd(fd)));
	first = tdma_alloc(self->a, 100, 0);
	second = tdma_alloc(self->a, 3 * MIB, 0);
	EXPECT_EQ(0, tdma_free(earlier));
	EXPECT_EQ(0, tdma_free(first));
	unfreed = tdma_alloc(self->a, 101, 0);
	EXPECT_EQ(0, tdma_free(second));
	EXPECT_EQ(0, tdma_record(self->a, NULL));
	EXPECT_EQ(0, tdma_free(unfreed));

	EXPECT_EQ(0, strncmp("id,lower,upper,size\n", text_of(fd), 20));
	a = find_row(text_of(fd), 100);
	b = find_row(text_of(fd), 3 * MIB);
	c = find_row(text_of(fd), 101);
	EXPECT_TRUE(a.id != b.id && b.id != c.id && a.id != c.id);
	EXPECT_TRUE(a.lower < b.lower && b.lower < a.upper && a.upper <= c.lower &&
		    c.lower < b.upper && b.upper <= c.upper)
		TH_LOG("%s", text_of(fd));
}

TEST_F(lib, the_recorder_and_the_reporter_work_together)
{
	struct event_log log = { 0 };
	int fd = memfd_create("trace", 0);

	EXPECT_EQ(0, tdma_set_reporter(self->a, log_event, &log));
	ASSERT_EQ(0, tdma_record(self->a, path_of_fd(fd)));
	for (int i = 0; i < 500; i++) {
		if (i == 300)
			tdma_set_reporter(self->a, NULL, NULL);
		EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 100, 0)));
	}
	tdma_close(self->a);
	self->a = NULL;
	EXPECT_EQ(600, log.count);
	EXPECT_EQ(500, occurrences(text_of(fd), ",100\n"));
}

TEST_F(lib, a_child_does_not_write_to_its_parents_trace)
{
	int fd = memfd_create("trace", 0);
	pid_t child;

	ASSERT_EQ(0, tdma_record(self->a, path_of_fd(fd)));
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 100, 0)));
	fflush(stdout);
	IN_CHILD(child) {
		tdma_free(tdma_alloc(self->a, 200, 0));
		tdma_close(self->a);
		fflush(NULL);
	}
	EXPECT_EQ(0, wait_for(child));
	EXPECT_EQ(0, tdma_record(self->a, NULL));
	EXPECT_EQ(2, occurrences(text_of(fd), "\n"));
}

/* No fixture: its allocator would be opened before TDMA_RECORD is set. */
TEST(the_environment_records_a_program_that_never_closes)
{
	int fd = memfd_create("trace", 0);
	pid_t child;

	setenv("TDMA_RECORD", path_of_fd(fd), 1);
	fflush(stdout);
	IN_CHILD(child) {
		struct tdma_allocator *a = tdma_open(NULL);

		tdma_free(tdma_alloc(a, 100, 0));
		exit(!tdma_alloc(a, 3 * MIB, 0));
	}
	EXPECT_EQ(0, wait_for(child));
	EXPECT_STREQ("id,lower,upper,size\n0,1,2,100\n1,3,4,3145728\n", text_of(fd));

	setenv("TDMA_RECORD", "/no/such/folder/trace.csv", 1);
	EXPECT_FAILS(tdma_open(NULL), ENOENT, "TDMA_RECORD");
}

static const char *read_and_unlink(const char *path)
{
	const char *text = text_at(path);

	unlink(path);
	return text;
}

TEST(two_allocators_never_write_to_one_trace)
{
	char path[] = "/tmp/tdma-trace-XXXXXX", other[64];
	struct tdma_allocator *first, *second;

	close(mkstemp(path));
	setenv("TDMA_RECORD", path, 1);
	first = tdma_open(NULL);
	second = tdma_open(NULL);
	EXPECT_EQ(0, tdma_free(tdma_alloc(first, 100, 0)));
	EXPECT_EQ(0, tdma_free(tdma_alloc(second, 200, 0)));
	EXPECT_EQ(0, tdma_record(second, NULL));
	EXPECT_EQ(-EBUSY, tdma_record(second, path));
	tdma_close(first);
	tdma_close(second);

	snprintf(other, sizeof(other), "%s.%d.1", path, getpid());
	EXPECT_STREQ("id,lower,upper,size\n0,1,2,100\n", read_and_unlink(path));
	EXPECT_STREQ("id,lower,upper,size\n0,1,2,200\n", read_and_unlink(other));
}

TEST_F(lib, a_trace_that_cannot_be_written_is_an_error)
{
	int err;

	EXPECT_EQ(-ENOENT, tdma_record(self->a, "/no/such/folder/trace.csv"));
	err = tdma_record(self->a, "/dev/full");
	EXPECT_EQ(0, tdma_free(tdma_alloc(self->a, 100, 0)));
	EXPECT_EQ(-ENOSPC, err ?: tdma_record(self->a, NULL));
}

TEST_HARNESS_MAIN
