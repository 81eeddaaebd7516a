#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""The DPDK example's packets lie in the pool, and their IOVAs agree with the page tables."""

import os
import re
import select
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

EXAMPLE = "build/dpdk/example"
PACKETS = 2047
PAGE = os.sysconf("SC_PAGE_SIZE")
HUGE_PAGES = Path("/proc/sys/vm/nr_hugepages")
VIRTUAL = shlex.split("--no-huge --no-shconf --no-pci --no-telemetry -m 32 -l 0 --iova-mode=va")


def manual_arguments():
    command = re.search(r"^sudo build/examples/dpdk (.*)",
                        Path("Documentation/devices.md").read_text(), re.M)
    return shlex.split(command[1])


@contextmanager
def paused_example(arguments):
    """Yield its pid and output. A pipe that is too small holds it in the middle of its list."""
    with subprocess.Popen([EXAMPLE, *arguments], stdout=subprocess.PIPE, pipesize=PAGE,
                          text=True) as example:
        select.select([example.stdout], [], [])
        yield example.pid, example.stdout
    assert example.returncode == 0, f"exit status {example.returncode}"


def pool_frames(pid):
    """The frame of each present page that the process maps from the pool."""
    frames = {}
    with open(f"/proc/{pid}/pagemap", "rb") as pagemap:
        for start, end in re.findall(r"^(\w+)-(\w+) .* /dev/tdma0$",
                                     Path(f"/proc/{pid}/maps").read_text(), re.M):
            first, last = int(start, 16) // PAGE, int(end, 16) // PAGE
            entries = memoryview(os.pread(pagemap.fileno(), 8 * (last - first), 8 * first))
            frames |= {page: entry % (1 << 55)
                       for page, entry in enumerate(entries.cast("Q"), first) if entry >> 63}
    return frames


def packets(arguments):
    """Each packet's virtual address, physical address and IOVA."""
    with paused_example(arguments) as (pid, output):
        frames = pool_frames(pid)
        lines = re.findall(r"^packet (\w+) iova (\w+)$", output.read(), re.M)
    listed = {int(address, 16): int(iova, 16) for address, iova in lines}
    assert len(listed) == PACKETS, f"{len(listed)} packets"
    for address, iova in listed.items():
        assert address // PAGE in frames, f"{address:#x} is not in the pool"
        yield address, frames[address // PAGE] * PAGE + address % PAGE, iova


def iovas_are_physical_addresses():
    for _, physical, iova in packets(manual_arguments()):
        assert iova == physical, f"{physical:#x} has the IOVA {iova:#x}"


def iovas_are_virtual_addresses_in_that_mode():
    for address, _, iova in packets(VIRTUAL):
        assert iova == address, f"{address:#x} has the IOVA {iova:#x}"


def a_scattered_pool_is_refused_with_the_reason():
    tdmactl = "build/bin/tdmactl"
    device = subprocess.check_output([tdmactl, "create", "size=16M", "layout=scattered"],
                                     text=True).strip()
    result = subprocess.run([EXAMPLE, *manual_arguments()], capture_output=True, text=True,
                            env={**os.environ, "TDMA_DEVICE": device})
    subprocess.check_call([tdmactl, "destroy", device])
    assert result.returncode == 1 and "scattered" in result.stderr, result


TESTS = [iovas_are_physical_addresses, iovas_are_virtual_addresses_in_that_mode,
         a_scattered_pool_is_refused_with_the_reason]

if not Path("/run/vm").is_dir():
    print("1..0 # SKIP this reserves huge pages, so it needs selftests/vm/run's guest")
    sys.exit(4)

failed = False
print(f"1..{len(TESTS)}")
HUGE_PAGES.write_text("16")
for number, test in enumerate(TESTS, 1):
    try:
        test()
        print("ok", number, test.__name__.replace("_", " "), flush=True)
    except AssertionError as error:
        failed = True
        print(f"# {error}\nnot ok", number, test.__name__.replace("_", " "), flush=True)
HUGE_PAGES.write_text("0")
sys.exit(failed)
