// SPDX-License-Identifier: GPL-2.0-only
/* tdma::Context, and fences in C++. */
#include <string>

#include "cxx_test.hpp"

/* A device's queue. Each fence is done once the work queued before it is. */
struct Queue {
	int queued = 0, finished = 0;

	tdma::Stream stream()
	{
		return [this] { return [this, last = queued] { return finished >= last; }; };
	}
};

TEST(allocations_are_zeroed)
{
	const tdma::Context context(a);

	for (int round = 0; round < 2; round++) {
		int *numbers = context.allocate<int>(1000);

		EXPECT(std::count(numbers, numbers + 1000, 0) == 1000);
		std::fill_n(numbers, 1000, -1);
		EXPECT(context.deallocate(numbers) == 0);
	}
}

TEST(the_generator_is_seeded_once)
{
	tdma::Context seeded(a, 0), unseeded(a), also_unseeded(a);
	std::mt19937 reference(0);

	for (int i = 0; i < 3; i++)
		EXPECT(seeded.random()() == reference());
	EXPECT(unseeded.random() != also_unseeded.random());
}

TEST(plain_types_are_copied_as_bytes)
{
	const double from[] = { 1.5, 2.5, 3.5 };
	const auto to = a.make_array<double>(3, 0, TDMA_ALLOC_ZERO);
	constexpr tdma::Type type = tdma::Type::of<double>();

	tdma::Context::copy_bytes(to.get(), from, sizeof(double));
	EXPECT(to[0] == 1.5 && to[1] == 0);
	tdma::Context::copy(to.get(), from, 2);
	EXPECT(to[1] == 2.5 && to[2] == 0);
	tdma::Context::copy_items(type, to.get(), from, 3);
	EXPECT(to[2] == 3.5);

	tdma::Context::copy<double>(nullptr, nullptr, 0);
	EXPECT(thrown_by<std::bad_array_new_length>([&] {
		tdma::Context::copy_items(type, to.get(), from, SIZE_MAX / 4);
	}));
}

TEST(other_types_are_copied_by_assignment)
{
	const std::string from[] = { std::string(100, 'a'), std::string(100, 'b') };
	const auto to = a.make_array<std::string>(2);

	tdma::Context::copy(to.get(), from, 1);
	EXPECT(to[0] == from[0] && to[0].data() != from[0].data() && to[1].empty());
	tdma::Context::copy_items(tdma::Type::of<std::string>(), to.get(), from, 2);
	EXPECT(to[1] == from[1] && to[1].data() != from[1].data());
}

TEST(a_free_waits_behind_the_stream_that_was_current)
{
	tdma::Context context(a);
	Queue first, second;

	first.queued = second.queued = 1;
	EXPECT(!context.set_stream(first.stream()));
	EXPECT(context.deallocate(context.allocate<char>(MIB)) == 0);
	EXPECT(context.set_stream(second.stream()));
	EXPECT(context.deallocate(context.allocate<char>(2 * MIB)) == 0);
	context.set_stream(nullptr);
	EXPECT(context.deallocate(context.allocate<char>(4 * MIB)) == 0);
	EXPECT(stats_of(a).bytes_fenced == 3 * MIB);

	/* Work queued after the free does not hold it. */
	second.queued = 2;
	second.finished = 1;
	EXPECT(context.synchronize(10) == -ETIMEDOUT);
	EXPECT(stats_of(a).bytes_fenced == MIB);
	first.finished = 1;
	EXPECT(context.synchronize() == 0);
	EXPECT(stats_of(a).bytes_fenced == 0);
}

TEST(only_the_oldest_fence_of_a_stream_is_polled)
{
	tdma::Context context(a), other(a);
	int added = 0, newest_polled = 0;
	bool finished = false;
	Queue idle;

	context.set_stream([&] {
		return [&, index = added++] {
			newest_polled = std::max(newest_polled, index);
			return finished;
		};
	});
	other.set_stream(idle.stream());
	for (int i = 0; i < 100; i++)
		EXPECT(context.deallocate(context.allocate<char>(1024)) == 0);
	EXPECT(other.deallocate(other.allocate<char>(MIB)) == 0);
	EXPECT(tdma_trim(a.get()) == 0 && stats_of(a).bytes_fenced == 100 * 1024UL);
	EXPECT(newest_polled == 0);
	finished = true;
	EXPECT(context.synchronize(0) == 0 && stats_of(a).bytes_fenced == 0);
}

TEST(synchronize_waits_for_the_stream_though_nothing_was_freed)
{
	using namespace std::chrono;
	const auto done_at = steady_clock::now() + 100ms;
	tdma::Context context(a);

	context.set_stream([] { return [] { return false; }; });
	EXPECT(context.synchronize(0) == -ETIMEDOUT && context.synchronize(10) == -ETIMEDOUT);
	context.set_stream([&] { return [&] { return steady_clock::now() >= done_at; }; });
	EXPECT(context.synchronize() == 0 && steady_clock::now() >= done_at);
}

TEST(a_fence_is_destroyed_when_it_is_done_or_refused)
{
	const auto buffer = a.make<int>();
	const auto done = std::make_shared<bool>(false);

	EXPECT(tdma::add_fence(buffer.get(), nullptr) == -EINVAL);
	EXPECT(tdma::add_fence(done.get(), [done] { return *done; }) == -EINVAL);
	EXPECT(tdma::add_fence(buffer.get(), [done] { return *done; }) == 0);
	EXPECT(done.use_count() == 2);
	*done = true;
	EXPECT(tdma_synchronize(a.get(), 0) == 0 && done.use_count() == 1);
}

TEST(what_cannot_be_fenced_is_not_freed)
{
	tdma::Context context{ tdma::Allocator(tdma_options{}) };
	int *numbers = context.allocate<int>(1);
	Queue queue;

	context.set_stream(queue.stream());
	tdma_detach(context.allocator().get());
	EXPECT(context.deallocate(numbers) == -ENODEV && tdma_owns(nullptr, numbers));
	context.set_stream(nullptr);
	EXPECT(context.deallocate(numbers) == 0);
}

int main()
{
	return run_tests();
}
