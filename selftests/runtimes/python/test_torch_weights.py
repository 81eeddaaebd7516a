# SPDX-License-Identifier: GPL-2.0-only
"""tdma.torch.load_safetensors()."""

import errno
import json
import os
import resource
import signal
import struct
import subprocess
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import safetensors.torch
import tdma
import torch
from support import (MIB, ON_DEVICE, TOP, Skip, assert_empty, open_descriptors, pool_counter,
                     raises, run_snippets, shared_folder)
from tdma.torch import load_safetensors


def weights(seed=0):
    torch.manual_seed(seed)
    return {"large": torch.rand(3, MIB // 3), "same kind": torch.rand(3, MIB // 3),
            "half": torch.rand(7, 5).bfloat16(), "scalar": torch.tensor(seed),
            "é": torch.empty(0, 3), "mask": torch.rand(9) > 0.5,
            "eighth": torch.rand(4).to(torch.float8_e4m3fn)}


@contextmanager
def model():
    """A source, on a disk if the tree can be written to, and a folder for its copy."""
    disk = TOP / "build" if os.access(TOP / "build", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=disk) as sources, shared_folder() as mount:
        path = Path(sources, "my\nmodel.safetensors")
        safetensors.torch.save_file(weights(), path)
        yield path, mount / "copies"


def assert_same(loaded, expected):
    assert loaded.keys() == expected.keys()
    for name, tensor in loaded.items():
        assert (tensor.dtype, tensor.shape) == (expected[name].dtype, expected[name].shape)
        assert torch.equal(tensor.float(), expected[name].float())
        assert not tensor.numel() or (tensor.is_pinned() and tdma.owns(tensor))


def in_child(function):
    child = os.fork()
    if not child:
        try:
            function()
            os._exit(0)
        finally:
            os._exit(1)
    return child


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_a_restart_attaches_without_reading():
    with model() as (path, folder):
        assert status_of(in_child(lambda: load_safetensors(path, folder=folder))) == 0
        copy, = folder.iterdir()
        assert copy.name.startswith("my_model.safetensors-")
        assert (folder.stat().st_mode & 0o777, copy.stat().st_mode & 0o777) == (0o700, 0o400)
        (path.parent / "link").symlink_to(path)
        with mock.patch("os.preadv", side_effect=AssertionError):
            assert_same(load_safetensors(path.parent / "link", folder=folder), weights())
        assert list(folder.iterdir()) == [copy]
        assert_empty(tdma.default())


def test_the_source_stays_out_of_the_page_cache():
    with model() as (path, folder):
        safetensors.torch.save_file({"large": torch.rand(16 * MIB)}, path)
        with open(path) as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if cached_bytes(path):
            raise Skip("this filesystem keeps its files in memory")
        load_safetensors(path, folder=folder)
        assert cached_bytes(path) < 32 * MIB


def cached_bytes(path):
    return int(subprocess.check_output(["fincore", "-bno", "RES", path]))


def test_a_changed_source_is_noticed_and_old_tensors_stay():
    with model() as (path, folder):
        old, before = load_safetensors(path, folder=folder), path.stat()
        with open(path, "r+b") as file:
            file.write(safetensors.torch.save(weights(1)))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert_same(load_safetensors(path, folder=folder), weights(1))
        assert_same(old, weights())
        assert len(os.listdir(folder)) == 1


def test_a_source_that_changes_while_it_is_read_is_read_again():
    def read_and_change(*args):
        count = read(*args)
        for seed in seeds[:1]:
            path.write_bytes(safetensors.torch.save(weights(seeds.pop(0))))
        return count

    read = os.preadv
    with model() as (path, folder), mock.patch("os.preadv", read_and_change):
        seeds = list(range(1, 99))
        with raises(OSError, "keeps changing"):
            load_safetensors(path, folder=folder)
        assert not os.listdir(folder)
        seeds = [7]
        assert_same(load_safetensors(path, folder=folder), weights(7))


def test_a_half_written_copy_is_never_used():
    def die_while_reading():
        with mock.patch("os.preadv", lambda *_: os.kill(os.getpid(), signal.SIGKILL)):
            load_safetensors(path, folder=folder)

    with model() as (path, folder):
        assert status_of(in_child(die_while_reading)) == -signal.SIGKILL
        assert not any(file.stat().st_size for file in folder.iterdir())
        assert_same(load_safetensors(path, folder=folder), weights())
        assert len(os.listdir(folder)) == 1


def test_ranks_that_start_together_load_it_once():
    def rank():
        os.read(start, 1)
        with mock.patch("os.posix_fallocate", count_and_allocate):
            assert_same(load_safetensors(path, folder=folder), weights())

    def count_and_allocate(*args):
        os.write(count, b"x")
        allocate(*args)

    allocate, (start, go), (counted, count) = os.posix_fallocate, os.pipe(), os.pipe()
    tdma.torch.install_pinned()
    with model() as (path, folder):
        torch.set_num_threads(1)
        ranks = [in_child(rank) for _ in range(4)]
        os.write(go, b"1234")
        assert list(map(status_of, ranks)) == [0] * 4 and os.read(counted, 9) == b"x"
        assert not ON_DEVICE or pool_counter("file_bytes") == 10 * MIB


def test_a_write_faults_unless_the_copy_is_private():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with model() as (path, folder):
        shared = load_safetensors(path, folder=folder)
        assert status_of(in_child(shared["half"].zero_)) == -signal.SIGSEGV
        private = load_safetensors(path, folder=folder, private=True)
        assert_same(private, weights())
        private["half"].zero_()
        assert_same(shared, weights())


def test_a_private_load_registers_only_its_own_copies():
    with model() as (path, folder):
        load_safetensors(path, folder=folder, private=True)
        assert 0.9 < tdma.stats().peak_bytes_in_use / path.stat().st_size < 1.1


def test_threads_load_shards_at_once():
    warnings.simplefilter("error")
    with model() as (path, folder), ThreadPoolExecutor(8) as threads:
        shards = [path.with_name(f"shard {seed}") for seed in range(8)]
        for seed, shard in enumerate(shards):
            safetensors.torch.save_file(weights(seed), shard)
        loaded = list(threads.map(lambda shard: load_safetensors(shard, folder=folder), shards))
    for seed, tensors in enumerate(loaded):
        assert_same(tensors, weights(seed))
    with raises(UserWarning):
        warnings.warn("the program's own filter still holds")


def test_tensors_can_be_saved_and_given_to_a_model():
    layer = torch.nn.Linear(300, 7)
    with model() as (path, folder):
        safetensors.torch.save_file(layer.state_dict(), path)
        loaded = load_safetensors(path, folder=folder)
        assert safetensors.torch.save(loaded) == path.read_bytes()
    other = torch.nn.Linear(300, 7, device="meta")
    other.load_state_dict(loaded, assign=True)
    assert tdma.owns(other.weight) and torch.equal(other(torch.ones(300)), layer(torch.ones(300)))


def test_a_tensor_that_the_file_misaligns_is_aligned():
    header = json.dumps({"a": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]},
                         "b": {"dtype": "F64", "shape": [1], "data_offsets": [1, 9]}}).encode()
    with model() as (path, folder):
        path.write_bytes(struct.pack("<Q", 200) + header.ljust(200) + struct.pack("<Bd", 3, 2.5))
        loaded = load_safetensors(path, folder=folder)
    assert (loaded["a"].item(), loaded["b"].item(), loaded["b"].data_ptr() % 8) == (3, 2.5, 0)


