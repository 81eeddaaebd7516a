# SPDX-License-Identifier: GPL-2.0-only
"""What test_gpu.py does with a GPU, and a stand-in on the MOCK driver to rehearse it with."""

import ctypes
import os
import threading
from contextlib import contextmanager

import tdma
import torch
from support import TOP

ANNOUNCES_GRAPHS = torch.__version__ >= "2.11"


class Gpu:
    is_real = True
    device = "cuda"
    library = "libcuda.so.1"

    def __init__(self):
        self.driver = ctypes.CDLL(self.library)

    def install(self, **options):
        allocator = tdma.Allocator(gpu="current", **options) if options else None
        return tdma.torch.install_pinned(allocator)

    def count(self):
        return torch.cuda.device_count()

    def choose(self, index):
        torch.cuda.set_device(index)
        torch.ones(1, device=self.device)

    def has_context(self, index):
        flags, active = ctypes.c_uint(), ctypes.c_int()
        assert not self.driver.cuDevicePrimaryCtxGetState(index, ctypes.byref(flags),
                                                          ctypes.byref(active))
        return bool(active.value)

    def is_mapped(self, address):
        """Whether the driver has registered it, so that a kernel can use it."""
        return not self.driver.cuMemHostGetDevicePointer_v2(ctypes.byref(ctypes.c_void_p()),
                                                            ctypes.c_void_p(address), 0)

    def copy(self, to, source):
        to.copy_(source, non_blocking=True)

    def stall(self):
        """Keep the current stream busy for a second or two."""
        torch.cuda._sleep(3_000_000_000)

    def is_busy(self):
        return not torch.cuda.current_stream().query()

    def finish(self):
        torch.cuda.synchronize()

    def new_graph(self):
        return torch.cuda.CUDAGraph()

    def capture(self, graph):
        return torch.cuda.graph(graph)


class MockGraph:
    def __init__(self):
        self.copies, self.fences = [], []

    def replay(self):
        for copy in self.copies:
            ctypes.memmove(*copy)

    def reset(self):
        for fence in self.fences if ANNOUNCES_GRAPHS else []:
            fence.signal()


class MockGpu(Gpu):
    """Its tensors are the CPU's. It adds the fences that a CUDA build would have tdma add."""

    is_real = False
    device = "cpu"
    library = str(TOP / "build/mock/libcuda.so.1")

    def __init__(self):
        super().__init__()
        self.driver.mock_add_gpu()
        self.stream, self.lock = ctypes.c_void_p(), threading.Lock()
        self.driver.mock_stalled_stream(ctypes.byref(self.stream))
        self.stalled, self.graph = False, None

    def install(self, **options):
        return tdma.torch.install_pinned(tdma.Allocator(gpu="current", **options))

    def count(self):
        return 2

    def choose(self, index):
        context = ctypes.c_void_p()
        self.driver.cuInit(0)
        self.driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), index)
        self.driver.cuCtxPushCurrent_v2(context)

    def copy(self, to, source):
        host = source if tdma.owns(source) else to
        if self.graph:
            self.graph.copies.append((to.data_ptr(), source.data_ptr(), to.nbytes))
            self.graph.fences.append(tdma.Fence(host))
        elif tdma.owns(host):
            self.enqueue(to, source, host)
        else:
            to.copy_(source)

    def enqueue(self, to, source, host):
        copy = self.driver["cuMemcpyHtoDAsync_v2" if host is source else "cuMemcpyDtoHAsync_v2"]
        with self.lock:
            assert not copy(ctypes.c_void_p(to.data_ptr()), ctypes.c_void_p(source.data_ptr()),
                            ctypes.c_size_t(to.nbytes), self.stream)
            tdma.cuda_fence(host, self.stream.value)
        if not self.stalled:
            self.finish()

    def stall(self):
        self.stalled = True
        threading.Timer(2, self.finish).start()

    def is_busy(self):
        return self.stalled

    def finish(self):
        with self.lock:
            self.stalled = False
            self.driver.cuStreamSynchronize(self.stream)

    def new_graph(self):
        return MockGraph()

    @contextmanager
    def capture(self, graph):
        self.graph = graph
        self.driver.mock_begin_capture(self.stream)
        yield
        assert not self.driver.mock_end_capture(self.stream)
        self.graph = None


def find_gpu():
    """This does not start CUDA, so that each test can, in a child of its own."""
    return MockGpu() if os.environ.get("TDMA_MOCK_GPU") else Gpu()
