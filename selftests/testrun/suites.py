# SPDX-License-Identifier: GPL-2.0-only
"""Turn the table of suites, which describes its own format, into jobs."""

import re
import shlex
import sys
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

SANITIZED = ("asan", "tsan")
NATIVE = ("native", *SANITIZED)
COMPILED = (".c", ".cpp")
SUFFIXES = (*COMPILED, ".sh", ".py")


@dataclass
class Program:
    name: str  # as the table writes it
    path: str
    arguments: list[str]
    compiled: bool

    @property
    def command_line(self) -> str:
        return shlex.join([self.path, *self.arguments])


@dataclass
class Job:
    """Programs that run one after another in one place."""

    suite: str
    tier: str
    place: str
    options: list[str]
    variables: dict[str, str]
    programs: list[Program]

    @property
    def in_guest(self) -> bool:
        return self.place not in (*NATIVE, "host")

    @property
    def foreign(self) -> str:
        """The architecture that the programs are built for, unless it is the host's."""
        return self.place.partition("-")[2]


def sources(root: Path, pattern: str) -> list[Path]:
    found = sorted(path for suffix in SUFFIXES for path in root.glob(pattern + suffix))
    if not found and "*" not in pattern:
        sys.exit(f"{root}/suites: there is no test program '{pattern}'")
    return found


def find_programs(root: Path, word: str, place: str, reserved: set[Path]) -> list[Program]:
    pattern, *arguments = shlex.split(word.removeprefix("only:"))
    variant = Path("build", place if place in SANITIZED else "")
    programs = []
    for source in sources(root, pattern):
        if source in reserved and "*" in pattern and not word.startswith("only:"):
            continue
        name = source.relative_to(root).with_suffix("")
        compiled = source.suffix in COMPILED
        path = variant / "selftests" / name if compiled else source
        if compiled or place not in SANITIZED:
            programs.append(Program(str(name), str(path), arguments, compiled))
    return programs


def read_rows(table: Path) -> list[list[list[str]]]:
    rows = []
    for number, line in enumerate(table.read_text().splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            row = [shlex.split(column) for column in line.split("|")]
            if len(row) != 5 or len(row[0]) != 1 or row[1] not in (["quick"], ["all"]):
                sys.exit(f"{table}:{number}: expected name | quick or all | places | options | "
                         "programs")
            rows.append(row)
    return rows


def read(table: Path) -> list[Job]:
    root, rows, jobs = table.parent, read_rows(table), []
    reserved = {source for row in rows for word in row[4] if word.startswith("only:")
                for source in sources(root, word.removeprefix("only:").split()[0])}
    for (suite,), (tier,), places, words, patterns in rows:
        options = [word for word in words if not re.match(r"TDMA_\w+=", word)]
        variables = dict(word.split("=", 1) for word in words if word not in options)
        for place in places:
            debug = place == "debug"
            programs = [program for pattern in patterns + ["stress/checkers"] * debug
                        for program in find_programs(root, pattern, place, reserved)]
            jobs.append(Job(suite, "all" if debug else tier, place, options, variables, programs))
    return jobs


def matches(job: Job, program: Program, patterns: list[str]) -> bool:
    return all(any(fnmatchcase(name, pattern) for name in (job.suite, job.place, program.name))
               for pattern in patterns)


def select(jobs: list[Job], long: bool, host: bool, patterns: list[str]) -> list[Job]:
    """Guests come first, being the longest. Outside them, each program is a job of its own."""
    chosen = []
    for job in jobs:
        programs = [program for program in job.programs if matches(job, program, patterns)]
        if programs and (job.place == "host") == host and (long or job.tier == "quick"):
            groups = [programs] if job.in_guest else [[program] for program in programs]
            chosen += [replace(job, programs=group) for group in groups]
    return sorted(chosen, key=lambda job: not job.in_guest)
