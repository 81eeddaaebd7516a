// SPDX-License-Identifier: MIT
/*
 * Allocate C++ arrays and standard containers from a pool.
 * c++ -std=c++17 containers.cpp $(pkg-config --cflags --libs libtdma)
 */
#include <iostream>
#include <numeric>
#include <vector>

#include <tdma/tdma.hpp>

int main()
try {
	const tdma::Allocator pool;
	tdma::Ptr<float[]> weights = pool.make_array<float>(1024, 4096);
	std::vector<float, tdma::StdAllocator<float>> inputs(1024, 0.5F, pool);

	std::fill_n(weights.get(), 1024, 2.0F);
	std::cout << std::inner_product(inputs.begin(), inputs.end(), weights.get(), 0.0F) << '\n';
} catch (const std::exception &error) {
	std::cerr << "containers: " << error.what() << '\n';
	return 1;
}
