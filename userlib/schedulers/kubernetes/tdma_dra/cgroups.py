# SPDX-License-Identifier: MIT
"""Find the cgroup that the kubelet has made for a pod. It does so before it prepares claims."""

from pathlib import Path

from . import Error


def find(root: Path, pod_uid: str) -> Path:
    # With the drivers cgroupfs and systemd. A Guaranteed pod is right below kubepods, and any
    # other is one level further down, in its class.
    names = f"pod{pod_uid}", f"*-pod{pod_uid.replace('-', '_')}.slice"
    found = [path for parent in ("*kubepods*", "*kubepods*/*") for name in names
             for path in root.glob(f"{parent}/{name}")]
    if len(found) != 1:
        raise Error(f"cannot set a quota: found {len(found)} cgroups for the pod {pod_uid}, not 1; "
                    "the node needs cgroup v2, and the agent's volume 'cgroups' must be the "
                    "kubelet's cgroupRoot")
    return found[0]


def identify(cgroup: Path) -> int | None:
    """The id, which differs for a new cgroup of the same name; or None if it is gone."""
    try:
        return cgroup.stat().st_ino
    except FileNotFoundError:
        return None
