// SPDX-License-Identifier: GPL-2.0-only
/* The allocator as TensorFlow sees it, in a program that links with the adapter. */
#include <tdma/tensorflow.hpp>
#include <tensorflow/core/framework/allocator_registry.h>
#include <tensorflow/core/framework/tensor.h>

#include "cxx_test.hpp"

/* Freed by a static destructor. */
static std::optional<tensorflow::Tensor> survivor;

TEST(the_manual)
{
	tdma::TensorFlowAllocator &allocator = tdma::tensorflow_allocator();
	tensorflow::Tensor tensor(tensorflow::DT_FLOAT, { 1024, 1024 });
	bool in_pool = tdma_owns(allocator.get(), tensor.data());	/* true */

	EXPECT(in_pool && tensorflow::cpu_allocator()->Name() == "tdma");
	survivor = tensor;
}

TEST(sizes_ids_and_statistics)
{
	tdma::TensorFlowAllocator allocator(limited_to(8 * MIB));
	void *small = allocator.AllocateRaw(4096, 1001), *large = allocator.AllocateRaw(64, MIB);
	void *empty = allocator.AllocateRaw(1, 0);
	const int64_t total = allocator.AllocatedSize(small) + allocator.AllocatedSize(large) +
			      allocator.AllocatedSize(empty);

	EXPECT(reinterpret_cast<uintptr_t>(small) % 4096 == 0 && allocator.TracksAllocationSizes());
	EXPECT(allocator.RequestedSize(small) == 1001 && allocator.RequestedSize(empty) == 0);
	EXPECT(allocator.AllocatedSize(small) >= 1001 + TDMA_ADAPTER_SLACK);
	EXPECT(allocator.AllocationId(small) > 0 && allocator.AllocationId(large) > 0);
	EXPECT(allocator.AllocationId(small) != allocator.AllocationId(large));
	EXPECT(allocator.GetStats()->num_allocs == 3 && allocator.GetStats()->bytes_in_use == total);
	EXPECT(allocator.GetStats()->bytes_limit == int64_t(8 * MIB));
	EXPECT(allocator.GetStats()->largest_alloc_size == int64_t(allocator.AllocatedSize(large)));
	for (void *ptr : { small, large, empty, static_cast<void *>(nullptr) })
		allocator.DeallocateRaw(ptr);
	EXPECT(allocator.GetStats()->bytes_in_use == 0);
	EXPECT(allocator.GetStats()->peak_bytes_in_use >= int64_t(MIB));
	EXPECT(allocator.ClearStats() && allocator.GetStats()->peak_bytes_in_use == 0);
}

TEST(only_a_request_that_retries_collects_fences)
{
	tdma_options options{};

	options.reserve = 4 * MIB;

	tdma::TensorFlowAllocator allocator(options);
	const tensorflow::AllocationAttributes no_retry(false, false, nullptr);
	void *buffer = allocator.AllocateRaw(64, 3 * MIB);
	bool done = false;

	EXPECT(!tdma::add_fence(buffer, [&done] { return done; }));
	allocator.DeallocateRaw(buffer);
	done = true;
	EXPECT(!allocator.AllocateRaw(64, 3 * MIB, no_retry));
	buffer = allocator.AllocateRaw(64, 3 * MIB);
	EXPECT(buffer);
	allocator.DeallocateRaw(buffer);
}

TEST(what_spills_is_counted_and_has_a_size)
{
	tdma::TensorFlowAllocator allocator(limited_to(MIB), tdma::Spill::when_full);
	void *spilled = allocator.AllocateRaw(4096, 2 * MIB + 1);

	EXPECT(spilled && !tdma_owns(nullptr, spilled));
	EXPECT(reinterpret_cast<uintptr_t>(spilled) % 4096 == 0);
	EXPECT(allocator.RequestedSize(spilled) == 2 * MIB + 1);
	EXPECT(allocator.AllocatedSize(spilled) == 2 * MIB + 1);
	EXPECT(!allocator.AllocateRaw(64, SIZE_MAX - 1) && !allocator.AllocateRaw(48, 1));
	EXPECT(allocator.spills() == 1 && allocator.spilled_bytes() == 2 * MIB + 1);
	allocator.DeallocateRaw(spilled);
}

TEST(the_suballocator_is_in_the_pool)
{
	auto *registry = tensorflow::AllocatorFactoryRegistry::singleton();
	auto *suballocator = registry->GetSubAllocator(0);
	size_t received = 0;
	void *region = suballocator->Alloc(64, MIB, &received);

	EXPECT(received == MIB && tdma_owns(nullptr, region));
	suballocator->Free(region, received);
	EXPECT(!tdma_owns(nullptr, region));
}

int main()
{
	return run_tests();
}
