// SPDX-License-Identifier: GPL-2.0-only
/*
 * ASan and Valgrind detect misuse of buffers. The program runs itself again to make one mistake:
 * under ASan if it was built with it, and otherwise under Valgrind.
 */
#include "lib_test.h"

#define CAUGHT		42
#define NO_CHECKER	127

#ifdef __SANITIZE_ADDRESS__
#define CHECKER		"env"
#define OPTIONS		"ASAN_OPTIONS=exitcode=42:symbolize=0"
#define COMPLAINT	"WRITE of size 1"
#else
#define CHECKER		"valgrind"
#define OPTIONS		"-q", "--error-exitcode=42", "--read-inline-info=no"
#define COMPLAINT	"Invalid write of size 1"
#endif

/* The copy also reads the bytes around @buffer, which the program may not. */
static bool survives_a_fork(const char *buffer, size_t size)
{
	pid_t child = fork();

	if (!child)
		_exit(!all_bytes(buffer, size, 0));
	return !wait_for(child);
}

/* The buffer has live neighbours, so that only slack or a red zone can catch an overrun. */
static int make_mistake(const char *mistake, size_t size)
{
	struct tdma_allocator *a = OPEN_WITH(.backend = TDMA_BACKEND_HOST, .host_size = SMALL_POOL,
					     .flags = TDMA_OPEN_FORK_COPY |
						      (size % 64 ? 0 : TDMA_OPEN_DEBUG));
	void *buffers[3];
	char *buffer;

	if (alloc_until_full(a, size, buffers, 3) != 3)
		return 1;
	buffer = buffers[1];
	if (!strcmp(mistake, "overrun"))
		buffer[size] = 1;
	memset(buffer, 1, tdma_allocated_size(buffer));
	if (free_all(buffers, 3))
		return 1;
	if (!strcmp(mistake, "use-after-free"))
		buffer[size / 2] = 1;

	buffer = tdma_realloc(a, tdma_calloc(a, 1, size), 2 * size, 0);
	if (!buffer || !all_bytes(buffer, size, 0))
		return 1;
	if (!strcmp(mistake, "none") && size < MIB && !survives_a_fork(buffer, size))
		return 1;
	buffer[2 * size - 1] = 1;
	tdma_free(buffer);
	tdma_close(a);
	return 0;
}

FIXTURE(checker) {
};

FIXTURE_VARIANT(checker) {
	const char *size;
};

FIXTURE_VARIANT_ADD(checker, small) { "250" };
FIXTURE_VARIANT_ADD(checker, large) { "2097150" };
FIXTURE_VARIANT_ADD(checker, red_zone) { "256" };

FIXTURE_SETUP(checker)
{
}

FIXTURE_TEARDOWN(checker)
{
}

static void expect_exit_status(struct __test_metadata *_metadata, const char *mistake,
			       const char *size, int expected)
{
	char *program = realpath("/proc/self/exe", NULL);
	int output = memfd_create("output", 0);
	pid_t child;
	int status;

	IN_CHILD(child) {
		dup2(output, STDERR_FILENO);
		execlp(CHECKER, CHECKER, OPTIONS, program, "--mistake", mistake, size, NULL);
		_exit(NO_CHECKER);
	}
	status = wait_for(child);
	free(program);
	if (status == NO_CHECKER)
		SKIP(return, CHECKER " is not installed");
	EXPECT_EQ(expected, status)
		TH_LOG("%s", text_of(output));
	if (expected == CAUGHT)
		EXPECT_HAS(text_of(output), COMPLAINT);
}

TEST_F(checker, passes_a_correct_program)
{
	expect_exit_status(_metadata, "none", variant->size, 0);
}

TEST_F(checker, catches_an_overrun)
{
	expect_exit_status(_metadata, "overrun", variant->size, CAUGHT);
}

TEST_F(checker, catches_a_use_after_free)
{
	expect_exit_status(_metadata, "use-after-free", variant->size, CAUGHT);
}

int main(int argc, char **argv)
{
	setenv("TDMA_HOST_SHARED", "1", 1);
	if (argc == 4 && !strcmp(argv[1], "--mistake"))
		return make_mistake(argv[2], strtoul(argv[3], NULL, 10));
	return test_harness_run(argc, argv);
}
