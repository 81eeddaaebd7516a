# SPDX-License-Identifier: GPL-2.0-only
"""NumPy's own tests. Whatever fails with the handler has to fail without it too."""

import os
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy
import pytest
import tdma

ROOT = Path(numpy.__path__[0])
MODULES = {
    "_core": "api array_coercion arrayprint datetime dlpack einsum indexing item_selection "
             "multiarray multithreading nditer numeric records regression shape_base stringdtype "
             "strings ufunc umath",
    "fft": "pocketfft",
    "lib": "arraypad arraysetops function_base histograms io nanfunctions",
    "linalg": "linalg",
    "ma": "core",
    "random": "generator_mt19937",
}


class Outcomes(dict):
    def pytest_runtest_logreport(self, report):
        if report.when == "call" or report.failed:
            self[report.nodeid] = report.outcome


def run_pytest(tests, pooled):
    outcomes = Outcomes()
    if pooled:
        tdma.numpy.install()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        status = pytest.main(["-p", "no:terminal", "-p", "no:cacheprovider", "--assert=plain",
                              "-m", "not slow", f"--rootdir={ROOT}",
                              *(str(ROOT / test) for test in tests)], plugins=[outcomes])
    assert status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), status
    return dict(outcomes), tdma.stats()


def in_new_process(tests, pooled):
    with ProcessPoolExecutor(1) as process:
        return process.submit(run_pytest, tests, pooled).result()


def failures(outcomes):
    return {test for test, outcome in outcomes.items() if outcome == "failed"}


def test_no_new_failure():
    files = [f"{package}/tests/test_{name}.py" for package, names in MODULES.items()
             for name in names.split()]
    outcomes, stats = in_new_process(files, pooled=True)
    counts, new = Counter(outcomes.values()), failures(outcomes)
    print(f"# NumPy {numpy.__version__}: {dict(counts)}, with {stats.allocations} allocations")
    if new:
        new -= failures(in_new_process(new, pooled=False)[0])
    assert not new, "\n".join(sorted(new))
    assert stats.allocations > counts["passed"] > 10_000
