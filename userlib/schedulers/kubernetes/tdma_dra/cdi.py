# SPDX-License-Identifier: MIT
"""Tell the container runtime what a claim gives to a container, by the CDI specification."""

from pathlib import Path

from .api import Json

KIND = "tdma/claim"
MOUNT_POINT = "/run/tdma"
CHECK_CGROUP = Path(__file__).with_name("check-cgroup.sh").read_text()


def device_name(claim_uid: str) -> str:
    return f"{KIND}={claim_uid}"


def spec(claim_uid: str, pool: int, files: Path, cgroup_id: int) -> Json:
    device = f"/dev/tdma{pool}"
    edits = {
        "env": [f"TDMA_DEVICE={device}"],
        # This node is the container's own, so any of its users may open it.
        "deviceNodes": [{"path": device, "fileMode": 0o666, "permissions": "rw"}],
        "mounts": [{"hostPath": str(files), "containerPath": MOUNT_POINT,
                    "options": ["bind", "nosuid", "nodev"]}],
        "hooks": [{"hookName": "createRuntime", "path": "/bin/sh", "env": ["PATH=/usr/bin:/bin"],
                   "args": ["sh", "-c", CHECK_CGROUP, "sh", str(cgroup_id)]}],
    }
    return {"cdiVersion": "0.5.0", "kind": KIND,
            "devices": [{"name": claim_uid, "containerEdits": edits}]}
