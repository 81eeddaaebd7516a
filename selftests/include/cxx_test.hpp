/* SPDX-License-Identifier: GPL-2.0-only */
/* Tests of tdma.hpp. kselftest_harness.h is not valid C++, so these use kselftest.h alone. */
#ifndef SELFTESTS_CXX_TEST_HPP
#define SELFTESTS_CXX_TEST_HPP

#include <atomic>
#include <vector>

#include <kselftest.h>
#include <tdma/tdma.hpp>

constexpr size_t MIB = 1 << 20;

/* Each test gets an allocator, @a, which must be empty and pass tdma_check() afterwards. */
#define TEST(name)								\
	static void name(const tdma::Allocator &a);				\
	static const bool name##_is_listed = (tests.push_back({ #name, name }), true); \
	static void name(const tdma::Allocator &a)

#define EXPECT(...) expect(bool(__VA_ARGS__), #__VA_ARGS__, __LINE__)

struct Test {
	const char *name;
	void (*run)(const tdma::Allocator &a);
};

static std::vector<Test> tests;
static std::atomic<bool> test_failed;

inline void expect(bool held, const char *condition, int line)
{
	if (held)
		return;
	ksft_print_msg("line %d: expected %s\n", line, condition);
	test_failed = true;
}

/* Returns the Exception that @call throws, if it does. */
template <class Exception, class F> std::optional<Exception> thrown_by(F call)
{
	try {
		(void)call();
	} catch (const Exception &exception) {
		return exception;
	}
	return std::nullopt;
}

inline tdma_stats stats_of(const tdma::Allocator &a)
{
	tdma_stats stats{};

	stats.size = sizeof(stats);
	EXPECT(!tdma_get_stats(a.get(), &stats));
	return stats;
}

inline tdma_options limited_to(size_t limit)
{
	tdma_options options{};

	options.limit = limit;
	return options;
}

inline int run_tests() noexcept
{
	ksft_print_header();
	ksft_set_plan(tests.size());
	for (const Test &test : tests) {
		test_failed = false;
		try {
			const tdma::Allocator a{ tdma_options{} };

			test.run(a);
			EXPECT(!tdma_check(a.get()) && !tdma_trim(a.get()));
			EXPECT(stats_of(a).bytes_reserved == 0);
		} catch (const std::exception &exception) {
			expect(false, exception.what(), 0);
		}
		ksft_test_result(!test_failed, "%s\n", test.name);
	}
	ksft_finished();
}

#endif /* SELFTESTS_CXX_TEST_HPP */
