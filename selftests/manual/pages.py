#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""The manual is in step with the source: its links, names, references and error messages."""

import os
import re
import subprocess
import sys
from pathlib import Path

os.chdir(Path(__file__).resolve().parents[2])
MANUAL = Path("Documentation")
PAGES = [*Path().glob("*.md"), *MANUAL.glob("*.md")]
STRING = r'"((?:[^"\\]|\\.)*)"'


def read(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in Path().glob(pattern))


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.S | re.M)


def some(found):
    """A pattern that finds nothing would make its check pass."""
    assert found, "found nothing to check"
    return found


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))


def anchors(page):
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)]


def links_lead_somewhere():
    for page in PAGES:
        for path, anchor in links(page):
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in anchors(target):
                yield f"{page} links to {path}#{anchor}, which is not there"


def index_lists_every_page():
    listed = {path for path, _ in some(links(MANUAL / "README.md"))} | {"README.md"}
    for page in MANUAL.glob("*.md"):
        if page.name not in listed:
            yield f"{MANUAL}/README.md lacks {page.name}"


def make_targets_exist():
    targets = re.findall(r"^([\w-]+):", read("Makefile", "mk/*.mk"), re.M)
    for page in PAGES:
        for target in re.findall(r"(?:`|^|sudo )make ([a-z][a-z0-9-]*)(?=[` \n])",
                                 "\n".join(re.findall(r"```sh.*?```|`make [^`]*`",
                                                      page.read_text(), re.S)), re.M):
            if target not in targets:
                yield f"{page} speaks of make {target}"


def install_page_has_every_parameter_and_the_version():
    page = read("Documentation/install.md")
    for name in some(re.findall(r"^module_param\w*\((\w+),", read("kmod/**/*.c"), re.M)):
        if f"| `{name}` |" not in page:
            yield f"install.md lacks the parameter {name}"
    version = read("debian/changelog").split()[1].strip("()")
    for named in some(re.findall(r"tdma[/-](\d[\d.]*)", page)):
        if named != version:
            yield f"install.md speaks of version {named}, not {version}"


def ioctl_page_matches_the_header():
    names = r"\b(?:TDMA_IOC_(?!TYPE)\w+|tdma_ioc_(?!\w+_flags)\w+|E(?!OF\b)[A-Z2]{3,})\b"
    header, page = (some(set(re.findall(names, read(path))))
                    for path in ("uapi/tdma/ioctl.h", "Documentation/ioctl.md"))
    for name in header ^ page:
        yield f"{name} is in only one of ioctl.h and ioctl.md"
    if read("userlib/examples/raw.c").split(" */\n", 1)[1] not in read("Documentation/ioctl.md"):
        yield "the sample in ioctl.md is not raw.c"


def readme_samples_are_from_pages_whose_samples_run():
    tested = read("Documentation/programming.md", "Documentation/runtimes.md").replace("\t", "")
    for sample in some(re.findall(r"```(?:c|python)\n(.*?)```", read("README.md"), re.S)):
        if sample not in tested:
            yield f"README.md has a sample that nothing runs: {sample.splitlines()[0]}"


def each_reliance_has_its_test():
    rows = re.findall(r"\| `(\S+)` \| ([^|]*) \|$", read("Documentation/assumptions.md"), re.M)
    for file, tests in some(rows):
        source = Path("selftests", file).read_text()
        for test in re.findall("`(.*?)`", tests):
            if test not in source:
                yield f"assumptions.md names {test}, which {file} lacks"


def every_call_has_a_clean_man_page():
    exported = some(set(re.findall(r"(tdma_\w+);", read("userlib/libtdma.map"))))
    pages = list(Path("build/man/man3").glob("*.3"))
    for name in (exported | {"libtdma"}) ^ {page.stem for page in pages}:
        yield f"{name} is exported or has a man page, but not both"
    for name in set(re.findall(r"\\fB(\w+)\\fP\(3\)", read("build/man/man3/*.3"))):
        if name not in exported | {"libtdma"}:
            yield f"a man page refers to {name}(3)"
    yield from subprocess.run(["mandoc", "-Tlint", "-Wwarning", *pages, *MANUAL.glob("man/*")],
                              capture_output=True, text=True).stdout.splitlines()


def formats(arguments):
    """The first string among a call's arguments, with a … for each conversion."""
    joined = re.search(rf"(?:{STRING}\s*)+", arguments)
    text = "".join(re.findall(STRING, joined[0])) if joined else ""
    return re.sub(r"%[-#0-9.*]*(?:hh?|ll?|z)?(?:p[a-zA-Z]*|[a-zA-Z])", "…", text)


def messages():
    """What the module logs and the library reports, and whether it only names a bad argument."""
    callers = r"pr_err|pr_warn\w*|tdma_refuse|tdma_fail|tdma_note_damage"
    call = rf"\b({callers})\(((?:{STRING}|[^;])*);"
    sources = read("kmod/**/*.[ch]", "userlib/src/**/*.[ch]")
    for function, arguments, _ in re.findall(call, sources):
        mistake = re.match("EINVAL|EOPNOTSUPP|E2BIG|EOVERFLOW", arguments)
        if re.search("[a-z] [a-z]", formats(arguments)) and "const char" not in arguments:
            yield formats(arguments), function == "tdma_fail" and bool(mistake)


def quoted_messages():
    """The code in the first column of each table, up to the section on others' messages."""
    page = read("Documentation/troubleshooting.md").split("## From elsewhere")[0]
    cells = re.findall(r"^\| (.*?) \|", page, re.M)
    return some(re.findall("`(.*?)`", " ".join(cells)))


def quoted_messages_are_real():
    real = some([text for text, _ in messages()])
    for quote in quoted_messages():
        if not any(quote in text for text in real):
            yield f"troubleshooting.md quotes '{quote}', which nothing prints"


def every_message_is_explained():
    quotes = quoted_messages()
    for text, mistake in some(list(messages())):
        if not mistake and not any(quote in text for quote in quotes):
            yield f"troubleshooting.md lacks '{text}'"


CHECKS = [links_lead_somewhere, index_lists_every_page, make_targets_exist,
          install_page_has_every_parameter_and_the_version, ioctl_page_matches_the_header,
          readme_samples_are_from_pages_whose_samples_run, every_call_has_a_clean_man_page,
          each_reliance_has_its_test, quoted_messages_are_real, every_message_is_explained]

failed = False
print(f"1..{len(CHECKS)}")
for number, check in enumerate(CHECKS, 1):
    findings = sorted(check())
    failed |= bool(findings)
    for finding in findings:
        print("#", finding)
    print("not ok" if findings else "ok", number, check.__name__.replace("_", " "))
sys.exit(failed)
