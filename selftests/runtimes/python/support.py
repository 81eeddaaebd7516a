# SPDX-License-Identifier: GPL-2.0-only
"""What the Python tests share."""

import gc
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

MIB = 1 << 20
PAGE = os.sysconf("SC_PAGE_SIZE")
TOP = Path(__file__).resolve().parents[3]
ON_DEVICE = os.environ.get("TDMA_BACKEND") != "host"


class Skip(Exception):
    pass


def exits_normally(test):
    """After this test the interpreter shuts down in full, and must do so with status 0."""
    test.exits_normally = True
    return test


@contextmanager
def raises(kind, pattern=""):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), f"{error!r} lacks {pattern!r}"
    else:
        raise AssertionError(f"no {kind.__name__}")


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return met


def pool_counter(name):
    """One of the first pool's counters in sysfs, or 0 on the host backend."""
    return int(Path("/sys/class/tdma/tdma0", name).read_text()) if ON_DEVICE else 0


def assert_empty(allocator):
    gc.collect()
    allocator.trim()
    stats = allocator.stats()
    assert (stats.bytes_in_use, stats.bytes_reserved) == (0, 0), stats


@contextmanager
def shared_folder():
    """A new mount of tdmafs, or on the host backend any folder. Its name has a space."""
    with tempfile.TemporaryDirectory(" é") as folder:
        if ON_DEVICE:
            subprocess.run(["mount", "-t", "tdmafs", "none", folder], check=True)
        try:
            yield Path(folder)
        finally:
            if ON_DEVICE:
                subprocess.run(["umount", "-l", folder], check=True)


def open_descriptors():
    return len(os.listdir("/proc/self/fd"))


def physical_address(address):
    """What the kernel says, without tdma's help. The page must have been touched."""
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        entry = int.from_bytes(os.pread(pagemap.fileno(), 8, address // PAGE * 8), "little")
    return entry % (1 << 55) * PAGE + address % PAGE


def snippets(heading):
    """The code under a heading of the manual's page."""
    page = (TOP / "Documentation/runtimes.md").read_text()
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", page, re.M | re.S)[1]
    found = re.findall(r"^```(?:python|c|cpp)\n(.*?)^```", section, re.M | re.S)
    assert found, f"no code under {heading}"
    return found


def run_snippets(heading):
    for snippet in snippets(heading):
        exec(snippet, {"__name__": "__main__"})
