# SPDX-License-Identifier: MIT
"""Pin memory in a PyTorch that has no accelerator.

PyTorch pins only for an accelerator, so the adapter registers a dummy one. PyTorch's Python code
would then put tensors, process groups and checkpoints on it. So that code is told instead that the
accelerator is the CPU, which is available and can do all of that.
"""

import ctypes
import os
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any

from . import _compile
from ._allocator import Allocator

_BACKEND = "tdma"


def install(allocator: Allocator) -> Allocator:
    torch = import_module("torch")
    is_first = not hasattr(torch, _BACKEND)
    if is_first:
        _check_no_accelerator(torch)
    _compile.serve("pinned", "tdma_torch_serve_pinned", allocator)
    if is_first:
        _present_the_cpu(torch)
        torch.utils.rename_privateuse1_backend(_BACKEND)
        torch._register_device_module(_BACKEND, _DeviceModule(f"torch.{_BACKEND}"))
    return allocator


def _check_no_accelerator(torch: ModuleType) -> None:
    other = torch.accelerator.current_accelerator(check_available=True)
    if other:
        raise RuntimeError(f"tdma cannot pin memory for PyTorch's accelerator '{other.type}'")
    slot_is_taken = _compile.load("pinned").tdma_torch_slot_is_taken
    slot_is_taken.restype = ctypes.c_bool
    if slot_is_taken():
        raise RuntimeError("another extension has taken PyTorch's PrivateUse1 backend")


def _present_the_cpu(torch: ModuleType) -> None:
    cpu, default_device = torch.device("cpu"), torch._C._get_accelerator()
    torch._C._accelerator_getAccelerator = lambda: cpu
    torch._C._get_accelerator = lambda check=False: default_device
    torch.accelerator._get_device_index = _accepting_dummy(torch.accelerator._get_device_index)
    # The dummy has no allocator of device memory, which these would look for.
    torch._C._accelerator_isAllocatorInitialized = lambda: False
    torch._C._accelerator_resetPeakStats = lambda index: None
    torch._C._accelerator_resetAccumulatedStats = lambda index: None
    torch._C._accelerator_getMemoryInfo = _free_and_total_memory
    # fork_rng() saves the generator of each of the accelerator's devices.
    module = vars(torch.cpu)
    module.setdefault("get_rng_state", lambda device=None: torch.get_rng_state())
    module.setdefault("set_rng_state", lambda state, device=None: torch.set_rng_state(state))
    if _compile.torch_version() < (2, 11):
        loader: Any = torch.utils.data._utils.pin_memory
        loader.pin_memory = _without_device(loader.pin_memory)


def _free_and_total_memory(index: int) -> tuple[int, int]:
    page = os.sysconf("SC_PAGE_SIZE")
    return os.sysconf("SC_AVPHYS_PAGES") * page, os.sysconf("SC_PHYS_PAGES") * page


def _accepting_dummy(get_index: Callable[[object, bool], int]) -> Callable[..., int]:
    """Streams are the dummy's, since the CPU has no events. torch.compile passes their device."""
    @wraps(get_index)
    def index(device: object, optional: bool = False) -> int:
        return 0 if getattr(device, "type", None) == _BACKEND else get_index(device, optional)

    return index


def _without_device(pin_memory: Callable[[object], object]) -> Callable[..., object]:
    """These versions' data loader pins for the accelerator by name, and "cpu" is refused."""
    @wraps(pin_memory)
    def pin(data: object, device: object = None) -> object:
        return pin_memory(data)

    return pin


class _DeviceModule(ModuleType):
    """torch.tdma, which PyTorch consults when it seeds or looks for a device to use."""

    def is_available(self) -> bool:
        return False

    def device_count(self) -> int:
        return 0

    def current_device(self) -> int:
        return 0

    def manual_seed_all(self, seed: int) -> None:
        """There is no generator to seed."""

    def _is_in_bad_fork(self) -> bool:
        return False
