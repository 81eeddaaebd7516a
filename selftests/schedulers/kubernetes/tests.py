# SPDX-License-Identifier: GPL-2.0-only
"""The DRA driver, as its users meet it. The node has one pool, of 256 MiB."""

import json
import sys
import time
import traceback
from pathlib import Path
from textwrap import indent

from cluster import (CLAIMS, PODS, RESOURCES, TEMPLATES, Pod, Refused, api, container, create_claim,
                     items, kubectl, request, run, wait_for)

MIB = 1 << 20
OVER_QUOTA = "quota"
UNPLACED = "cannot allocate all claims"
STATE = Path("/run/tdma-kubernetes")


def tdmactl(*arguments):
    return json.loads(run("tdmactl", "--json", *arguments).stdout or "null")


def used():
    return sum(pool["total_bytes"] - pool["free_bytes"] for pool in tdmactl("pools"))


def offered():
    return {device["name"]: device for each in items(f"{RESOURCES}/resourceslices")
            for device in each["spec"].get("devices", [])}


def wait_for_offer(**sizes):
    wait_for(f"the offer {sizes}", lambda: sizes == {
        name: device["capacity"]["memory"]["value"] for name, device in offered().items()})


def leftovers():
    mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if "tdmafs" in line]
    return [*mounts, *STATE.iterdir(), *Path("/run/cdi").iterdir()] or used()


def agent():
    return Pod(items("/api/v1/namespaces/tdma-system/pods")[0]["metadata"]["name"], "tdma-system")


def sample(heading):
    return run("sh", "-c", '. selftests/include/manual.sh; sample "$@"', "sh",
               "Documentation/kubernetes.md", heading, "yaml").stdout


def fill(name, mib):
    return f"fallocate -l {mib * MIB} /run/tdma/{name}"


def in_pool(number):
    return [{"cel": {"expression": f'device.attributes["tdma"].pool == {number}'}}]


