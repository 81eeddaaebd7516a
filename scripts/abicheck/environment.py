# SPDX-License-Identifier: GPL-2.0-only
"""The environment variables that are read.

The library and tdmactl are run with a getenv() that prints each name. The adapters cannot run
without their runtimes, so their sources are searched.
"""

import re
import tempfile
from pathlib import Path

from .facts import CC, Facts, output

# With libtdma preloaded too, it opens an allocator.
SPY = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

char *getenv(const char *name)
{
    dprintf(1, "\ngetenv %s\n", name);
    return ((char *(*)(const char *))dlsym(RTLD_NEXT, "getenv"))(name);
}

char *secure_getenv(const char *name) { return getenv(name); }

__attribute__((weak)) void *tdma_open(const void *options);
__attribute__((constructor)) static void open_allocator(void) { if (tdma_open) tdma_open(NULL); }
"""
# Each backend reads variables of its own. No real pool is opened.
BACKENDS = (["TDMA_BACKEND=host"], ["TDMA_BACKEND=device", "TDMA_DEVICE=/dev/null/none"])
ADAPTERS = Path("userlib/adapters")
LOOKUP = re.compile(r'(?:getenv\(|environ\.get\(|environ\[)\s*"(\w+)"')


def read_by(reader: str, binary: str, preload: str, *command: str) -> Facts:
    log = output("env", "-i", f"LD_PRELOAD={preload}", *command)
    for name in re.findall(r"^getenv (\w+)$", log, re.M):
        # The others are read by a library that it uses.
        if f"{name}\0".encode() in Path(binary).read_bytes():
            yield f"environment {name} in {reader}", "read"


def describe(library: str, tdmactl: str) -> Facts:
    with tempfile.TemporaryDirectory() as work:
        # LD_PRELOAD cannot name a path that has spaces.
        spy, link = f"{work}/spy.so", Path(work, "libtdma.so")
        link.symlink_to(Path(library).resolve())
        output(*CC, "-shared", "-fPIC", "-x", "c", "-", "-o", spy, text=SPY)
        for settings in BACKENDS:
            yield from read_by("libtdma", library, f"{spy} {link}", *settings, "/bin/true")
        yield from read_by("tdmactl", tdmactl, spy, tdmactl, "help")
    for source in sorted(ADAPTERS.rglob("*")):
        if source.suffix in (".c", ".cpp", ".h", ".hpp", ".py"):
            for name in LOOKUP.findall(source.read_text()):
                yield f"environment {name} in the adapters", "read"
