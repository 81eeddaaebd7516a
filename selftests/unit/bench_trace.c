// SPDX-License-Identifier: GPL-2.0-only
/* The benchmarks' trace reader. */
#include <kselftest_harness.h>

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../bench/csv.c"
#include "../bench/trace.c"
/* NOLINTEND(bugprone-suspicious-include) */

#define CLEAN HEADER "\nb,2,5,30\na,0,2,100\nc,2,3,80\n"

/* The copy has no terminator, so that ASan sees a read past its end. */
static bool parse(struct trace *trace, const char *text, size_t length, struct trace_error *error)
{
	char *copy = memcpy(xcalloc(length, 1), text, length);
	bool good = trace_parse(trace, copy, length, error);

	free(copy);
	return good;
}

TEST(every_spelling_gives_the_same_events)
{
	static const char *const spellings[] = {
		CLEAN,
		BOM CLEAN,
		HEADER "\r\nb,2,5,30\r\na,0,2,100\r\nc,2,3,80\r\n",
		HEADER "\rb,2,5,30\ra,0,2,100\rc,2,3,80",
		"\n\x20\n" HEADER "\n\nb,2,5,30\n,,,\na,0,2,100\n\t\nc,2,3,80\n\n",
		"size,upper,id,lower\n30,5,b,2\n100,2,a,0\n80,3,c,2\n",
		"ID; Lower; Upper; Size\nb; 2; 5; 30\na; 0; 2; 100\nc; 2; 3; 80\n",
		"id\tlower\tupper\tsize\nb\t2\t5\t30\na\t0\t2\t100\nc\t2\t3\t80\n",
		"\"id\",lower,upper,size\n\"b,\"\"1\",2,5,\"30\"\na,0,2,100\nc,2,3,080\n",
		",id,lower,note,upper,size\n0,b,2,\"x,y\",5,30\n1,a,0,,2,100\n2,c,2,z,3,80\n",
		HEADER "\nb,2.0,5.0,30.0\na,0.0,2.0,100.0\nc,2.0,3.0,80.0\n",
		CLEAN "never live,1,1,999\n",
	};
	/* At time 2 the free comes first, and then the allocations in the file's order. */
	static const struct trace_event expected[] = {
		{ 0, 100, 1, false }, { 2, 100, 1, true }, { 2, 30, 0, false },
		{ 2, 80, 2, false }, { 3, 80, 2, true }, { 5, 30, 0, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		struct trace_error error;
		struct trace trace;

		ASSERT_TRUE(parse(&trace, spellings[i], strlen(spellings[i]), &error))
			TH_LOG("spelling %zu, line %zu: %s", i, error.line, error.cause);
		EXPECT_EQ(110, trace.peak_bytes);
		ASSERT_EQ(ARRAY_SIZE(expected), trace.event_count);
		for (size_t j = 0; j < ARRAY_SIZE(expected); j++) {
			EXPECT_EQ(0, compare_events(&expected[j], &trace.events[j]));
			EXPECT_EQ(expected[j].size, trace.events[j].size);
		}
		trace_release(&trace);
	}
}

#define BAD(text, line, cause) { text, sizeof(text) - 1, line, cause }

static const struct {
	const char *text;
	size_t length, line;
	const char *cause;
} malformed[] = {
	BAD("", 1, "empty"),
	BAD("\xff\xfei\0d\0", 1, "UTF-16"),
	BAD("\nid,lower,size\n", 2, "no 'upper' column"),
	BAD("0,0,1,8\n", 1, "no 'id' column"),
	BAD(HEADER ",size\n", 1, "two 'size' columns"),
	BAD(HEADER "\n", 1, "no buffer"),
	BAD(CLEAN "d,0,1\n", 5, "this row has 3"),
	BAD(CLEAN "d,0,1,1,024\n", 5, "this row has 5"),
	BAD(CLEAN "\"d,0,1,8\n", 5, "this row has 1"),
	BAD(CLEAN "\r\n\r\nd,0,,8\n", 7, "upper is empty"),
	BAD(CLEAN ",0,1,8\n", 5, "id is empty"),
	BAD(CLEAN "d,0,1,-8\n", 5, "size '-8' is not a whole number"),
	BAD(CLEAN "d,0,1,1.5e3\n", 5, "size '1.5e3' is not a whole number"),
	BAD(CLEAN "d,0,1,8\0009\n", 5, "is not a whole number"),
	BAD(CLEAN "d,\033[2J,1,8\n", 5, "lower '?[2J'"),
	BAD(CLEAN "d,0,18446744073709551616,8\n", 5, "more than 64 bits"),
	BAD(CLEAN "d,7,6,8\n", 5, "upper 6 is before lower 7"),
	BAD(CLEAN "d,1,9,18446744073709551615\n", 5, "limit of 1 TiB"),
	BAD(CLEAN "d,1,9,1099511627776\n", 5, "limit of 1 TiB"),
	BAD(CLEAN "d,0,1,4.000\n", 5, "is not a whole number"),
	BAD(CLEAN "Total,4,10,210\n", 5, "row of totals"),
	BAD(CLEAN "a,8,9,1\n", 5, "id 'a' is also on line 3"),
};

TEST(a_malformed_trace_gets_its_line_and_cause)
{
	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++) {
		struct trace_error error = {};
		struct trace trace;

		ASSERT_FALSE(parse(&trace, malformed[i].text, malformed[i].length, &error))
			TH_LOG("case %zu was accepted", i);
		EXPECT_TRUE(error.line == malformed[i].line &&
			    strstr(error.cause, malformed[i].cause))
			TH_LOG("case %zu gave line %zu: %s", i, error.line, error.cause);
		EXPECT_EQ(NULL, trace.events);
	}
}

TEST(damaged_text_is_refused_or_frees_all_that_it_allocates)
{
	static const char noise[] = "0199,,;\"\r\n\n \t\xef";
	struct rng rng = rng_seed(1);
	size_t accepted = 0;

	for (int round = 0; round < 20000; round++) {
		struct trace_error error = {};
		char text[] = CLEAN;
		struct trace trace;
		uint64_t live = 0;

		for (int i = 0; i < 2; i++)
			text[rng_below(&rng, sizeof(text))] = noise[rng_below(&rng, sizeof(noise))];
		if (!parse(&trace, text, rng_below(&rng, sizeof(text)), &error)) {
			ASSERT_TRUE(error.line && error.cause[0]);
			continue;
		}
		for (size_t i = 0; i < trace.event_count; i++) {
			uint64_t size = trace.events[i].size;

			live += trace.events[i].frees ? -size : size;
			ASSERT_LE(live, trace.peak_bytes);
		}
		ASSERT_EQ(0, live);
		trace_release(&trace);
		accepted++;
	}
	EXPECT_GT(accepted, 0);
}

TEST(the_message_names_the_file)
{
	static const char text[] = CLEAN "d,0,1,big\n";
	int file = memfd_create("trace", 0), log = memfd_create("log", 0), status;
	char path[32], expected[64], message[256] = {};
	struct trace trace;
	pid_t child;

	ASSERT_EQ((ssize_t)strlen(text), write(file, text, strlen(text)));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	fflush(NULL);
	child = fork();
	if (!child) {
		dup2(log, STDERR_FILENO);
		trace_load(&trace, path);
		_exit(0);
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(2, WEXITSTATUS(status));
	ASSERT_GT(pread(log, message, sizeof(message) - 1, 0), 0);
	snprintf(expected, sizeof(expected), "%s:5: size 'big'", path);
	EXPECT_NE(NULL, strstr(message, expected));
}

TEST_HARNESS_MAIN
