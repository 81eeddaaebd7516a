# SPDX-License-Identifier: MIT
"""Start the agent, and keep the node's slice and mounts up to date until it is told to stop."""

import logging
import os
import signal
import sys
import time
from pathlib import Path

from . import DRIVER, Error, host, kubelet
from .api import Api
from .shares import Shares
from .slices import Publisher

POLL_SECONDS = 5


def publish(publisher: Publisher) -> None:
    try:
        pools = host.pools()
    except Error:
        # Without the module, the node has nothing to offer.
        publisher.publish([])
        raise
    publisher.publish(pools)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    # As a container's first process, it would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    node = os.environ["NODE_NAME"]
    api = Api(os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"]))
    shares = Shares(Path("/run/tdma-kubernetes"), Path("/host/cdi"), Path("/host/cgroups"))
    publisher = Publisher(api, node)

    with kubelet.serving(Path(f"/host/plugins/{DRIVER}.sock"), api, shares):
        logged: set[str] = set()
        while True:
            errors = set()
            for chore in (lambda: publish(publisher), shares.release_stale):
                try:
                    chore()
                except (Error, OSError) as error:
                    errors.add(str(error))
            for message in errors - logged:
                logging.error("%s", message)
            logged = errors
            time.sleep(POLL_SECONDS)


main()
