#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""The Kubernetes agent's logic, with folders for cgroups and stand-ins for commands and the API."""

import copy
import json
import os
import subprocess
import sys
import tempfile
import traceback
from functools import partial
from pathlib import Path
from unittest import TestCase, mock

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "userlib/schedulers/kubernetes"))
from tdma_dra import Error, api, cdi, cgroups, claims, host, shares, slices  # noqa: E402

MIB = 1 << 20

check = TestCase()
refused = partial(check.assertRaisesRegex, Error)


class Killed(BaseException):
    pass


class Node:
    """It answers the agent's commands, and knows the pods a and b."""

    def __init__(self, root):
        self.state, self.cdi, self.cgroups = folders = [root / name for name in "scg"]
        for folder in *folders, self.cgroup("a"), self.cgroup("b"):
            folder.mkdir(parents=True)
        self.pools = [dict(pool=number, numa_node=number, layout="contiguous", size_bytes=64 * MIB,
                           total_bytes=64 * MIB, retired_bytes=0) for number in (0, 1)]
        self.quotas, self.mounts, self.failing, self.killed_after = {}, [], None, None

    def cgroup(self, pod):
        return self.cgroups / "kubepods/besteffort" / f"pod{pod}"

    def agent(self):
        """A new one each time, as after a restart."""
        return shares.Shares(self.state, self.cdi, self.cgroups)

    def prepare(self, uid, pods, mib, pool=0):
        self.agent().prepare(claims.Claim(uid, list(pods), pool, mib * MIB, ["r"], "node"))

    def run(self, *command):
        if self.failing in command:
            raise Error(f"{self.failing} failed")
        match command:
            case "tdmactl", "--json", "pools":
                return json.dumps(self.pools)
            case "tdmactl", "quota", "cgroup", cgroup, size:
                self.quotas[cgroup.name] = int(size) // MIB
            case "mount", *_, folder:
                self.mounts.append(folder.name)
            case "umount", folder:
                self.mounts.remove(folder.name)
            case _:
                raise AssertionError(command)
        if self.killed_after in command:
            raise Killed

    def leftovers(self):
        return [*self.mounts, *self.state.iterdir(), *self.cdi.iterdir()]


class Server:
    def __init__(self):
        self.slice, self.writes = None, 0

    def call(self, method, path, body=None):
        if path.startswith("/api/v1/nodes/"):
            return {"metadata": {"uid": "node-uid"}}
        if method != "GET":
            assert (method == "POST") == (self.slice is None)
            self.writes += 1
            self.slice = copy.deepcopy(body)
            self.slice["metadata"]["resourceVersion"] = str(self.writes)
        if not self.slice:
            raise api.NotFound
        return self.slice


def result(amount, **more):
    return {"driver": "tdma", "pool": "node", "device": "tdma3", "request": "r",
            "consumedCapacity": {"memory": amount}, **more}


def parse(*results, uid="c", pod="a"):
    return claims.parse({"metadata": {"uid": uid}, "status": {
        "reservedFor": [{"resource": "pods", "uid": pod}],
        "allocation": {"devices": {"results": results}}}}, "c")


def test_a_claim_is_the_sum_of_its_tdma_requests(node):
    claim = parse(result("1Gi"), result("2097152", request="s/small"), result("2048Ki"),
                  result("262144k"), result("6Mi", driver="gpu", request="g"))
    assert claim == claims.Claim("c", ["a"], 3, (1024 + 2 + 2 + 250) * MIB, ["r", "s"], "node")


def test_a_claim_that_cannot_be_limited_is_refused(node):
    for amount in "0", "-8Ei", "3Mi", "2048m", "", "1e9", "2.0Mi", "2MiB", " 2Mi", "2Mi\n", \
            "\u0662Mi", "2" * 5000 + "Mi":
        with refused(f"the amount {amount};"):
            parse(result("2Mi"), result(amount))
    for words, results in (("DRAConsumableCapacity", [result("", consumedCapacity={})]),
                           ("adminAccess", [result("2Mi", adminAccess=True)]),
                           ("tdma1 and tdma3", [result("2Mi"), result("2Mi", device="tdma1")]),
                           ("no tdma memory", [])):
        with refused(words):
            parse(*results)
    with refused("replaced"):
        parse(result("2Mi"), uid="other")


