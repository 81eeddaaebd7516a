// SPDX-License-Identifier: GPL-2.0-only
/* Typed allocation, owning pointers and the allocators for containers. */
#include <map>
#include <string>

#include <unistd.h>

#include "cxx_test.hpp"

/* Logs its construction and destruction: "+0+1-1-0" is two objects, made and destroyed. */
struct Logged {
	static inline std::string log;
	static inline int live, refuse_at;

	static void start(int refuse = -1)
	{
		log.clear();
		log.reserve(100);
		refuse_at = refuse;
	}

	Logged() : number(live)
	{
		if (live == refuse_at)
			throw std::domain_error("refused");
		append('+');
		live++;
	}

	~Logged()
	{
		append('-');
		live--;
	}

	void append(char sign) const { log += { sign, char('0' + number) }; }

	int number;
};

struct alignas(4096) Page {
	char bytes[4096];
};

TEST(constructors_run_forwards_and_destructors_backwards)
{
	Logged::start();
	Logged *objects = a.allocate<Logged>(3);

	EXPECT(tdma_owns(a.get(), objects) && objects[2].number == 2);
	EXPECT(tdma::deallocate(objects) == 0);
	EXPECT(tdma::deallocate(a.allocate<Logged>(0)) == 0);
	EXPECT(Logged::log == "+0+1+2-2-1-0");
}

TEST(a_throwing_constructor_is_undone)
{
	Logged::start(2);
	EXPECT(thrown_by<std::domain_error>([&] { return a.allocate<Logged>(5); }));
	EXPECT(Logged::log == "+0+1-1-0");

	Logged::start(0);
	EXPECT(thrown_by<std::domain_error>([&] { return a.make<Logged>(); }));
	EXPECT(Logged::log.empty());
}

TEST(no_destructor_runs_on_what_is_not_a_live_buffer)
{
	Logged::start();
	Logged *objects = a.allocate<Logged>(2), on_stack;

	EXPECT(tdma::deallocate(&on_stack) == -EINVAL);
	EXPECT(tdma::deallocate(objects + 1) == -EINVAL);
	EXPECT(tdma::deallocate<Logged>(nullptr) == 0);
	EXPECT(tdma::deallocate(objects) == 0);
	EXPECT(tdma::deallocate(objects) == -EINVAL);
	EXPECT(Logged::log == "+0+1+2-1-0");
}

TEST(the_stricter_of_two_alignments_is_kept)
{
	const auto misaligner = a.make<char>();

	for (size_t align : { 0, 64, 65536 }) {
		const auto pages = a.make_array<Page>(2, align);

		EXPECT(uintptr_t(pages.get()) % std::max<size_t>(align, 4096) == 0);
		EXPECT(tdma_requested_size(pages.get()) == 8192);
	}
	EXPECT(uintptr_t(a.make<Page>().get()) % 4096 == 0);
}

TEST(each_failure_has_its_exception)
{
	tdma_options bad_backend{};

	bad_backend.backend = 99;
	auto invalid = thrown_by<std::system_error>([&] { return tdma::Allocator(bad_backend); });
	EXPECT(invalid && invalid->code() == std::errc::invalid_argument &&
	       strstr(invalid->what(), "99"));
	EXPECT(thrown_by<std::system_error>([&] { return a.allocate<Page>(1, 3); }));
	EXPECT(thrown_by<std::bad_array_new_length>([&] { return a.allocate<int>(SIZE_MAX / 2); }));

	tdma_set_limit(a.get(), MIB);
	auto over = thrown_by<tdma::OutOfMemory>([&] { return a.allocate<char>(2 * MIB); });
	EXPECT(over && over->code() == EDQUOT && strstr(over->what(), "limit"));
	EXPECT(thrown_by<std::bad_alloc>([&] { return a.allocate_bytes(2 * MIB); }));
}

