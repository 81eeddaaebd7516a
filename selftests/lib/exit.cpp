// SPDX-License-Identifier: GPL-2.0-only
/* The library at a process's exit. An argument says how many runs to make instead of 200. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "cxx_test.hpp"

/* Constructed before main() uses the library, so destroyed after the library's exit handlers. */
static struct LateUser {
	tdma::Ptr<char[]> small, large;
	tdma_allocator *open = nullptr;

	~LateUser()
	{
		if (small && (small[0] != 1 || large[0] != 2))
			_exit(1);
		if (tdma_free(small.release()) || tdma_free(large.release()))
			_exit(2);
		if (open && !tdma_alloc(open, 100, 0))
			_exit(3);
	}
} late_user;

static int many_runs = 200;

static bool exits_silently(void (*body)(), int runs)
{
	const int output = memfd_create("output", 0);
	int status = 0;

	fflush(stdout);
	for (int run = 0; run < runs && !status; run++) {
		const pid_t child = fork();

		if (!child) {
			dup2(output, STDOUT_FILENO);
			dup2(output, STDERR_FILENO);
			body();
			exit(0);
		}
		if (waitpid(child, &status, 0) != child)
			status = -1;
	}
	const off_t written = lseek(output, 0, SEEK_END);

	close(output);
	if (status || written)
		ksft_print_msg("wait status %#x, %jd bytes of output\n", status, intmax_t(written));
	return !status && !written;
}

static void keep_buffers_past_close()
{
	const tdma::Allocator a{ tdma_options{} };

	late_user.small = a.make_array<char>(100);
	late_user.large = a.make_array<char>(MIB);
	late_user.small[0] = 1;
	late_user.large[0] = 2;
}

TEST(a_static_destructor_frees_after_close)
{
	EXPECT(exits_silently(keep_buffers_past_close, many_runs));
}

TEST(a_static_destructor_allocates)
{
	EXPECT(exits_silently([] { late_user.open = tdma_default(); }, 1));
}

static void outlive_the_runtime()
{
	static tdma_hooks hooks = {
		[](void *, tdma_grant *) { return 0; },
		[](void *, const tdma_grant *) { abort(); },
		nullptr,
	};
	static bool shut_down;
	tdma_options options{};

	options.hooks = &hooks;
	const tdma::Allocator a(options);

	late_user.large = a.make_array<char>(MIB);
	tdma_add_fence(late_user.large.get(),
		       [](void *) { return shut_down ? abort(), true : false; }, nullptr);
	tdma_detach(a.get());
	shut_down = true;
}

TEST(nothing_calls_a_runtime_that_has_shut_down)
{
	EXPECT(exits_silently(outlive_the_runtime, 1));
}

int main(int argc, char **argv)
{
	if (argc > 1)
		many_runs = atoi(argv[1]);
	return run_tests();
}
