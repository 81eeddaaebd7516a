# SPDX-License-Identifier: GPL-2.0-only
"""The manual's C and C++ is code that the tests run. Its Python is run as it stands."""

from support import TOP, run_snippets, snippets


def assert_quotes(heading, file):
    source = " ".join((TOP / "selftests/runtimes" / file).read_text().split())
    for snippet in snippets(heading):
        for paragraph in snippet.split("\n\n"):
            assert " ".join(paragraph.split()) in source, f"{file} lacks:\n{paragraph}"


def test_python():
    run_snippets("Python")


def test_shared_buffers():
    run_snippets("Shared buffers")


def test_onnx_runtime():
    assert_quotes("ONNX Runtime", "programs/onnxruntime.cpp")


def test_tensorflow():
    assert_quotes("TensorFlow", "programs/tensorflow_allocator.cpp")


def test_cuda():
    assert_quotes("CUDA", "cuda_gpu.c")
