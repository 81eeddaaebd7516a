# SPDX-License-Identifier: MIT
"""Answer the kubelet. It finds the agent's socket by itself, also after either has restarted."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dra_pb2
import grpc
import registration_pb2

from . import DRIVER, Error, cdi, claims
from .api import Api
from .shares import Shares


def get_info(_: Any) -> Any:
    # With no socket named, the kubelet goes on using this one.
    return registration_pb2.Plugin(type="DRAPlugin", name=DRIVER, services=["v1.DRAPlugin"])


def note_registration(outcome: Any) -> Any:
    if outcome.registered:
        logging.info("registered with the kubelet")
    else:
        logging.error("the kubelet refused the agent: %s", outcome.error)
    return registration_pb2.Empty()


@contextmanager
def reporting(claim: Any, result: Any) -> Iterator[None]:
    """The kubelet puts a result's error in the pod's events, and tries again later."""
    try:
        yield
    except (Error, OSError) as error:
        result.error = str(error)
        logging.error("the claim %s/%s: %s", claim.namespace, claim.name, error)


def prepare(api: Api, shares: Shares, request: Any) -> Any:
    reply = dra_pb2.PrepareReply()
    for wanted in request.claims:
        result = reply.by_uid[wanted.uid]
        with reporting(wanted, result):
            path = claims.api_path(wanted.namespace, wanted.name)
            claim = claims.parse(api.call("GET", path), wanted.uid)
            shares.prepare(claim)
            result.devices.add(requests=claim.requests, slice_pool=claim.slice_pool,
                               name=f"tdma{claim.pool}", cdi_names=[cdi.device_name(claim.uid)])
    return reply


def unprepare(shares: Shares, request: Any) -> Any:
    reply = dra_pb2.UnprepareReply()
    for claim in request.claims:
        with reporting(claim, reply.by_uid[claim.uid]):
            shares.unprepare(claim.uid)
    return reply


def method(request_type: Any, answer: Callable[[Any], Any]) -> Any:
    return grpc.unary_unary_rpc_method_handler(
        lambda request, _: answer(request), request_type.FromString,
        lambda reply: reply.SerializeToString())


@contextmanager
def serving(socket: Path, api: Api, shares: Shares) -> Iterator[None]:
    services = {
        "pluginregistration.Registration": {
            "GetInfo": method(registration_pb2.Empty, get_info),
            "NotifyRegistrationStatus": method(registration_pb2.Outcome, note_registration)},
        "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {
            "NodePrepareResources": method(dra_pb2.Request, lambda r: prepare(api, shares, r)),
            "NodeUnprepareResources": method(dra_pb2.Request, lambda r: unprepare(shares, r))}}
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(*service)
                                                 for service in services.items()])
    # gRPC replaces a socket that a crash has left, and removes its own when it stops.
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    try:
        yield
    finally:
        server.stop(grace=5).wait()
