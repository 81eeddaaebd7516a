# SPDX-License-Identifier: MIT
"""Compile the PyTorch adapters. PyTorch's C++ interface changes with every release, so they are
built on first use for the installed version, and cached."""

import ctypes
import hashlib
import os
import shlex
from functools import cache
from importlib import import_module
from pathlib import Path

from ._allocator import Allocator

_PACKAGE = Path(__file__).resolve().parent
_SOURCES = _PACKAGE / "src"
_OLDEST_TORCH = {"cpu": (2, 4), "pinned": (2, 9)}
_PURPOSES = {"cpu": "allocate tensors", "pinned": "pin tensors"}


def torch_version() -> tuple[int, int]:
    major, minor = import_module("torch").__version__.split(".")[:2]
    return int(major), int(minor)


def supports(adapter: str) -> bool:
    return torch_version() >= _OLDEST_TORCH[adapter]


def require(adapter: str) -> None:
    if not supports(adapter):
        major, minor = _OLDEST_TORCH[adapter]
        raise RuntimeError(f"tdma needs PyTorch {major}.{minor} or later to {_PURPOSES[adapter]}, "
                           f"and this is {import_module('torch').__version__}")


def serve(adapter: str, function: str, allocator: Allocator) -> Allocator:
    """Give an allocator to one of an adapter's functions, for good. Return the allocator."""
    call = load(adapter)[function]
    call.restype = None
    call(ctypes.c_void_p(allocator._use()))
    return allocator


@cache
def load(adapter: str) -> ctypes.PyDLL:
    require(adapter)
    library = _cache_folder() / f"{adapter}.so"
    if not library.exists():
        _compile(adapter, library)
    return ctypes.PyDLL(str(library))


def _cache_folder() -> Path:
    torch = import_module("torch")
    key = hashlib.sha256(ascii((torch.__version__, torch.version.git_version, _flags())).encode())
    for source in sorted(_SOURCES.rglob("*.[ch]*")):
        key.update(source.read_bytes())
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    root = Path(os.environ.get("TDMA_CACHE") or Path(caches, "tdma")).absolute()
    return root / f"torch-adapters-{key.hexdigest()[:16]}"


def _flags() -> list[str]:
    """No rpath is needed: the libraries are loaded already."""
    torch = import_module("torch")
    root = Path(torch.__path__[0])
    return ["-std=c++20", "-O2", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden",
            f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
            "-isystem", str(_headers(root)), f"-L{root / 'lib'}", "-lc10", "-ltorch_cpu"]


def _headers(root: Path) -> Path:
    """pip's PyTorch has them in the package, and conda's in the environment that contains it."""
    for folder in root, *root.resolve().parents:
        if (folder / "include/c10").is_dir():
            return folder / "include"
    # A compiled adapter in the cache needs none, so only the compiler may complain.
    return root / "include"


def _compile(adapter: str, library: Path) -> None:
    import subprocess
    import tempfile

    compiler = shlex.split(os.environ.get("CXX") or "c++")
    library.parent.mkdir(parents=True, exist_ok=True)
    # Several processes may get here at once, so each builds apart and renames atomically.
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        output = Path(folder, library.name)
        command = [*compiler, str(_SOURCES / f"{adapter}.cpp"), f"-I{_SOURCES}", *_flags(),
                   *map(str, _PACKAGE.glob("libtdma*.so.*")), "-o", str(output)]
        try:
            result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except FileNotFoundError:
            raise RuntimeError(f"tdma needs a C++ compiler for its PyTorch adapter, and there is "
                               f"no '{compiler[0]}'; install g++, or set CXX") from None
        if result.returncode:
            raise RuntimeError(f"cannot compile tdma's adapter for this PyTorch:\n"
                               f"{shlex.join(command)}\n{result.stderr}")
        output.replace(library)