def test_a_name_that_could_lead_elsewhere_is_refused(node):
    assert claims.api_path("n" * 63, "a.b-" + "c" * 249).endswith(
        f"/namespaces/{'n' * 63}/resourceclaims/a.b-{'c' * 249}")
    assert parse(result("2Mi", device="tdma31"), pod="a" * 64).pool == 31
    for bad in "", "..", "a/b", "*", "a?watch=1", "a\n", "\x1b[2J", "a" * 254:
        for attempt in (partial(claims.api_path, bad, "c"), partial(claims.api_path, "n", bad),
                        partial(parse, result("2Mi"), pod=bad),
                        partial(parse, result("2Mi", device="tdma" + bad))):
            with refused(r"^'[ -~]*' is not a valid"):
                attempt()
    for attempt in (partial(claims.api_path, "n" * 64, "c"),
                    partial(parse, result("2Mi"), pod="a" * 65),
                    partial(parse, result("2Mi", device="tdma32"))):
        with refused("is not a valid"):
            attempt()


def test_a_pods_cgroup_is_found_with_either_driver(node):
    for path in ("kubepods/pod1-2", "kubepods/burstable/pod1-2",
                 "kubepods.slice/kubepods-pod1_2.slice",
                 "kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod1_2.slice"):
        (node.cgroups / path).mkdir(parents=True)
        assert cgroups.find(node.cgroups, "1-2") == node.cgroups / path
        (node.cgroups / path).rmdir()


def test_a_cgroup_that_only_has_the_pods_name_is_not_taken(node):
    (node.cgroups / "user.slice/podc").mkdir(parents=True)
    (node.cgroup("a") / "podc").mkdir()
    with refused("found 0 cgroups"):
        node.prepare("x", "c", 2)
    assert not node.leftovers()


def test_a_pods_claims_add_up_and_its_mount_goes_with_the_last(node):
    for _ in range(2):
        node.prepare("x", "a", 8)
        node.prepare("y", "a", 4)
        node.prepare("z", "b", 52)
    assert node.quotas == {"poda": 12, "podb": 52} and node.mounts == ["a", "b"]
    node.agent().unprepare("x")
    assert node.mounts == ["a", "b"]
    for claim in "y", "z", "z", "unknown":
        node.agent().unprepare(claim)
    assert not node.leftovers()


def test_a_pod_gets_only_one_pool(node):
    node.prepare("x", "a", 8)
    with refused("only one pool"):
        node.prepare("y", "a", 8, pool=1)
    assert node.quotas == {"poda": 8}


def test_a_claim_stays_with_its_pod_until_that_has_gone(node):
    with refused("2 pods use the claim"):
        node.prepare("x", "ab", 8)
    node.prepare("x", "a", 8)
    node.prepare("x", "ba", 8)
    assert node.mounts == ["a"] and "podb" not in node.quotas
    node.prepare("x", "b", 8)
    assert node.mounts == ["b"] and node.quotas["podb"] == 8


def test_a_pool_that_has_shrunk_or_gone_takes_no_new_pod(node):
    node.prepare("x", "a", 32)
    node.pools[0]["size_bytes"] = 16 * MIB
    node.prepare("x", "a", 32)
    with refused("now has 16 MiB, of which other claims have 32 MiB"):
        node.prepare("y", "b", 2)
    with refused("tdma7 is gone"):
        node.prepare("y", "b", 2, pool=7)
    assert node.mounts == ["a"]