TEST(owning_pointers_outlive_their_allocator)
{
	static_assert(sizeof(tdma::Ptr<Logged[]>) == sizeof(void *));
	static_assert(!std::is_convertible_v<tdma::Ptr<std::bad_alloc>, tdma::Ptr<std::exception>>);

	Logged::start();
	std::shared_ptr<Logged[]> shared = tdma::Allocator(tdma_options{}).make_array<Logged>(2);
	auto copy = shared;

	shared.reset();
	EXPECT(copy[1].number == 1 && Logged::log == "+0+1");
	copy.reset();
	EXPECT(Logged::log == "+0+1-1-0");
}

TEST(make_forwards_its_arguments)
{
	auto pair = a.make<const std::pair<std::unique_ptr<int>, int>>(std::make_unique<int>(4), 5);

	EXPECT(tdma_owns(a.get(), pair.get()) && *pair->first == 4 && pair->second == 5);
}

TEST(standard_containers_live_in_the_pool)
{
	using Vector = std::vector<int, tdma::StdAllocator<int>>;
	const tdma::Allocator other{ tdma_options{} };
	Vector numbers(a), elsewhere(other);

	for (int i = 0; i < 10000; i++)
		numbers.push_back(i);
	EXPECT(tdma_owns(a.get(), numbers.data()));
	EXPECT(numbers.get_allocator() != elsewhere.get_allocator());
	EXPECT(numbers.get_allocator() == tdma::StdAllocator<char>(a));

	elsewhere = numbers;
	EXPECT(tdma_owns(other.get(), elsewhere.data()) && elsewhere == numbers);
	elsewhere.swap(numbers);
	EXPECT(tdma_owns(a.get(), elsewhere.data()));

	Vector moved_to = std::move(numbers);
	numbers.assign(3, 7);
	EXPECT(tdma_owns(other.get(), numbers.data()) && moved_to[9999] == 9999);

	std::map<int, Page, std::less<>, tdma::StdAllocator<std::pair<const int, Page>>> pages(a);
	EXPECT(tdma_owns(a.get(), &pages[1]) && uintptr_t(&pages[2]) % 4096 == 0);
}

TEST(pmr_containers_live_in_the_pool)
{
	tdma::MemoryResource resource(a), other(a);
	std::pmr::vector<std::pmr::string> words(&resource);
	void *aligned = resource.allocate(10, 8192);

	words.emplace_back(1000, 'x');
	EXPECT(tdma_owns(a.get(), words.data()) && tdma_owns(a.get(), words[0].data()));
	EXPECT(uintptr_t(aligned) % 8192 == 0);
	EXPECT(resource.is_equal(resource) && !resource.is_equal(other));
	resource.deallocate(aligned, 10, 8192);
}

TEST(with_no_argument_the_default_allocator_serves)
{
	tdma_set_default(a.get());
	std::vector<int, tdma::StdAllocator<int>> numbers(100);
	tdma::MemoryResource resource;
	tdma::Context context;
	tdma_set_default(nullptr);

	EXPECT(tdma_owns(a.get(), numbers.data()));
	EXPECT(tdma_owns(a.get(), std::pmr::vector<int>(100, &resource).data()));
	EXPECT(context.allocator().get() == a.get());
}

TEST(a_shared_array_is_imported_as_another_type)
{
	int fd = -1;
	const auto made = a.make_shared_array<uint16_t>(1001, fd);
	const auto [words, count] = a.import_array<const uint32_t>(fd);

	close(fd);
	EXPECT(made.count == 1001 && count == 500 && !words[499]);
	made.data[998] = made.data[999] = 0x0101;
	EXPECT(words[499] == 0x01010101);
	EXPECT(thrown_by<std::system_error>([&] { return a.import_array<char>(-1); })->code() ==
	       std::errc::bad_file_descriptor);
	EXPECT(thrown_by<tdma::OutOfMemory>([&] { return a.make_shared_array<char>(-1, fd); }));
	EXPECT(thrown_by<std::bad_array_new_length>(
		[&] { return a.make_shared_array<int>(-1, fd); }));
}

int main()
{
	return run_tests();
}
