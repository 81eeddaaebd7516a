# SPDX-License-Identifier: GPL-2.0-only
"""Judge test programs by their TAP output and exit status."""

import re
from dataclasses import dataclass, field

KSFT_SKIP = 4
TIMED_OUT = 124

PLAN = re.compile(r"1\.\.(\d+)\s*(?:#\s*(.*))?")
POINT = re.compile(r"(not )?ok (\d+)\b\s*(.*)")
NOT_RUN = re.compile(r"#\s*(SKIP|XFAIL|TODO)\b", re.IGNORECASE)
FRAME = re.compile(r"^@@ begin (.*?)\n(.*?)(?:^@@ end (\d+) (\d+)$|\Z)", re.MULTILINE | re.DOTALL)


@dataclass
class Result:
    name: str
    passed: int = 0
    failures: list[str] = field(default_factory=list)
    skips: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)  # the output that led up to the failures
    seconds: int = 0


def count_points(result: Result, lines: list[str]) -> list[int]:
    """Add each test's line to the result, and return the tests' numbers."""
    numbers, recent = [], []
    for line in lines:
        point = POINT.fullmatch(line)
        if not point:
            recent.append(line)
            continue
        numbers.append(int(point[2]))
        if point[1]:
            result.failures.append(point[3])
            result.details += recent
        elif NOT_RUN.search(point[3]):
            result.skips.append(point[3])
        else:
            result.passed += 1
        recent = []
    result.details += recent
    return numbers


def parse_program(name: str, output: str, status: int | None) -> Result:
    """A status of None means that the program never ended."""
    result = Result(name)
    lines = [line for line in output.splitlines() if line]
    numbers = count_points(result, lines)
    plans = [plan for plan in map(PLAN.fullmatch, lines) if plan]
    if status is None or status == TIMED_OUT:
        result.failures.append("did not finish")
    elif len(plans) != 1:
        result.failures.append(f"{len(plans)} TAP plans, exit status {status}")
    elif numbers != list(range(1, int(plans[0][1]) + 1)):
        result.failures.append(f"broke its plan {plans[0][0]}, exit status {status}")
    elif not numbers and NOT_RUN.search(plans[0][0]) and status in (0, KSFT_SKIP):
        result.skips.append(plans[0][2])
    elif not numbers:
        result.failures.append("ran no test")
    elif status and not result.failures and not (status == KSFT_SKIP and result.skips):
        result.failures.append(f"exit status {status}")
    return result


def parse_log(log: str, expected: list[str]) -> list[Result]:
    """Judge the output of run-programs, which was to run the expected command lines in order."""
    results = []
    for frame in FRAME.finditer(log):
        results.append(parse_program(frame[1], frame[2], int(frame[3]) if frame[3] else None))
        results[-1].seconds = int(frame[4] or 0)
    return results + [Result(name, failures=["never ran"]) for name in expected[len(results):]]


def summary(results: list[Result]) -> str:
    return (f"{sum(result.passed for result in results)} passed, "
            f"{sum(len(result.failures) for result in results)} failed, "
            f"{sum(len(result.skips) for result in results)} skipped")
