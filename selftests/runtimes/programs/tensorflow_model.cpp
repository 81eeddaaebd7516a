// SPDX-License-Identifier: GPL-2.0-only
/*
 * Trains a small model, and prints its losses, where its results lay and what was left. It is not
 * linked with the adapter, which tensorflow.sh preloads.
 */
#include <cmath>
#include <cstdio>

#include <tensorflow/cc/client/client_session.h>
#include <tensorflow/cc/ops/const_op.h>
#include <tensorflow/cc/ops/math_ops.h>
#include <tensorflow/cc/ops/state_ops.h>
#include <tensorflow/cc/ops/training_ops.h>
#include <tensorflow/core/public/session_options.h>

#include <tdma/tdma.h>

namespace tf = tensorflow;
namespace ops = tensorflow::ops;

/* Small inputs, and results of 4 MiB. */
constexpr int ROWS = 4096, INPUTS = 8, OUTPUTS = 256, STEPS = 3;

static tf::Tensor wave(int rows, int columns, float pace)
{
	tf::Tensor tensor(tf::DT_FLOAT, { rows, columns });

	for (int i = 0; i < rows * columns; i++)
		tensor.flat<float>()(i) = std::sin(pace * static_cast<float>(i));
	return tensor;
}

static void check(const absl::Status &status)
{
	if (status.ok())
		return;
	std::printf("%s\n", status.ToString().c_str());
	std::exit(1);
}

static tf::SessionOptions small_options()
{
	tf::SessionOptions options;

	options.config.set_intra_op_parallelism_threads(1);
	options.config.set_inter_op_parallelism_threads(2);
	return options;
}

/* Gradient descent on the mean square of x w. Returns how many results lay in the pool. */
static int train()
{
	const tf::Scope scope = tf::Scope::NewRootScope();
	const auto x = ops::Const(scope, tf::Input::Initializer(wave(ROWS, INPUTS, 0.7f)));
	const ops::Variable w(scope, { INPUTS, OUTPUTS }, tf::DT_FLOAT);
	const ops::Assign start(scope, w, tf::Input::Initializer(wave(INPUTS, OUTPUTS, 1.3f)));
	const ops::MatMul y(scope, x, w);
	const ops::Mean loss(scope, ops::Square(scope, y), { 0, 1 });
	const ops::MatMul slope(scope, x, y, ops::MatMul::TransposeA(true));
	const ops::ApplyGradientDescent step(scope, w, 0.1f / ROWS, slope);
	const tf::ClientSession session(scope, small_options());
	std::vector<tf::Tensor> results;
	float last = INFINITY;

	check(session.Run({ start }, &results));
	for (int i = 0; i < STEPS; i++) {
		check(session.Run({ loss, step, y }, &results));

		const float now = results[0].scalar<float>()();

		if (!(now < last))
			check(absl::InternalError("the loss did not fall"));
		std::printf("%a ", last = now);
	}
	return tdma_owns(nullptr, results[1].data()) + tdma_owns(nullptr, results[2].data());
}

int main()
{
	std::printf("\n%d of 2 results in the pool\n", train());

	const auto stats = tf::cpu_allocator()->GetStats();

	std::printf("%ld bytes left\n", stats ? stats->bytes_in_use : 0);
}
