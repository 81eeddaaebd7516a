# SPDX-License-Identifier: GPL-2.0-only
"""Each job gives the same results and warnings with each adapter as it does without."""

import multiprocessing
import os
import traceback
import warnings

import tdma
import torch
# Slow to import, so it is done once for all the jobs.
import torch._dynamo
from torch.utils._pytree import tree_map
from torch_jobs import JOBS

ADAPTERS = {"install()": [tdma.torch.install]}
if torch.__version__ >= "2.9":
    ADAPTERS["install_pinned()"] = [tdma.torch.install_pinned]
    ADAPTERS["both"] = [tdma.torch.install, tdma.torch.install_pinned]


def plain(value):
    return (value.dtype, value.device, value.tolist()) if torch.is_tensor(value) else value


def observe(job, installers):
    with warnings.catch_warnings(record=True) as caught:
        for install in installers:
            install()
        torch.manual_seed(1)
        result = tree_map(plain, job())
    return repr(result), sorted({str(warning.message) for warning in caught})


def in_child(job, installers):
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = os.fork()
    if not child:
        try:
            sender.send(observe(job, installers))
        except Exception:
            sender.send(traceback.format_exc())
        os._exit(0)
    sender.close()
    outcome = receiver.recv()
    os.waitpid(child, 0)
    assert not isinstance(outcome, str), outcome
    return outcome


def comparison(job):
    def test():
        usual_result, usual_warnings = in_child(job, [])
        for name, installers in ADAPTERS.items():
            result, warned = in_child(job, installers)
            assert warned == usual_warnings, f"with {name}: {warned}, not {usual_warnings}"
            assert result == usual_result, f"with {name}: {result:.500}, not {usual_result:.500}"

    test.__name__ = f"test_{job.__name__}"
    return test


globals().update({test.__name__: test for test in map(comparison, JOBS)})
