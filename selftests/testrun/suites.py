# SPDX-License-Identifier: GPL-2.0-only
"""Turn selftests/suites into jobs. The head of that file describes its format."""

import re
import shlex
import sys
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

SANITIZED = ("asan", "tsan")
NATIVE = ("native", *SANITIZED)
USUAL_KERNEL = "6.12"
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
    in_guest: bool  # the place "host" can be either the machine's module or its kernel in a guest

    @property
    def foreign(self) -> str:
        """The architecture that the programs are built for, unless it is the host's."""
        return [*self.place.split("-"), ""][1]


def sources(root: Path, pattern: str) -> list[Path]:
    found = sorted(path for suffix in SUFFIXES for path in root.glob(pattern + suffix))
    if not found and "*" not in pattern:
        sys.exit(f"{root}/suites: there is no test program '{pattern}'")
    return found


def find_programs(root: Path, word: str, place: str) -> list[Program]:
    pattern, *arguments = shlex.split(word)
    variant = Path("build", place if place in SANITIZED else "")
    programs = []
    for source in sources(root, pattern):
        name = source.relative_to(root).with_suffix("")
        compiled = source.suffix in COMPILED
        path = variant / "selftests" / name if compiled else source
        if compiled or place not in SANITIZED:
            programs.append(Program(str(name), str(path), arguments, compiled))
    return programs


def joined_lines(table: Path) -> list[tuple[str, str]]:
    """Each line with its continuations, and its position for error messages."""
    lines: list[tuple[str, str]] = []
    for number, line in enumerate(table.read_text().splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if line[0].isspace() and lines:
            position, start = lines.pop()
            lines.append((position, start + line))
        else:
            lines.append((f"{table}:{number}", line))
    return lines


def expand(text: str, lists: dict[str, list[str]], position: str) -> list[str]:
    words = []
    for word in shlex.split(text):
        if word.startswith("@") and word not in lists:
            sys.exit(f"{position}: {word} is not defined above")
        words += lists.get(word, [word])
    return words


def read_rows(table: Path) -> list[list[list[str]]]:
    rows = []
    lists: dict[str, list[str]] = {}
    for position, line in joined_lines(table):
        if definition := re.fullmatch(r"(@[\w-]+)\s*=(.*)", line):
            if definition[1] in lists:
                sys.exit(f"{position}: {definition[1]} is defined twice")
            lists[definition[1]] = expand(definition[2], lists, position)
            continue
        row = [expand(column, lists, position) for column in line.split("|")]
        if len(row) != 5 or len(row[0]) != 1 or row[1] not in (["quick"], ["all"]):
            sys.exit(f"{position}: expected name | quick or all | places | options | programs")
        rows.append(row)
    return rows


def read(table: Path, kernel: str) -> list[Job]:
    """The guests that the table gives the usual kernel get this one."""
    jobs = []
    for (suite,), (tier,), places, words, patterns in read_rows(table):
        options = [word for word in words if not re.match(r"TDMA_\w+=", word)]
        variables = dict(word.split("=", 1) for word in words if word not in options)
        for place in places:
            debug = place == "debug"
            programs = [program for pattern in patterns + ["stress/checkers"] * debug
                        for program in find_programs(table.parent, pattern, place)]
            jobs.append(Job(suite, "all" if debug else tier,
                            kernel if place == USUAL_KERNEL else place, options, variables,
                            programs, place not in (*NATIVE, "host")))
    return jobs


def matches(job: Job, program: Program, patterns: list[str]) -> bool:
    return all(any(fnmatchcase(name, pattern) for name in (job.suite, job.place, program.name))
               for pattern in patterns)


def select(jobs: list[Job], long: bool, host: bool, patterns: list[str]) -> list[Job]:
    """Outside a guest, each program is one job.

    Long jobs come first, so that short ones fill the processors at the end: guests, then scripts,
    which may build or boot, and then compiled programs.
    """
    chosen = []
    for job in jobs:
        programs = [program for program in job.programs if matches(job, program, patterns)]
        on_host = job.place == "host" and not job.in_guest
        if programs and on_host == host and (long or job.tier == "quick"):
            groups = [programs] if job.in_guest else [[program] for program in programs]
            chosen += [replace(job, programs=group) for group in groups]
    return sorted(chosen, key=lambda job: 0 if job.in_guest else 1 + job.programs[0].compiled)
