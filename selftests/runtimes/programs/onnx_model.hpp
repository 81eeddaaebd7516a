/* SPDX-License-Identifier: GPL-2.0-only */
/* A small ONNX model, written straight in protobuf's wire format with onnx.proto's numbers. */
#ifndef SELFTESTS_ONNX_MODEL_HPP
#define SELFTESTS_ONNX_MODEL_HPP

#include <cmath>
#include <string>
#include <vector>

namespace model {

constexpr int64_t INPUTS = 17, HIDDEN = 33, OUTPUTS = 5;
constexpr int FLOAT = 1;

inline std::string varint(uint64_t value)
{
	std::string bytes;

	for (; value >= 0x80; value >>= 7)
		bytes += static_cast<char>(value | 0x80);
	return bytes + static_cast<char>(value);
}

inline std::string field(int number, uint64_t value)
{
	return varint(number << 3) + varint(value);
}

inline std::string field(int number, const std::string &bytes)
{
	return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

inline std::vector<float> wave(size_t count)
{
	std::vector<float> values(count);

	for (size_t i = 0; i < count; i++)
		values[i] = std::sin(static_cast<float>(i));
	return values;
}

inline std::string weights(const std::string &name, int64_t rows, int64_t columns)
{
	const std::vector<float> values = wave(rows * columns);
	const std::string raw(reinterpret_cast<const char *>(values.data()), 4 * values.size());

	return field(1, rows) + field(1, columns) + field(2, FLOAT) + field(8, name) + field(9, raw);
}

/* A matrix with any number of rows. */
inline std::string matrix(const std::string &name, int64_t columns)
{
	const std::string shape = field(1, field(2, "rows")) + field(1, field(1, columns));

	return field(1, name) + field(2, field(1, field(1, FLOAT) + field(2, shape)));
}

inline std::string node(const std::string &output, const std::string &op,
			const std::vector<std::string> &inputs)
{
	std::string bytes;

	for (const std::string &input : inputs)
		bytes += field(1, input);
	return bytes + field(2, output) + field(4, op);
}

/* y = softmax(relu(x w) v), where w is a constant of 17 by 33. */
inline std::string bytes()
{
	const std::string graph =
		field(1, node("a", "MatMul", { "x", "w" })) + field(1, node("b", "Relu", { "a" })) +
		field(1, node("c", "MatMul", { "b", "v" })) +
		field(1, node("y", "Softmax", { "c" })) + field(2, "classifier") +
		field(5, weights("w", INPUTS, HIDDEN)) + field(5, weights("v", HIDDEN, OUTPUTS)) +
		field(11, matrix("x", INPUTS)) + field(12, matrix("y", OUTPUTS));

	return field(1, 8) + field(7, graph) + field(8, field(2, 17));
}

} /* namespace model */

#endif /* SELFTESTS_ONNX_MODEL_HPP */