def test_without_a_quota_or_a_mount_there_is_no_device(node):
    for node.failing in "quota", "mount":
        with refused(f"{node.failing} failed"):
            node.prepare("x", "a", 8)
        assert not list(node.cdi.iterdir())
        node.agent().unprepare("x")
        assert not node.leftovers()


def test_an_agent_that_is_killed_midway_leaves_nothing(node):
    node.killed_after = "mount"
    with check.assertRaises(Killed):
        node.prepare("x", "a", 8)
    node.killed_after = "umount"
    with check.assertRaises(Killed):
        node.agent().unprepare("x")
    node.agent().unprepare("x")
    assert not node.leftovers()


def test_a_share_goes_with_its_cgroup_once_its_mount_is_not_busy(node):
    node.prepare("x", "a", 8)
    node.prepare("y", "b", 8)
    node.cgroup("a").rmdir()
    node.failing = "umount"
    with refused("umount failed"):
        node.agent().release_stale()
    with refused("does not fit"):
        node.prepare("z", "b", 50)
    node.failing = None
    node.agent().release_stale()
    assert node.mounts == ["b"] and len(list(node.cdi.iterdir())) == 1


def test_the_hook_stops_a_container_outside_the_pods_cgroup(node):
    hook, = cdi.spec("x", 0, node.state, 1 << 62)["devices"][0]["containerEdits"]["hooks"]
    for state in json.dumps({"pid": os.getpid()}), "{}":
        ended = subprocess.run(hook["args"], input=state, capture_output=True, text=True)
        assert ended.returncode == 1 and "another pod" in ended.stderr, ended


def test_a_pool_offers_only_what_it_is_sure_to_have(node):
    node.pools[0].update(layout="scattered", total_bytes=128 * MIB)
    node.pools[1].update(retired_bytes=2 * MIB)
    assert host.pools() == [host.Pool(0, 0, "scattered", 64 * MIB),
                            host.Pool(1, 1, "contiguous", 62 * MIB)]


def test_the_slice_is_written_only_when_it_differs(node):
    server = Server()
    publisher = slices.Publisher(server, "node")
    for _ in range(2):
        publisher.publish(host.pools())
    assert server.writes == 1
    assert [device["attributes"]["numaNode"]["int"]
            for device in server.slice["spec"]["devices"]] == [0, 1]
    node.pools[0]["size_bytes"] = 0
    publisher.publish(host.pools())
    assert [device["name"] for device in server.slice["spec"]["devices"]] == ["tdma1"]
    assert server.slice["spec"]["pool"]["generation"] == 2
    server.slice = None
    publisher.publish(host.pools())
    assert server.slice["metadata"]["ownerReferences"][0]["uid"] == "node-uid"


def test_the_slice_is_mended_once_the_feature_gate_is_on(node):
    def without_the_gate(*arguments):
        reply = call(*arguments)
        for device in reply.get("spec", {}).get("devices", []):
            device.pop("allowMultipleAllocations", None)
        return reply

    server = Server()
    publisher, call = slices.Publisher(server, "node"), server.call
    with mock.patch.object(server, "call", without_the_gate), refused("DRAConsumableCapacity"):
        publisher.publish(host.pools())
    publisher.publish(host.pools())
    assert server.writes == 2 and server.slice["spec"]["devices"][0]["allowMultipleAllocations"]


def passes(test):
    with tempfile.TemporaryDirectory() as folder:
        node = Node(Path(folder))
        with mock.patch.object(host, "run", node.run), \
                mock.patch.object(Path, "is_mount", lambda path: path.name in node.mounts):
            try:
                test(node)
            except Exception:
                print("\n".join("# " + line for line in traceback.format_exc().splitlines()))
                return False
    return True


TESTS = {name: test for name, test in globals().items() if name.startswith("test_")}
results = []
print(f"1..{len(TESTS)}")
for number, (name, test) in enumerate(TESTS.items(), 1):
    results.append(passes(test))
    print("ok" if results[-1] else "not ok", number, name[len("test_"):].replace("_", " "))
sys.exit(not all(results))
