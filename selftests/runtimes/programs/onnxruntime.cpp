// SPDX-License-Identifier: GPL-2.0-only
/* Sessions of ONNX Runtime, on its own allocator and on tdma's. */
#include <tdma/onnxruntime.hpp>

#include "cxx_test.hpp"
#include "onnx_model.hpp"

/* A static destructor frees this tensor, after the Ort::Env has been destroyed. */
static std::optional<Ort::Value> survivor;

static Ort::Env quiet_environment()
{
	return Ort::Env(ORT_LOGGING_LEVEL_FATAL, "test");
}

static Ort::SessionOptions small_options()
{
	Ort::SessionOptions options;

	options.SetIntraOpNumThreads(2);
	options.AddConfigEntry("session.intra_op.allow_spinning", "0");
	options.AddConfigEntry("session.disable_prepacking", "0");
	return options;
}

static Ort::Session load(const Ort::Env &env, const Ort::SessionOptions &options)
{
	const std::string model = model::bytes();

	return Ort::Session(env, model.data(), model.size(), options);
}

static Ort::Value run(Ort::Session &session, int64_t rows)
{
	const auto cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
	std::vector<float> values = model::wave(rows * model::INPUTS);
	const int64_t shape[] = { rows, model::INPUTS };
	const auto x = Ort::Value::CreateTensor(cpu, values.data(), values.size(), shape, 2);
	const char *input = "x", *output = "y";

	return std::move(session.Run(Ort::RunOptions(), &input, &x, 1, &output, 1)[0]);
}

static std::vector<float> numbers(const Ort::Value &tensor)
{
	const float *data = tensor.GetTensorData<float>();

	return { data, data + tensor.GetTensorTypeAndShapeInfo().GetElementCount() };
}

static std::vector<float> usual_numbers(const Ort::Env &env, int64_t rows)
{
	Ort::Session session = load(env, small_options());
	const Ort::Value y = run(session, rows);

	EXPECT(!tdma_owns(nullptr, y.GetTensorRawData()));
	return numbers(y);
}

TEST(prepacked_weights_give_the_same_numbers_and_everything_returns)
{
	tdma::OnnxAllocator allocator;
	{
		Ort::Env env = quiet_environment();
		Ort::SessionOptions options = small_options();

		allocator.serve(env, options);

		Ort::Session session = load(env, options);

		EXPECT(allocator.stats().bytes_in_use >= model::INPUTS * model::HIDDEN * 4);
		for (int64_t rows : { 1, 7, 7, 5000 }) {
			const Ort::Value y = run(session, rows);

			EXPECT(tdma_owns(allocator.get(), y.GetTensorRawData()));
			EXPECT(numbers(y) == usual_numbers(env, rows));
		}
		EXPECT(numbers(run(session, 0)).empty());
	}
	EXPECT(!tdma_trim(allocator.get()) && allocator.stats().bytes_reserved == 0);
	EXPECT(allocator.spills() == 0);
}

TEST(running_out_is_the_usual_error_with_the_reason)
{
	tdma::OnnxAllocator allocator(limited_to(MIB));
	Ort::Env env = quiet_environment();
	Ort::SessionOptions options = small_options();

	allocator.serve(env, options);

	Ort::Session session = load(env, options);
	const auto error = thrown_by<Ort::Exception>([&] { return run(session, 20000); });

	EXPECT(error && std::strstr(error->what(), "limit"));
	EXPECT(numbers(run(session, 7)) == usual_numbers(env, 7));
}

TEST(a_session_that_does_not_fit_fails_to_start)
{
	tdma::OnnxAllocator allocator(limited_to(1024));
	Ort::Env env = quiet_environment();
	Ort::SessionOptions options = small_options();

	allocator.serve(env, options);
	EXPECT(thrown_by<Ort::Exception>([&] { return load(env, options); }));
	EXPECT(allocator.stats().bytes_in_use == 0);
}

TEST(spilling_is_counted)
{
	tdma::OnnxAllocator allocator(limited_to(MIB), tdma::Spill::when_full);
	Ort::Env env = quiet_environment();
	Ort::SessionOptions options = small_options();

	allocator.serve(env, options);

	Ort::Session session = load(env, options);

	EXPECT(numbers(run(session, 20000)) == usual_numbers(env, 20000));
	EXPECT(allocator.spills() > 0 && allocator.spilled_bytes() >= 20000 * model::HIDDEN * 4);
}

TEST(the_manual_twice_and_a_tensor_that_outlives_it)
{
	const std::string model = model::bytes();
	const Ort::Env shared = quiet_environment();

	for (int i = 0; i < 2; i++) {
		Ort::Env env;
		Ort::SessionOptions options;
		tdma::use_for_onnxruntime(env, options);
		Ort::Session session(env, model.data(), model.size(), options);

		survivor = run(session, 7);
		EXPECT(tdma_owns(nullptr, survivor->GetTensorRawData()));
	}
}

int main()
{
	return run_tests();
}
