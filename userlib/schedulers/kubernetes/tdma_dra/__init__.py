# SPDX-License-Identifier: MIT
"""A Kubernetes driver for tdma, by Dynamic Resource Allocation (DRA). One agent runs on each node.

The agent offers each pool as a device in a ResourceSlice, and the scheduler divides the pool's
capacity among claims. A share is what one claim got. Before a pod starts, the kubelet asks the
agent to prepare its claims: the agent sets the quota of the pod's cgroup to the sum of its shares,
mounts a tdmafs, and writes a CDI spec, which has the container runtime pass in the device and the
mount. The module does the limiting, so running pods do not depend on the agent.
"""

DRIVER = "tdma"
CAPACITY = "memory"
GRANULE = 2 << 20


class Error(Exception):
    """A failure whose message is for the pod's owner or the administrator."""
