# SPDX-License-Identifier: GPL-2.0-only
"""Usage: unmodified.py jax|onnxruntime|pyarrow|llama.cpp

Programs that know nothing of tdma, on models with seeded random weights. For each line of input,
do one step. Print its milliseconds of processor time, a checksum of its result, and 1 if the
result is in a pool or else 0.
"""

import ctypes
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

np = import_module("numpy")
rng = np.random.default_rng(0)

# It returns a NumPy view of the program's own buffer.
Step = Callable[[], Any]


def weights(*shape: int) -> Any:
    return rng.standard_normal(shape, dtype=np.float32) / shape[-1] ** 0.5


def jax_training() -> Step:
    """Gradient descent on four dense layers of 512, with a batch of 1024."""
    jax = import_module("jax")
    layers = [jax.numpy.array(weights(512, 512)) for _ in range(4)]
    batch = jax.numpy.array(weights(1024, 512))

    def loss(layers: Any, values: Any) -> Any:
        for layer in layers:
            values = jax.numpy.tanh(values @ layer)
        return ((values - 1) ** 2).mean()

    gradients = jax.jit(jax.grad(loss))

    def step() -> Any:
        layers[:] = [old - 0.1 * slope for old, slope in zip(layers, gradients(layers, batch))]
        return np.asarray(jax.block_until_ready(layers)[0])

    return step


def onnxruntime_inference() -> Step:
    """Four convolutions of 32 channels, on 16 images of 64 by 64."""
    onnx, runtime = import_module("onnx"), import_module("onnxruntime")
    make, shape = onnx.helper, [16, 32, 64, 64]
    nodes, kernels = [], []
    for n in range(4):
        kernels.append(onnx.numpy_helper.from_array(weights(32, 32, 3, 3), f"w{n}"))
        nodes += [make.make_node("Conv", [f"x{n}", f"w{n}"], [f"c{n}"], pads=[1] * 4),
                  make.make_node("Relu", [f"c{n}"], [f"x{n + 1}"])]
    first, last = ([make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
                   for name in ("x0", "x4"))
    model = make.make_model(make.make_graph(nodes, "model", first, last, kernels), ir_version=9,
                            opset_imports=[make.make_opsetid("", 17)])
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(model.SerializeToString(), options)
    images = weights(*shape)
    return lambda: session.run(None, {"x0": images})[0]


def pyarrow_query() -> Step:
    """Filter a table of a million rows, sort it, and multiply two columns."""
    arrow, compute = import_module("pyarrow"), import_module("pyarrow.compute")
    rows = 1 << 20
    table = arrow.table({"key": rng.integers(0, 1000, rows), "price": rng.random(rows),
                         "count": rng.random(rows)})

    def step() -> Any:
        kept = table.filter(compute.greater(table["price"], 0.2))
        ordered = kept.take(compute.sort_indices(kept["key"]))
        return compute.multiply(ordered["price"], ordered["count"]).chunk(0).to_numpy()

    return step


def write_llama(path: str) -> None:
    """Four blocks of width 512, in 41 MiB, over a vocabulary of bytes."""
    gguf = import_module("gguf")
    blocks, width, hidden = 4, 512, 1024
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = gguf.TokenType
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(512)
    writer.add_block_count(blocks)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(8)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256)
    block = {"attn_norm": [width], "ffn_norm": [width], "ffn_gate": [hidden, width],
             "ffn_up": [hidden, width], "ffn_down": [width, hidden],
             **{f"attn_{part}": [width, width] for part in ("q", "k", "v", "output")}}
    shapes = {"token_embd": [len(tokens), width], "output": [len(tokens), width],
              "output_norm": [width],
              **{f"blk.{n}.{name}": shape for n in range(blocks) for name, shape in block.items()}}
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight",
                          np.ones(shape, np.float32) if "norm" in name else weights(*shape))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_generation() -> Step:
    """A whole process, which reads the model and generates 64 tokens."""
    model = tempfile.NamedTemporaryFile(suffix=".gguf")
    write_llama(model.name)

    def step() -> Any:
        done = subprocess.run(
            [Path(sys.prefix, "bin/llama-completion"), "--model", model.name, "--no-mmap",
             "--prompt", "Once upon a time", "--no-display-prompt", "--no-conversation",
             "--predict", "64", "--ignore-eos", "--temp", "0", "--threads", "1"],
            stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode or len(set(done.stdout)) < 4:
            sys.exit(f"llama.cpp generated {done.stdout!r}:\n{done.stderr.decode(errors='ignore')}")
        return np.frombuffer(done.stdout, np.uint8)

    return step


WORK = {"jax": jax_training, "onnxruntime": onnxruntime_inference, "pyarrow": pyarrow_query,
        "llama.cpp": llama_generation}


def processor_ms() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (time.process_time() + children.ru_utime + children.ru_stime)


def in_pool(address: int) -> bool:
    process = ctypes.CDLL(None)
    if not hasattr(process, "tdma_owns"):
        return False
    process.tdma_owns.restype = ctypes.c_bool
    return bool(process.tdma_owns(None, ctypes.c_void_p(address)))


def main() -> None:
    step = WORK[sys.argv[1]]()
    for _ in sys.stdin:
        start = processor_ms()
        result = step()
        taken = processor_ms() - start
        if not (np.isfinite(result).all() and result.any()):
            sys.exit("the result is all zeroes or not finite, so its checksum would show nothing")
        print(taken, zlib.crc32(result), int(in_pool(result.ctypes.data)), flush=True)
        del result


if __name__ == "__main__":
    main()
