# SPDX-License-Identifier: GPL-2.0-only
"""A fact is a name and a value. The first word of the name says what kind of thing it is.

A value must stay as it is, unless it has one of these forms:

    at least N      the number may grow
    {A; B}          a set of properties, which may gain more
    A | B           A for 64-bit programs and B for 32-bit ones, each judged by these rules
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

Facts = Iterator[tuple[str, str]]

INCLUDES = [Path("uapi"), Path("userlib/include")]
ADAPTER_INCLUDES = [Path("userlib/adapters/include")]
CC = shlex.split(os.environ.get("CC", "cc"))


def output(*command: str, text: str = "") -> str:
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"check-abi: {command[0]} failed")
    return done.stdout


def property_set(properties: Iterable[str]) -> str:
    return "{" + "; ".join(properties) + "}"


def compatible(old: str, new: str) -> bool:
    if old.startswith("{") and new.startswith("{"):
        return set(old[1:-1].split("; ")) - {""} <= set(new[1:-1].split("; "))
    for side in 0, -1:
        was, now = (value.split(" | ")[side] for value in (old, new))
        growing = was.startswith("at least ") and now.startswith("at least ")
        if int(now.split()[-1]) < int(was.split()[-1]) if growing else now != was:
            return False
    return True
