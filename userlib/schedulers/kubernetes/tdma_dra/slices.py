# SPDX-License-Identifier: MIT
"""Offer the node's pools to the scheduler, in one ResourceSlice."""

import logging

from . import CAPACITY, DRIVER, GRANULE, Error
from .api import RESOURCES, Api, Json, NotFound
from .host import Pool

SLICES = f"{RESOURCES}/resourceslices"


def device(pool: Pool) -> Json:
    # Without a default, a request that names no amount would take the whole pool.
    policy = {"default": "0", "validRange": {"min": "0", "step": str(GRANULE)}}
    return {"name": f"tdma{pool.number}",
            "allowMultipleAllocations": True,
            "attributes": {"pool": {"int": pool.number}, "numaNode": {"int": pool.numa_node},
                           "layout": {"string": pool.layout}},
            "capacity": {CAPACITY: {"value": f"{pool.capacity >> 20}Mi", "requestPolicy": policy}}}


class Publisher:
    def __init__(self, api: Api, node: str) -> None:
        self.api, self.node, self.name = api, node, f"{DRIVER}-{node}"
        # The devices that were last written, and the slice's version after that.
        self.written: tuple[list[Json], str] | None = None

    def publish(self, pools: list[Pool]) -> None:
        """Look at the slice even if no pool has changed: a kubelet that starts deletes it."""
        devices = [device(pool) for pool in pools if pool.capacity >= GRANULE]
        try:
            old = self.api.call("GET", f"{SLICES}/{self.name}")
        except NotFound:
            new = self.api.call("POST", SLICES, self._slice(self._metadata(), 1, devices))
        else:
            if self.written == (devices, old["metadata"]["resourceVersion"]):
                return
            body = self._slice(old["metadata"], old["spec"]["pool"]["generation"] + 1, devices)
            new = self.api.call("PUT", f"{SLICES}/{self.name}", body)
        if not all(each.get("allowMultipleAllocations") for each in new["spec"].get("devices", [])):
            raise Error("the API server needs the feature gate DRAConsumableCapacity")
        self.written = devices, new["metadata"]["resourceVersion"]
        logging.info("offering %s", ", ".join(f"{pool.capacity >> 20} MiB of tdma{pool.number}"
                                              for pool in pools) or "nothing")

    def _metadata(self) -> Json:
        """The node owns the slice, so that it goes when the node is deleted."""
        uid = self.api.call("GET", f"/api/v1/nodes/{self.node}")["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": "Node", "name": self.node, "uid": uid}
        return {"name": self.name, "ownerReferences": [owner]}

    def _slice(self, metadata: Json, generation: int, devices: list[Json]) -> Json:
        pool = {"name": self.node, "generation": generation, "resourceSliceCount": 1}
        return {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": metadata,
                "spec": {"driver": DRIVER, "nodeName": self.node, "pool": pool, "devices": devices}}
