# SPDX-License-Identifier: MIT
"""Give a claim's share to its pod, and take it back.

The state folder has CLAIM_UID.json for each share, and a mount POD_UID for each pod. Nothing is
kept in memory. A share's record is written before its mount and CDI spec and removed after them,
and each step can be repeated, so the agent may be killed at any point.
"""

import json
import logging
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from . import Error, cdi, cgroups, host
from .api import Json
from .claims import Claim, only_pool


@dataclass(frozen=True)
class Share:
    claim: str
    pod: str
    pool: int
    size: int
    cgroup: str
    cgroup_id: int


def write_atomically(path: Path, content: Json) -> None:
    temporary = path.with_name(".tdma.new")
    temporary.write_text(json.dumps(content))
    temporary.replace(path)


def choose_pod(claim: Claim, earlier: Share | None) -> str:
    if earlier and earlier.pod in claim.pods:
        return earlier.pod
    if len(claim.pods) != 1:
        raise Error(f"{len(claim.pods)} pods use the claim; give each pod a claim of its own")
    return claim.pods[0]


def check_room(claim: Claim, others: list[Share]) -> None:
    """The pool may have changed since the scheduler looked."""
    pool = next((pool for pool in host.pools() if pool.number == claim.pool), None)
    if not pool:
        raise Error(f"the pool tdma{claim.pool} is gone; delete the pod to have it placed again")
    taken = sum(share.size for share in others if share.pool == claim.pool)
    if taken + claim.size > pool.capacity:
        raise Error(f"{claim.size >> 20} MiB does not fit: tdma{claim.pool} now has "
                    f"{pool.capacity >> 20} MiB, of which other claims have {taken >> 20} MiB")


class Shares:
    def __init__(self, state: Path, cdi_folder: Path, cgroup_root: Path) -> None:
        self.state, self.cdi_folder, self.cgroup_root = state, cdi_folder, cgroup_root
        self.lock = threading.Lock()
        # The mounts admit everyone, so the node's own users must not reach them.
        state.chmod(0o700)

    def prepare(self, claim: Claim) -> None:
        with self.lock:
            shares = self._read()
            earlier = shares.pop(claim.uid, None)
            pod = choose_pod(claim, earlier)
            if earlier and earlier.pod != pod:
                self._release(earlier)
                earlier = None
            siblings = [share for share in shares.values() if share.pod == pod]
            only_pool({claim.pool} | {share.pool for share in siblings})
            if not earlier:
                check_room(claim, list(shares.values()))

            cgroup = cgroups.find(self.cgroup_root, pod)
            share = Share(claim.uid, pod, claim.pool, claim.size, str(cgroup), cgroup.stat().st_ino)
            host.set_quota(cgroup, share.size + sum(sibling.size for sibling in siblings))
            write_atomically(self._record_path(share), asdict(share))
            host.mount(self.state / pod, share.pool)
            write_atomically(self._spec_path(share),
                             cdi.spec(share.claim, share.pool, self.state / pod, share.cgroup_id))
            logging.info("gave %d MiB of tdma%d to the pod %s", share.size >> 20, share.pool, pod)

    def unprepare(self, claim_uid: str) -> None:
        with self.lock:
            if share := self._read().get(claim_uid):
                self._release(share)

    def release_stale(self) -> None:
        """Release the shares of pods whose cgroups have gone without a word from the kubelet."""
        errors = []
        with self.lock:
            for share in self._read().values():
                try:
                    if cgroups.identify(Path(share.cgroup)) != share.cgroup_id:
                        self._release(share)
                except (Error, OSError) as error:
                    errors.append(str(error))
        if errors:
            raise Error("; ".join(sorted(errors)))

    def _release(self, share: Share) -> None:
        self._spec_path(share).unlink(missing_ok=True)
        if [other for other in self._read().values() if other.pod == share.pod] == [share]:
            host.unmount(self.state / share.pod)
        self._record_path(share).unlink()
        logging.info("took %d MiB back from the pod %s", share.size >> 20, share.pod)

    def _read(self) -> dict[str, Share]:
        return {path.stem: Share(**json.loads(path.read_text()))
                for path in self.state.glob("*.json")}

    def _record_path(self, share: Share) -> Path:
        return self.state / f"{share.claim}.json"

    def _spec_path(self, share: Share) -> Path:
        return self.cdi_folder / f"tdma-claim-{share.claim}.json"
