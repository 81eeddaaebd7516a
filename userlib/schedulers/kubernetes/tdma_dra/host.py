# SPDX-License-Identifier: MIT
"""The node's pools, quotas and mounts, through tdmactl and mount."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import Error


@dataclass(frozen=True)
class Pool:
    number: int
    numa_node: int
    layout: str
    capacity: int


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        raise Error(result.stderr.strip() or f"{command[0]} ended with status {result.returncode}")
    return result.stdout


def pools() -> list[Pool]:
    # What a scattered pool holds beyond its size goes back when the system runs short, so it
    # cannot be promised to a pod.
    return [Pool(pool["pool"], pool["numa_node"], pool["layout"],
                 min(pool["size_bytes"], pool["total_bytes"] - pool["retired_bytes"]))
            for pool in json.loads(run("tdmactl", "--json", "pools"))]


def set_quota(cgroup: Path, size: int) -> None:
    run("tdmactl", "quota", "cgroup", cgroup, str(size))


def mount(folder: Path, pool: int) -> None:
    """Like /tmp, it admits any user, since a pod's containers may each have their own."""
    folder.mkdir(exist_ok=True)
    if not folder.is_mount():
        run("mount", "-t", "tdmafs", "-o", f"pool={pool},mode=1777,nosuid,nodev", "none", folder)


def unmount(folder: Path) -> None:
    """Fails while the mount is busy, since its memory is then not free for the next pod."""
    if folder.is_mount():
        run("umount", folder)
    # This also detaches the copies in other mount namespaces, which would keep the files.
    if folder.exists():
        folder.rmdir()
