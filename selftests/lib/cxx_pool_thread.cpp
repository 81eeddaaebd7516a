// SPDX-License-Identifier: GPL-2.0-only
/* tdma::Pool. */
#include "cxx_test.hpp"

struct Workspace {
	tdma::Ptr<char[]> bytes;
	int borrowers = 0;
};

using Pool = tdma::Pool<Workspace>;

/* Each object holds a buffer, so the allocator's counters tell how many were made and are left. */
static std::unique_ptr<Workspace> make_workspace(const tdma::Allocator &a)
{
	auto workspace = std::make_unique<Workspace>();

	workspace->bytes = a.make_array<char>(64);
	return workspace;
}

static Pool::Factory factory(const tdma::Allocator &a)
{
	return [&a] { return make_workspace(a); };
}

TEST(a_pointer_returns_its_object)
{
	Pool pool(factory(a), 1);
	Pool::Ptr borrowed = pool.get();
	const Workspace *first = borrowed.get();

	borrowed.reset();
	{
		const std::shared_ptr<Workspace> again = pool.get();
		const Pool::Ptr second = pool.get();

		EXPECT(again.get() == first && second.get() != first);
	}
	EXPECT(stats_of(a).allocations == 2 && stats_of(a).bytes_in_use == 64);
	EXPECT(*tdma::Pool<int>().get() == 0);
}

TEST(a_pointer_outlives_its_pool)
{
	Pool::Ptr survivor = Pool(factory(a)).get();

	EXPECT(tdma_owns(a.get(), survivor->bytes.get()));
	survivor.reset();
	EXPECT(stats_of(a).bytes_in_use == 0);
}

TEST(a_failing_factory_leaves_the_pool_usable)
{
	int calls = 0;
	Pool pool([&]() -> std::unique_ptr<Workspace> {
		if (++calls == 1)
			throw std::domain_error("refused");
		return calls == 2 ? nullptr : make_workspace(a);
	});

	EXPECT(thrown_by<std::domain_error>([&] { return pool.get(); }));
	EXPECT(thrown_by<std::bad_alloc>([&] { return pool.get(); }));
	EXPECT(pool.get());
}

TEST(threads_never_hold_the_same_object)
{
	std::vector<std::thread> threads(4);
	uint64_t made = 0;
	Pool pool([&] { return made++, make_workspace(a); }, 2);

	for (std::thread &thread : threads) {
		thread = std::thread([&] {
			for (int round = 0; round < 200; round++) {
				const Pool::Ptr workspace = pool.get();

				EXPECT(workspace->borrowers++ == 0);
				std::this_thread::yield();
				workspace->borrowers--;
			}
		});
	}
	for (std::thread &thread : threads)
		thread.join();
	EXPECT(made == stats_of(a).allocations);
}

int main()
{
	return run_tests();
}
