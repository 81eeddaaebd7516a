# SPDX-License-Identifier: MIT
"""Requests to the API server, as the agent's service account."""

import json
import ssl
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any

from . import Error

Json = dict[str, Any]

RESOURCES = "/apis/resource.k8s.io/v1"
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# The kubelet waits 45 seconds for the agent.
TIMEOUT_SECONDS = 30


class NotFound(Error):
    pass


class Api:
    def __init__(self, address: str, port: int) -> None:
        self.address, self.port = address, port
        # create_default_context() also demands extensions that a cluster's own CA may lack.
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.load_verify_locations(ACCOUNT / "ca.crt")

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        # The kubelet replaces the token before it expires, so read it each time.
        headers = {"Authorization": "Bearer " + (ACCOUNT / "token").read_text(),
                   "Content-Type": "application/json"}
        server = HTTPSConnection(self.address, self.port, timeout=TIMEOUT_SECONDS, context=self.tls)
        try:
            server.request(method, path, json.dumps(body) if body else None, headers)
            response = server.getresponse()
            reply: Json = json.load(response)
        except (OSError, HTTPException, ValueError) as error:
            raise Error(f"no answer from the API server to {method} {path}: {error}") from error
        finally:
            server.close()
        if response.status >= 300:
            kind = NotFound if response.status == 404 else Error
            raise kind(f"the API server refused {method} {path}: {reply.get('message')}")
        return reply
