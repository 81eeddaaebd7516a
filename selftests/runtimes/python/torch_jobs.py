# SPDX-License-Identifier: GPL-2.0-only
"""Ordinary PyTorch jobs that know nothing of tdma. Each returns what a user would see of it."""

import copy
import io
import os
import pickle
import tempfile

import torch
from torch import nn

JOBS = []


def job(oldest="2.4"):
    def register(function):
        if torch.__version__ >= oldest:
            JOBS.append(function)
        return function

    return register


def model():
    return nn.Sequential(nn.Linear(64, 128), nn.Dropout(0.2), nn.GELU(), nn.Linear(128, 4))


def batch():
    return torch.randn(32, 64)


def gradients(network, output):
    output.square().mean().backward()
    return [weights.grad for weights in network.parameters()]


def join_group(*backend):
    """A group of one, which meets in a file and talks over loopback."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group(*backend, init_method=f"file://{tempfile.mktemp()}",
                                         rank=0, world_size=1)


@job()
def optimizers():
    results = []
    for options in {}, {"foreach": True}, {"fused": True}:
        network = model()
        optimizer = torch.optim.AdamW(network.parameters(), **options)
        for _ in range(2):
            gradients(network, network(batch()))
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
        results.append(network.state_dict())
    return results


@job()
def layers():
    images, words = torch.randn(4, 3, 32, 32), torch.randint(100, (4, 16))
    embedded = nn.Embedding(100, 32)(words)
    return (nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8))(images),
            nn.LSTM(32, 16)(embedded), nn.TransformerEncoderLayer(32, 4, 64)(embedded))


@job()
def mathematics():
    square = torch.randn(64, 64, dtype=torch.double)
    return (torch.linalg.inv(square), torch.fft.rfft2(square), square.sort(),
            square.relu().to_sparse() @ square, torch.from_numpy(square.numpy() + 1),
            torch.func.vmap(torch.func.grad(torch.sum))(square))


@job()
def mixed_precision():
    network, scaler = model(), torch.amp.GradScaler("cpu")
    with torch.autocast("cpu"):
        output = network(batch())
    return output.dtype, gradients(network, scaler.scale(output.float()))


@job()
def activation_checkpoints():
    from torch.utils.checkpoint import checkpoint
    network = model()
    return [gradients(network, checkpoint(network, batch().requires_grad_(), use_reentrant=again))
            for again in (False, True)]


@job()
def saved_tensor_hooks():
    network = model()
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        return gradients(network, network(batch()))


@job()
def random_numbers():
    with torch.random.fork_rng():
        inside = torch.rand(4)
    return inside, torch.rand(4), torch.rand(4, generator=torch.Generator().manual_seed(2))


@job()
def saving_and_copying():
    weights = model().state_dict()
    with tempfile.NamedTemporaryFile() as file:
        torch.save(weights, file.name)
        loaded = [torch.load(file.name, weights_only=True, mmap=mmap) for mmap in (False, True)]
    return loaded, copy.deepcopy(weights), pickle.loads(pickle.dumps(weights))


@job()
def data_loaders():
    rows = [{"image": torch.randn(2000), "label": (n, str(n))} for n in range(8)]
    return [list(torch.utils.data.DataLoader(rows, 4, shuffle=True, num_workers=workers))
            for workers in (0, 2)]


@job()
def forked_training():
    network = model().share_memory()
    child = torch.multiprocessing.get_context("fork").Process(
        target=lambda: (gradients(network, network(batch())), network[0].bias.data.fill_(3)))
    child.start()
    child.join()
    return child.exitcode, network[0].bias


@job()
def data_parallel():
    network = nn.DataParallel(model())
    return network.device_ids, gradients(network, network(batch()))


@job()
def distributed_training():
    join_group()
    network = nn.parallel.DistributedDataParallel(model())
    objects = [None]
    torch.distributed.all_gather_object(objects, "rank 0")
    torch.distributed.barrier()
    return torch.distributed.get_backend_config(), objects, gradients(network, network(batch()))


@job("2.9")
def sharded_training():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    join_group("gloo")
    network = fully_shard(model(), mesh=init_device_mesh("cpu", (1,)))
    return [grad.full_tensor() for grad in gradients(network, network(batch()))]


@job()
def distributed_checkpoints():
    from torch.distributed import checkpoint
    join_group("gloo")
    saved, loaded = model().state_dict(), [model().state_dict(), model().state_dict()]
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        checkpoint.save(saved, checkpoint_id=first)
        checkpoint.async_save(saved, checkpoint_id=second).result()
        checkpoint.load(loaded[0], checkpoint_id=first)
        checkpoint.load(loaded[1], checkpoint_id=second)
    return loaded


@job("2.9")
def staged_checkpoints():
    from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions
    stager = DefaultStager(StagingOptions(use_pinned_memory=False, use_non_blocking_copy=False))
    return stager.stage(model().state_dict()).result()


@job()
def timers():
    from torch.utils.benchmark import Timer
    return Timer("x @ x.T", globals={"x": batch()}).timeit(3).number_per_run


@job()
def profiler():
    with torch.profiler.profile(profile_memory=True) as profile:
        model()(batch())
    return sorted((event.key, event.count, event.cpu_memory_usage)
                  for event in profile.key_averages())


@job()
def device_module():
    torch.get_device_module().synchronize()
    return torch.get_device_module().__name__, torch.get_default_device()


@job("2.9")
def device_agnostic_script():
    accelerator = torch.accelerator
    device = accelerator.current_accelerator() if accelerator.is_available() else "cpu"
    network = model().to(device)
    output = network(batch().to(device, non_blocking=True))
    memory = {}
    if accelerator.is_available():
        accelerator.set_device_index(accelerator.current_device_index())
        accelerator.current_stream().record_event().synchronize()
        accelerator.synchronize()
        accelerator.empty_cache()
        accelerator.reset_peak_memory_stats()
        accelerator.reset_accumulated_memory_stats()
        if hasattr(accelerator, "get_memory_info"):
            free, total = accelerator.get_memory_info()
            assert 0 < free < total
        getattr(accelerator, "empty_host_cache", accelerator.empty_cache)()
        memory = accelerator.memory_stats()
    return dict(memory), output.device, gradients(network, output)


@job()
def scripting():
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(model().eval()), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))(batch())


@job()
def exporting():
    return torch.export.export(model().eval(), (batch(),)).module()(batch())


@job()
def compiling():
    network = model()
    return gradients(network, torch.compile(network, backend="aot_eager", fullgraph=True)(batch()))


@job("2.9")
def compiling_to_cpp():
    with tempfile.TemporaryDirectory() as os.environ["TORCHINDUCTOR_CACHE_DIR"]:
        options = {"compile_threads": 1, "cpp.simdlen": 1, "cpp_cache_precompile_headers": False}
        return torch.compile(lambda x: x.sin() * 2, options=options, fullgraph=True)(batch())


# PyTorch 2.9 breaks the graph at current_accelerator() whenever there is an accelerator.
@job("2.10")
def compiling_code_that_asks_for_the_accelerator():
    def move(x):
        return x.to(torch.accelerator.current_accelerator(check_available=True) or "cpu") + 1

    return torch.compile(move, backend="eager", fullgraph=True)(batch())