def the_manifest_deploys_an_agent_that_offers_the_pool():
    kubectl("apply", "-f", "userlib/schedulers/kubernetes/tdma.yaml")
    # From here on, the server refuses a pod of the tests that has any privilege.
    api("PATCH", "/api/v1/namespaces/default",
        {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    wait_for("an offer", offered, 800)
    wait_for_offer(tdma0="256Mi")
    assert offered()["tdma0"]["attributes"]["numaNode"] == {"int": tdmactl("pools")[0]["numa_node"]}
    wait_for("the agent to register", lambda: "registered with" in agent().log())


def a_job_is_served():
    script = f"{fill('file', 32)} && allocate 32"
    pod = Pod.asking("served", "64Mi", command=["sh", "-c", script]).reaches("Succeeded")
    assert "served 32 MiB from /dev/tdma0" in pod.log(), pod.log()
    wait_for("the file to go with the job", lambda: not leftovers())


def a_job_is_stopped_at_its_limit():
    # A Guaranteed pod's cgroup is at another depth than the others'.
    pod = Pod.asking("limited", "63Mi", limits={"cpu": "500m", "memory": "128Mi"})
    assert pod.reaches("Running").status()["qosClass"] == "Guaranteed"
    pod.does("allocate 64")
    pod.cannot("allocate 66", OVER_QUOTA)
    pod.does(fill("most", 62))
    pod.cannot("allocate 4", OVER_QUOTA)
    pod.cannot(fill("more", 4), OVER_QUOTA)


def the_memory_is_back_after_a_kill():
    script = f"{fill('file', 100)} && exec allocate 100 9999"
    killed = Pod.asking("killed", "200Mi", command=["sh", "-c", script], requests={"cpu": "10m"})
    wait_for("the job to take its share", lambda: used() == 200 * MIB)
    waiting = Pod.asking("waiting", "256Mi")
    waiting.is_told(UNPLACED)
    killed.reaches("Running").runc("kill", "KILL")
    killed.reaches("Failed")
    waiting.reaches("Running").does("allocate 256")
    assert not (STATE / killed.uid).exists()


def the_manuals_recipe_works():
    kubectl("apply", "-f", "-", stdin=sample("Asking for memory"))
    log = Pod("fill").reaches("Succeeded").log()
    assert "Disk quota exceeded" in log and " 64\t/run/tdma/data" in log, log


def pods_of_one_user_cannot_take_each_others_share():
    small, large = Pod.asking("small", "56Mi"), Pod.asking("large", "200Mi")
    small.reaches("Running").does(fill("mine", 56))
    small.cannot("allocate 2", OVER_QUOTA)
    assert large.reaches("Running").does("ls -A /run/tdma") == ""
    large.does("allocate 200")
    assert "denied" in run("runuser", "-u", "alice", "ls", STATE / small.uid, check=False).stdout


def claims_and_requests_add_up_and_only_containers_that_ask_get_any():
    create_claim("first", request("8Mi", "a"), request("1Mi", "b"), request("1Mi", "c"))
    create_claim("second", {"name": "either", "firstAvailable": [
        {"name": name, **request(amount)["exactly"]}
        for name, amount in (("much", "1Gi"), ("little", "20Mi"))]})
    pod = Pod.create("several", ["first", "second"], [
        container("a", ["first", "second"]), container("b", ["second"], user=2000),
        container("c", [])]).reaches("Running")
    results = [result for claim in items(CLAIMS)
               for result in claim["status"]["allocation"]["devices"]["results"]]
    assert len(results) == 4, results
    pod.does("allocate 32")
    pod.does(fill("shared", 30))
    pod.does("test -s /run/tdma/shared; allocate 2", index=1)
    pod.cannot("allocate 4", OVER_QUOTA, index=1)
    pod.does('test ! -e /run/tdma; test -z "$TDMA_DEVICE"', index=2)
    pod.cannot("allocate 2", "no such pool", index=2)


def a_job_that_asks_for_none_gets_none():
    pod = Pod.create("none", [], [container("main", [], command=["allocate", "2"])])
    assert "no such pool" in pod.reaches("Failed").log(), pod.log()


def a_request_that_is_too_large_is_not_scheduled():
    pod = Pod.asking("huge", "257Mi")
    pod.is_told(UNPLACED)
    assert "nodeName" not in api("GET", pod.path)["spec"]


def a_malformed_request_is_refused():
    def refusal(path, requests):
        spec = {"devices": {"requests": requests}}
        try:
            api("POST", path, {"metadata": {"generateName": "bad-"},
                               "spec": spec if path == CLAIMS else {"spec": spec}})
        except Refused as error:
            return str(error)
        return ""

    bad = [request(amount) for amount in ("0", "-2Mi", "512m", "8Ei", "1e30")]
    bad += [request("", capacity=None), request("", capacity={"requests": {"memroy": "2Mi"}}),
            {"name": "buffers", "firstAvailable": [{"name": "a", "deviceClassName": "tdma"}]}]
    for path in CLAIMS, TEMPLATES:
        for each in bad:
            assert "needs capacity.requests.memory" in refusal(path, [request("2Mi", "ok"), each])
        for several in {"count": 2}, {"allocationMode": "All"}:
            assert "is for one share" in refusal(path, [request("2Mi", **several)])
        assert "quantities must match" in refusal(path, [request("64 MB")])
        for good in [request(3000000)], [request("1.5Gi")], [], [
                request("", capacity=None, deviceClassName="gpu")]:
            assert not (error := refusal(path, good)), error


def a_second_pod_on_one_claim_does_not_start():
    first = Pod.asking("common", "16Mi").reaches("Running")
    second = Pod.create("second", ["common"], [container("main", ["common"], ["allocate", "32"])])
    second.is_told("give each pod a claim of its own")
    second.delete()
    first.does(fill("all", 16))


def a_job_whose_limit_cannot_be_set_does_not_start():
    # In the agent's container only, a tdmactl that fails at this one command.
    agent().does("""mkdir /dev/shm/real && cp /usr/bin/tdmactl /dev/shm/real/
        printf '#!/bin/sh\\n%s\\n%s\\n' '[ $1 != quota ] || { echo no quota today >&2; exit 1; }' \\
            'exec /dev/shm/real/tdmactl "$@"' >/dev/shm/tdmactl
        chmod +x /dev/shm/tdmactl && mount -o remount,exec /dev/shm
        mount --bind /dev/shm/tdmactl /usr/bin/tdmactl""")
    try:
        pod = Pod.asking("unlimited", "16Mi", command=["allocate", "2"])
        pod.is_told("no quota today")
        assert pod.status()["phase"] == "Pending" and not leftovers()
    finally:
        agent().does("umount /usr/bin/tdmactl && rm -r /dev/shm/*")


def the_offer_follows_the_pools():
    tdmactl("create", "size=8M", "max=512M", "layout=scattered")
    wait_for_offer(tdma0="256Mi", tdma1="8Mi")
    kubectl("apply", "-f", "-", stdin="apiVersion: resource.k8s.io/v1\nkind: DeviceClass\n"
            "metadata: {name: scattered}\nspec:\n" + indent(sample("Choosing a pool"), "  "))
    create_claim("grown", request("32Mi", deviceClassName="scattered"))
    pod = Pod.create("grown", ["grown"])
    pod.is_told(UNPLACED)
    tdmactl("resize", "1", "64M")
    pod.reaches("Running").does("allocate 32")
    assert pod.does("ls /dev/tdma*") == "/dev/tdma1"

    create_claim("both", request("2Mi", "a", selectors=in_pool(0)),
                 request("2Mi", "b", selectors=in_pool(1)))
    both = Pod.create("both", ["both"])
    both.is_told("can use only one pool")
    tdmactl("resize", "1", "16M")
    wait_for_offer(tdma0="256Mi", tdma1="16Mi")
    assert run("tdmactl", "destroy", "1", check=False).returncode
    both.delete()
    pod.delete()
    tdmactl("destroy", "1")
    wait_for_offer(tdma0="256Mi")


def files_and_limits_survive_restarts_of_container_agent_and_kubelet():
    create_claim("lasting", request("16Mi"))
    pod = Pod.create("lasting", ["lasting"], restartPolicy="Always").reaches("Running")
    pod.does("echo kept >/run/tdma/note")

    # A mount whose pod has gone, as if the kubelet had lost its record of it.
    (STATE / "lost").mkdir()
    run("mount", "-t", "tdmafs", "none", STATE / "lost")
    (STATE / "lost/file").write_text("stale")
    old = agent().container_id()
    agent().runc("kill", "KILL")
    (STATE / "lost.json").write_text(json.dumps(
        dict(claim="lost", pod="lost", pool=0, size=2 * MIB, cgroup="/gone", cgroup_id=1)))
    wait_for("a new agent", lambda: agent().container_id() != old)
    wait_for("the stale mount to go", lambda: used() == 2 * MIB and not (STATE / "lost").exists())

    registrations = agent().log().count("registered with")
    run("systemctl", "restart", "kubelet")
    wait_for("the agent to register",
             lambda: agent().log().count("registered with") > registrations)
    later = Pod.asking("later", "240Mi")
    old = pod.container_id()
    pod.runc("kill", "KILL")
    wait_for("a new container", lambda: pod.container_id() != old)
    assert pod.does("allocate 14 >/dev/null; cat /run/tdma/note") == "kept"
    pod.cannot("allocate 16", OVER_QUOTA)
    later.reaches("Running").does("allocate 240")


def a_mount_of_the_nodes_keeps_files_from_pod_to_pod():
    def job(name, script):
        main = container("main", [], ["sh", "-c", script])
        main["volumeMounts"] = [{"name": "kept", "mountPath": "/kept"}]
        volumes = [{"name": "kept", "hostPath": {"path": "/mnt"}}]
        Pod.create(name, [], [main], "kube-public", volumes=volumes).reaches("Succeeded").delete()

    run("mount", "-t", "tdmafs", "-o", "size=4M,gid=1000", "none", "/mnt")
    try:
        job("writer", "echo kept >/kept/note")
        job("reader", "grep kept /kept/note")
    finally:
        run("umount", "/mnt")


def clean_up():
    """Each test ends with this, so each also shows that its pods leave nothing behind."""
    for path in PODS, CLAIMS, TEMPLATES:
        api("DELETE", path)
    wait_for("the pods and claims to go", lambda: not items(PODS) and not items(CLAIMS))
    wait_for("the node to be clean", lambda: not leftovers(), 60)


def describe_failure():
    text = traceback.format_exc()
    text += run("journalctl", "--no-pager", "-n", "20", "-u", "kube*", check=False).stdout
    for log in Path("/var/log/pods").glob("tdma-system*/*/*"):
        text += log.read_text()[-2000:]
    print("\n".join("# " + line for line in text.splitlines()))


# These depend on the cgroup driver. The others are divided between the two boots, so that each
# keeps within the time limit for a program.
BOTH = [the_manifest_deploys_an_agent_that_offers_the_pool, a_job_is_served,
        a_job_is_stopped_at_its_limit, the_memory_is_back_after_a_kill]
TESTS = {
    "systemd": [*BOTH, the_manuals_recipe_works, a_second_pod_on_one_claim_does_not_start,
                a_job_whose_limit_cannot_be_set_does_not_start, a_malformed_request_is_refused,
                files_and_limits_survive_restarts_of_container_agent_and_kubelet],
    "cgroupfs": [*BOTH, pods_of_one_user_cannot_take_each_others_share,
                 claims_and_requests_add_up_and_only_containers_that_ask_get_any,
                 a_job_that_asks_for_none_gets_none, a_request_that_is_too_large_is_not_scheduled,
                 the_offer_follows_the_pools, a_mount_of_the_nodes_keeps_files_from_pod_to_pod],
}


def main(tests):
    failed = False
    print(f"1..{len(tests)}")
    for number, test in enumerate(tests, 1):
        start, verdict = time.monotonic(), "ok"
        for step in test, clean_up:
            try:
                step()
            except Exception:
                describe_failure()
                failed, verdict = True, "not ok"
        print(verdict, number, test.__name__.replace("_", " "))
        print(f"# {time.monotonic() - start:.0f} s")
    return failed


if __name__ == "__main__":
    sys.exit(main(TESTS[sys.argv[1]]))
