# SPDX-License-Identifier: MIT
"""Read what the scheduler has given to a ResourceClaim."""

import re
from dataclasses import dataclass

from . import CAPACITY, DRIVER, GRANULE, Error
from .api import RESOURCES, Json

UNITS = {"": 1} | {unit: 1000 ** power for power, unit in enumerate("kMGTPE", 1)} \
    | {unit + "i": 1024 ** power for power, unit in enumerate("KMGTPE", 1)}

# These go into URLs, file names and glob patterns. The lengths of names are Kubernetes' own.
NAMESPACE = r"[a-z0-9][a-z0-9-]{0,62}"
NAME = r"[a-z0-9][a-z0-9.-]{0,252}"
UID = r"[A-Za-z0-9][A-Za-z0-9-]{0,63}"
DEVICE = r"tdma([12]?[0-9]|3[01])"


@dataclass(frozen=True)
class Claim:
    uid: str
    pods: list[str]  # the uids of those that may use it
    pool: int
    size: int
    requests: list[str]
    slice_pool: str  # what DRA calls a pool: all of a node's devices


def checked(text: str, pattern: str, what: str) -> str:
    if not re.fullmatch(pattern, text):
        raise Error(f"{text[:300]!a} is not a valid {what}")
    return text


def api_path(namespace: str, name: str) -> str:
    return (f"{RESOURCES}/namespaces/{checked(namespace, NAMESPACE, 'namespace')}"
            f"/resourceclaims/{checked(name, NAME, 'name of a claim')}")


def pool_of(result: Json) -> int:
    return int(checked(result["device"], DEVICE, "name of a pool").removeprefix("tdma"))


def size_of(result: Json) -> int:
    request = f"the request '{result['request']}'"
    if result.get("adminAccess"):
        raise Error(f"{request} has adminAccess, whose memory the scheduler does not count")
    amount = result.get("consumedCapacity", {}).get(CAPACITY)
    if amount is None:
        raise Error(f"{request} was given no amount; the API server and the scheduler need the "
                    "feature gate DRAConsumableCapacity")
    # The scheduler has rounded it, so it has neither a fraction nor an exponent.
    match = re.fullmatch(r"([0-9]{1,19})([A-Za-z]*)", amount)
    size = int(match[1]) * UNITS.get(match[2], 0) if match else 0
    if not size or size % GRANULE:
        raise Error(f"{request} was given the amount {amount}; set its "
                    f"capacity.requests.{CAPACITY}, as in 64Mi")
    return size


def only_pool(pools: set[int]) -> int:
    """A cgroup's quota covers all pools, so a pod with two could take its whole sum from one."""
    if len(pools) != 1:
        names = " and ".join(f"tdma{pool}" for pool in sorted(pools))
        raise Error(f"the pod was given memory in {names}, but can use only one pool; ask in one "
                    "request, or select the same pool in each")
    return min(pools)


def parse(claim: Json, uid: str) -> Claim:
    if claim["metadata"]["uid"] != uid:
        raise Error("the claim has been replaced by another of the same name")
    status = claim.get("status", {})
    results = [result for result in status.get("allocation", {}).get("devices", {})
               .get("results", []) if result["driver"] == DRIVER]
    if not results:
        raise Error("the scheduler has given the claim no tdma memory")
    return Claim(uid=checked(uid, UID, "uid"),
                 pods=[checked(user["uid"], UID, "uid") for user in status.get("reservedFor", [])
                       if user["resource"] == "pods"],
                 pool=only_pool(set(map(pool_of, results))),
                 size=sum(map(size_of, results)),
                 # An alternative of firstAvailable is named REQUEST/ALTERNATIVE.
                 requests=sorted({result["request"].partition("/")[0] for result in results}),
                 slice_pool=results[0]["pool"])
