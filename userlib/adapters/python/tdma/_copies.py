# SPDX-License-Identifier: MIT
"""Read-only copies of files on tdmafs, which outlive the process that made them.

A copy is named BASENAME-SOURCE-VERSION, for the source's real path and for what changes whenever
its contents do. It gets that name only once it is whole.
"""

import errno
import fcntl
import hashlib
import mmap
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# O_DIRECT needs offsets and lengths that are multiples of the disk's block, which divides this.
_BLOCK = 64 << 10
_CHUNK = 64 << 20
_ATTEMPTS = 3
_HOST_MOUNT = "/dev/shm"


@contextmanager
def opened(path: str | os.PathLike[str], flags: int, folder: int | None = None) -> Iterator[int]:
    """A descriptor. Without O_NONBLOCK, opening a FIFO would wait and not fail."""
    fd = os.open(path, flags | os.O_NONBLOCK, 0o600, dir_fd=folder)
    try:
        yield fd
    finally:
        os.close(fd)


def _unescape(path: bytes) -> str:
    """The kernel writes a space or a backslash in a mount's path as three octal digits."""
    first, *rest = path.split(b"\\")
    return os.fsdecode(first + b"".join(bytes([int(part[:3], 8)]) + part[3:] for part in rest))


def _mount_of(device: str) -> str:
    """The first mount of that pool in which this user can make a folder, or has one."""
    option = f"pool={os.minor(os.stat(device).st_rdev)}".encode()
    for line in Path("/proc/self/mounts").read_bytes().splitlines():
        _, escaped, kind, options = line.split(b" ")[:4]
        if kind == b"tdmafs" and option in options.split(b","):
            path = _unescape(escaped)
            if os.path.isdir(path) and (os.access(path, os.W_OK | os.X_OK) or
                                        os.path.isdir(os.path.join(path, _own_name()))):
                return path
    raise FileNotFoundError(errno.ENOENT, f"{device} has no tdmafs mount that this user can write "
                            f"to; mount one with -o {option.decode()}, or pass folder=")


def _own_name() -> str:
    return f"tdma-weights-{os.geteuid()}"


@contextmanager
def own_folder(device: str | None) -> Iterator[int]:
    """This user's folder on a pool's mount, or in /dev/shm for the host backend."""
    path = os.path.join(_mount_of(device) if device else _HOST_MOUNT, _own_name())
    with suppress(FileExistsError):
        os.mkdir(path, 0o700)
    with opened(path, os.O_DIRECTORY | os.O_NOFOLLOW) as fd:
        status = os.fstat(fd)
        if status.st_uid != os.geteuid() or status.st_mode & 0o077:
            raise PermissionError(errno.EACCES, f"the folder for copies has owner {status.st_uid} "
                                  f"and mode {stat.S_IMODE(status.st_mode):04o}, but must be "
                                  "this user's, with mode 0700", path)
        yield fd


@contextmanager
def given_folder(path: str | os.PathLike[str]) -> Iterator[int]:
    os.makedirs(path, 0o700, exist_ok=True)
    with opened(path, os.O_DIRECTORY) as fd:
        yield fd


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _version(status: os.stat_result) -> str:
    # Not the device's number, which differs between containers.
    return _digest(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _let_clock_tick(status: os.stat_result) -> None:
    """A write in the same tick as the last one would leave the version as it is."""
    tick = 0.02 if status.st_ctime_ns % 10 ** 9 else 2
    time.sleep(min(max(status.st_ctime + tick - time.time(), 0), tick))


def open_copy(path: str | os.PathLike[str], folder: int, check: Callable[[int], None]) -> int:
    """Return a read-only descriptor of the copy. If there is none, check the source and copy it."""
    real = os.path.realpath(path)
    readable = "".join(letter if letter.isascii() and letter.isalnum() or letter in ".-" else "_"
                       for letter in os.path.basename(real)[:128])
    prefix = f"{readable.lstrip('.-')}-{_digest(real)}-"
    for _ in range(_ATTEMPTS):
        with opened(path, os.O_RDONLY) as source:
            status = os.fstat(source)
            if not stat.S_ISREG(status.st_mode):
                raise ValueError(f"{os.fspath(path)!r} is not a regular file")
            name = prefix + _version(status)
            with suppress(FileNotFoundError):
                return _open_whole(name, status.st_size, folder)
            with _locked(f".{prefix}lock", folder):
                with suppress(FileNotFoundError):
                    return _open_whole(name, status.st_size, folder)
                _let_clock_tick(status)
                check(source)
                _remove_all(prefix, folder)
                copy = _make_copy(source, status, name, folder)
                if copy is not None:
                    return copy
    raise OSError(errno.EBUSY, "the file keeps changing while it is read", os.fspath(path))


def _open_whole(name: str, size: int, folder: int) -> int:
    with opened(name, os.O_RDONLY | os.O_NOFOLLOW, folder) as fd:
        status = os.fstat(fd)
        if status.st_uid not in (0, os.geteuid()):
            raise PermissionError(errno.EACCES, f"the copy belongs to user {status.st_uid}", name)
        if status.st_size != size:
            raise FileNotFoundError(name)
        return os.dup(fd)


@contextmanager
def _locked(name: str, folder: int) -> Iterator[None]:
    """Saves work and memory. Should two get past it, since it is removed, no harm is done."""
    with opened(name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, folder) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
            # A child that another thread has forked would keep it.
            fcntl.flock(fd, fcntl.LOCK_UN)


def _remove_all(prefix: str, folder: int) -> None:
    for name in os.listdir(folder):
        if name.startswith(prefix):
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)


def _make_copy(source: int, status: os.stat_result, name: str, folder: int) -> int | None:
    """Return a read-only descriptor, or None if the source has changed."""
    with opened(".", os.O_RDWR | os.O_TMPFILE, folder) as copy:
        try:
            os.posix_fallocate(copy, 0, status.st_size)
        except OSError as error:
            raise OSError(error.errno, f"cannot make a copy of {status.st_size} bytes in "
                          f"{os.readlink(f'/proc/self/fd/{folder}')!r}: {error.strerror}") from None
        with mmap.mmap(copy, status.st_size) as mapping, memoryview(mapping) as view:
            whole = _read(source, view)
        if not whole or _version(os.fstat(source)) != _version(status):
            return None
        os.fchmod(copy, 0o400)
        with suppress(FileExistsError):
            os.link(f"/proc/self/fd/{copy}", name, dst_dir_fd=folder)
        return os.open(f"/proc/self/fd/{copy}", os.O_RDONLY)


def _read(source: int, view: memoryview) -> bool:
    """Fill view, with direct I/O if the filesystem has it. Return whether the file was as long."""
    done = 0
    for flags, end in (os.O_DIRECT, len(view) - len(view) % _BLOCK), (0, len(view)):
        try:
            fcntl.fcntl(source, fcntl.F_SETFL, flags)
            while done < end:
                with view[done:min(done + _CHUNK, end)] as chunk:
                    count = os.preadv(source, [chunk], done)
                if not count:
                    return False
                done += count
        except OSError as error:
            if not flags or error.errno != errno.EINVAL:
                raise
    return True
