# SPDX-License-Identifier: GPL-2.0-only
"""Drive the guest's cluster. As a program, wait for its API server.

kubectl takes seconds to start in an emulated guest, so most requests go to the server directly.
"""

import json
import ssl
import subprocess
import time
from http.client import HTTPSConnection
from pathlib import Path

PODS = "/api/v1/namespaces/default/pods"
RESOURCES = "/apis/resource.k8s.io/v1"
CLAIMS = f"{RESOURCES}/namespaces/default/resourceclaims"
TEMPLATES = f"{RESOURCES}/namespaces/default/resourceclaimtemplates"
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
TLS.load_verify_locations("/etc/kubernetes/cert")


class Refused(Exception):
    pass


def run(*command, check=True, stdin=""):
    result = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True)
    assert not check or result.returncode == 0, f"{command}: {result.stdout}"
    return result


def kubectl(*arguments, stdin=""):
    return run("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", *arguments, stdin=stdin).stdout


def api(method, path, body=None):
    server = HTTPSConnection("10.96.0.1", timeout=120, context=TLS)
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    server.request(method, path, body and json.dumps(body),
                   {"Authorization": "Bearer admin", "Content-Type": kind})
    response = server.getresponse()
    text = response.read().decode()
    server.close()
    if response.status >= 300:
        raise Refused(text)
    return json.loads(text) if text.startswith("{") else text


def items(path):
    return api("GET", path)["items"]


def wait_for(what, condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(2)
    return result


def request(amount, name="buffers", **more):
    return {"name": name, "exactly": {"deviceClassName": "tdma",
                                      "capacity": {"requests": {"memory": amount}}, **more}}


def create_claim(name, *requests):
    return api("POST", CLAIMS, {"metadata": {"name": name},
                                "spec": {"devices": {"requests": requests}}})


def container(name, claims, command=("sleep", "1000000"), user=1000, **resources):
    return {"name": name, "image": "busybox:stable", "command": command,
            "resources": {"claims": [{"name": claim} for claim in claims], **resources},
            "securityContext": {"runAsUser": user, "runAsGroup": user, "runAsNonRoot": True,
                                "allowPrivilegeEscalation": False,
                                "capabilities": {"drop": ["ALL"]},
                                "seccompProfile": {"type": "RuntimeDefault"}}}


class Pod:
    def __init__(self, name, namespace="default"):
        self.name, self.path = name, f"/api/v1/namespaces/{namespace}/pods/{name}"
        self.uid = api("GET", self.path)["metadata"]["uid"]

    @staticmethod
    def create(name, claims, containers=None, namespace="default", **spec):
        api("POST", f"/api/v1/namespaces/{namespace}/pods", {"metadata": {"name": name}, "spec": {
            "restartPolicy": "Never", "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "resourceClaims": [{"name": claim, "resourceClaimName": claim} for claim in claims],
            "containers": containers or [container("main", claims)], **spec}})
        return Pod(name, namespace)

    @staticmethod
    def asking(name, amount, **options):
        create_claim(name, request(amount))
        return Pod.create(name, [name], [container("main", [name], **options)])

    def status(self):
        return api("GET", self.path)["status"]

    def reaches(self, phase):
        def settled():
            now = self.status()["phase"]
            return now in (phase, "Succeeded", "Failed") and now
        assert wait_for(f"{self.name} to be {phase}", settled) == phase, self.status()
        return self

    def is_told(self, words):
        """Wait for an event that "kubectl describe pod" shows."""
        events = f"/api/v1/events?fieldSelector=involvedObject.uid={self.uid}"
        wait_for(f"{self.name} to be told '{words}'",
                 lambda: any(words in event["message"] for event in items(events)))

    def container_id(self, index=0):
        return self.status()["containerStatuses"][index]["containerID"].rpartition("/")[2]

    def runc(self, verb, *arguments, index=0):
        return run("runc", "--root=/run/containerd/runc/k8s.io", verb, self.container_id(index),
                   *arguments, check=False)

    def does(self, script, index=0):
        """Run a script as the container's own process would."""
        result = self.runc("exec", "sh", "-ec", script, index=index)
        assert result.returncode == 0, f"{self.name}: {script}: {result.stdout}"
        return result.stdout.strip()

    def cannot(self, script, error, index=0):
        result = self.runc("exec", "sh", "-ec", script, index=index)
        assert result.returncode and error in result.stdout, f"{script}: {result.stdout}"

    def log(self):
        return "".join(path.read_text() for path in Path("/var/log/pods").glob(f"*_{self.uid}/*/*"))

    def delete(self):
        api("DELETE", self.path)
        wait_for(f"{self.name} to go", lambda: self.uid not in
                 [pod["metadata"]["uid"] for pod in items("/api/v1/pods")])


def server_is_ready():
    try:
        return api("GET", "/readyz") == "ok"
    except (OSError, Refused):
        return False


if __name__ == "__main__":
    wait_for("the API server", server_is_ready, 900)
