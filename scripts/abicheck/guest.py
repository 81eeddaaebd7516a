# SPDX-License-Identifier: GPL-2.0-only
"""What a loaded module and tdmactl offer: parameters, sysfs, commands, flags, JSON and metrics.

describe() boots a guest, which runs this file and prints the facts.
"""

import contextlib
import fcntl
import json
import os
import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .facts import Facts, output, property_set

SCRIPTS = Path(__file__).resolve().parent.parent
POOL = Path("/sys/class/tdma/tdma0")
CGROUP = Path("/sys/fs/cgroup/job")
POOL_BYTES = 16 << 20
TDMA_IOC_ALLOC = 0xd701
# struct tdma_ioc_alloc: size, flags, length, and zeroes.
WHOLE_POOL_REQUEST = struct.pack("IIQ32x", 48, 0, POOL_BYTES)
# A value for each placeholder in tdmactl's help.
SAMPLES = {"POOL": "0", "PID|NAME": str(os.getpid()), "USER": "root", "SIZE": "1G", "SECONDS": "1",
           "WHEN": "never", "SETTING...": "size=4M", "FILE": "/dev/null", "DIR": str(CGROUP),
           "COMMAND...": "true"}
# These work on the pool that "create" has just made, since the first is in use.
SECOND_POOL = {"resize": {"POOL": "1", "SIZE": "2M"}, "destroy": {"POOL": "1"}}
COMMAND_LINE = re.compile(r"^  ([a-z]+(?: [a-z]+)*)((?: \[?[A-Z|.]+\]?)*) ", re.M)
FLAG_LINE = re.compile(r"^ +(?:(-\w), )?(--[a-z-]+)((?: [A-Z]+)?) ", re.M)
JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array",
              dict: "object"}


def mode(file: Path) -> str:
    return f"mode {file.stat().st_mode & 0o777:04o}"


def describe_module() -> Facts:
    for line in output("/sbin/modinfo", "-F", "parmtype", os.environ["TDMA_KO"]).splitlines():
        name, kind = line.split(":")
        file = Path("/sys/module/tdma/parameters", name)
        yield f"parameter {name}", f"{kind}, {mode(file) if file.exists() else 'no file'}"
    for file in POOL.iterdir():
        if file.is_file() and file.name != "uevent":
            text = file.read_text() if file.stat().st_mode & 0o444 else ""
            yield f"sysfs {file.name}", f"{mode(file)}, reads {re.sub('[0-9]+', 'N', text)!r}"


def fill_pool() -> None:
    """Give every report a row: a client that holds memory, a failed allocation and a quota."""
    CGROUP.mkdir()
    (CGROUP / "cgroup.procs").write_text("0")
    client = os.open("/dev/tdma0", os.O_RDWR)
    for _ in range(2):
        with contextlib.suppress(OSError):
            fcntl.ioctl(client, TDMA_IOC_ALLOC, bytearray(WHOLE_POOL_REQUEST))
    with contextlib.suppress(OSError):
        (POOL / "quota_bytes").write_text("1G")


def samples(placeholders: str, command: str = "") -> list[str]:
    names = [word.strip("[]") for word in placeholders.split()]
    if unknown := set(names) - set(SAMPLES):
        sys.exit(f"check-abi: add a value for {', '.join(unknown)} to SAMPLES in {__file__}")
    return [(SAMPLES | SECOND_POOL.get(command, {}))[name] for name in names]


def json_types(path: str, value: object) -> Iterator[tuple[str, str]]:
    """Each key's path, as jq writes it, and its type. Null has no type."""
    yield path, JSON_TYPES.get(type(value), "")
    if isinstance(value, dict):
        for key, member in value.items():
            yield from json_types(f"{path}.{key}", member)
    elif isinstance(value, list):
        for item in value:
            yield from json_types(f"{path}[]", item)


def describe_json(command: str, documents: str) -> Facts:
    types: dict[str, set[str]] = {}
    for line in documents.splitlines():
        for path, kind in json_types("", json.loads(line)):
            types.setdefault(path or ".", set()).add(kind)
    for path, kinds in types.items():
        yield f"json {command} {path}", property_set(sorted(kinds - {""}))


def describe_metrics(text: str) -> Facts:
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)$", text, re.M):
        labels = re.findall(r'(\w+)="', "".join(re.findall(rf"^{name}{{.*", text, re.M)))
        yield f"metric {name}", property_set([kind, *(f"label {x}" for x in sorted(set(labels)))])


def describe_tool(tdmactl: str) -> Facts:
    """A command or flag counts only if the help lists it and the tool accepts it."""
    def run(*words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([tdmactl, *words], capture_output=True, text=True)

    usage = run("--help").stdout
    for short, long, placeholder in FLAG_LINE.findall(usage):
        for flag in f"{short} {long}".split():
            if run(flag, *samples(placeholder), "help").returncode == 0:
                yield f"flag {flag}", f"{long} with {'a' if placeholder else 'no'} value"
    for command, placeholders in COMMAND_LINE.findall(usage):
        done = run("--json", "--once", *command.split(), *samples(placeholders, command))
        # "check" exits with 1 after a whole report, if it has found a problem.
        if done.returncode == 0 or done.stdout:
            words = placeholders.split()
            required = sum(not word.startswith("[") for word in words)
            yield f"command {command}", property_set(
                [f"{required} required", *(f"argument {n + 1}" for n in range(len(words)))])
        if done.stdout.startswith(("[", "{")):
            yield from describe_json(command, done.stdout)
    yield from describe_metrics(run("metrics").stdout)


def describe(module: str | None, tdmactl: str) -> Facts:
    """Without a module's file, the tree's is built."""
    facts = output(str(SCRIPTS.parent / "selftests/vm/run"), "--fast",
                   "--module", f"size={POOL_BYTES}", *(["--ko", module] if module else []), "--",
                   "env", f"PYTHONPATH={SCRIPTS}", sys.executable, "-BS", "-m", __name__, tdmactl)
    yield from json.loads(facts).items()


if __name__ == "__main__":
    found = dict(describe_module())
    fill_pool()
    print(json.dumps(found | dict(describe_tool(sys.argv[1]))))