def test_a_bad_file_gets_the_packages_error_and_leaves_nothing():
    tdma.torch.install_pinned()
    with model() as (path, folder):
        good, descriptors = path.read_bytes(), open_descriptors()
        for bad in b"", good[:5], good[:50], good[:-1], good + b"x", b"version https://git-lfs":
            path.write_bytes(bad)
            with raises(safetensors.SafetensorError):
                load_safetensors(path, folder=folder)
        with raises(FileNotFoundError, "missing"):
            load_safetensors(path.with_name("missing"), folder=folder)
        with raises(ValueError, "not a regular file"):
            load_safetensors(path.parent, folder=folder)
        assert not os.listdir(folder) and open_descriptors() == descriptors


def test_a_header_may_have_many_tensors_but_at_most_100_mb():
    allocator = tdma.Allocator()
    many = {f"{number:0200}": torch.tensor(number) for number in range(2000)}
    with model() as (path, folder):
        with path.open("wb") as file:
            file.write(struct.pack("<Q", 100_000_001))
            file.truncate(8 + 100_000_001)
        with raises(safetensors.SafetensorError, "too large"):
            load_safetensors(path, folder=folder, allocator=allocator)
        assert not os.listdir(folder)
        safetensors.torch.save_file(many, path)
        assert load_safetensors(path, folder=folder, allocator=allocator) == many


def test_long_names_that_start_alike_get_copies_of_their_own():
    allocator = tdma.Allocator()
    with model() as (path, folder):
        for number in range(2):
            source = path.with_name("m" * 254 + str(number))
            safetensors.torch.save_file({"number": torch.tensor(number)}, path)
            path.rename(source)
            assert load_safetensors(source, folder=folder, allocator=allocator)["number"] == number
        assert [name.split("-")[0] for name in os.listdir(folder)] == ["m" * 128] * 2


def test_a_full_mount_is_named():
    if not ON_DEVICE:
        raise Skip("it needs the module")
    with model() as (path, folder):
        subprocess.run(["mount", "-o", "remount,size=4M", folder.parent], check=True)
        with raises(OSError, rf"Errno {errno.ENOSPC}\] cannot make a copy.*copies"):
            load_safetensors(path, folder=folder)
        assert not os.listdir(folder)


@contextmanager
def default_folder(mount):
    """On the host backend, a stand-in for /dev/shm keeps the user's real copies out of this."""
    with mock.patch("tdma._copies._HOST_MOUNT", str(mount)):
        yield mount / f"tdma-weights-{os.geteuid()}"


def test_the_default_folder_is_the_users_own():
    with model() as (path, other), default_folder(other.parent) as folder:
        assert_same(load_safetensors(path), weights())
        assert folder.stat().st_mode & 0o777 == 0o700 and len(os.listdir(folder)) == 1
        folder.chmod(0o770)
        with raises(PermissionError, "mode 0770"):
            load_safetensors(path)
        folder.chmod(0o700)
        folder.rename(other)
        folder.symlink_to(other)
        with raises(OSError, folder.name):
            load_safetensors(path)


def test_another_users_folder_or_copy_is_refused():
    if os.geteuid():
        raise Skip("giving a file away needs root")
    with model() as (path, other), default_folder(other.parent) as folder:
        load_safetensors(path)
        for given_away, pattern in (next(folder.iterdir()), "user 1234"), (folder, "owner 1234"):
            os.chown(given_away, 1234, 1234)
            with raises(PermissionError, pattern):
                load_safetensors(path)


def test_a_missing_mount_is_named():
    if not ON_DEVICE:
        raise Skip("it needs the module")
    with raises(FileNotFoundError, "/dev/tdma0 has no tdmafs mount"):
        load_safetensors(__file__)


def test_the_manual():
    with model() as (path, folder), default_folder(folder.parent):
        os.chdir(path.parent)
        run_snippets("Weights that survive a restart")
