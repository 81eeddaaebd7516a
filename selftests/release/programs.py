#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Usage: selftests/release/programs.py LIBRARY MODULE [devices]

Run the release's test programs and examples. LIBRARY is "today" or "release". So is MODULE, in a
guest, or it is "none" for the host backend. With "devices", run those that need an IOMMU and two
NUMA nodes. selftests/release/build must have run.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
TREES = TOP / "build/release"
LEFT_OUT = TOP / "selftests/release/left-out"
SECONDS_PER_PROGRAM = 600
points = []


def report(passed, name, details=(), skip=None):
    points.append(passed)
    for line in details if not passed else ():
        print(f"# {line}")
    print("ok" if passed else "not ok", len(points), name + (f" # SKIP {skip}" if skip else ""),
          flush=True)


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def choose_programs(library, module, devices):
    """Their command lines, from the root of the release's tree."""
    if devices:
        return ["build/selftests/lib/device_numa", "selftests/devices/examples.sh"]
    names = sorted(source.stem for source in Path("selftests/lib").glob("*.c*"))
    names.remove("device_numa")
    scripts = ["selftests/lib/guide.sh"]
    if module != "none":
        # checkers always uses the host backend, and exit's 200 runs are too slow for a guest.
        names = [name for name in names if name not in ("checkers", "exit")] + ["exit 5"]
        scripts += ["selftests/manual/raw.sh", "selftests/vm/test-demo.sh"]
    if library == "release":
        scripts += ["build/selftests/tools/tdmactl", "build/selftests/tools/formats"]
    return [f"build/selftests/lib/{name}" for name in names] + scripts


def check_library(library):
    """Ask the dynamic loader, since a program's search path and the environment both have a say."""
    files = {"today": TOP / "build/lib/libtdma.so.0",
             "release": TREES / "release/build/lib/libtdma.so.0"}
    programs = [*Path("build/selftests/lib").iterdir(), *Path("build/examples").iterdir()]
    listings = [output(program, env={**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"})
                for program in programs]
    loaded = {Path(path).resolve()
              for path in re.findall(r"libtdma\.so\.0 => (.*?)(?: \(0x\w+\))?$", "".join(listings),
                                     re.M)}
    differ = files["today"].read_bytes() != files["release"].read_bytes()
    report(differ and loaded == {files[library].resolve()}, f"the library is {library}'s",
           [f"loaded: {path}" for path in loaded])


def check_module(module, files):
    """Compare the loaded module's build ID with each file's."""
    note = Path("/sys/module/tdma/notes/.note.gnu.build-id").read_bytes()
    loaded = [name for name, file in files.items() if note in Path(file).read_bytes()]
    report(loaded == [module], f"the module is {module}'s", [f"it matches {loaded}"])


def load_module(module):
    """Programs that load the module themselves take it from TDMA_KO."""
    files = {"today": os.environ["TDMA_KO"], "release": str(TREES / "release/tdma.ko")}
    os.environ["TDMA_KO"] = files[module]
    output("rmmod", "tdma")
    output("insmod", files[module], *shlex.split(os.environ["TDMA_KO_PARAMS"]))
    check_module(module, files)


def read_left_out():
    """The reason for each pair of program and test."""
    rows = [line.split(None, 2) for line in LEFT_OUT.read_text().splitlines()
            if line.strip() and not line.startswith("#")]
    if any(len(row) != 3 for row in rows):
        sys.exit(f"{LEFT_OUT}: each line needs a program, a test and a reason")
    return {(program, test): reason for program, test, reason in rows}


def short_name(command):
    return command.split()[0].partition("selftests/")[2].removesuffix(".sh")


def judge(result, log, left_out):
    """A test that is left out still runs, since the C++ programs cannot be told to skip one."""
    program = short_name(result.name)
    excused = {test: reason for (owner, test), reason in left_out.items() if owner == program}
    failures = [failure for failure in result.failures if failure not in excused]
    ran = re.findall(r"^(?:not )?ok \d+ (\S+)", log, re.M)
    failures += [f"{LEFT_OUT} lists {test}, which is no test of this program"
                 for test in excused if ran and test not in ran]
    if failures or result.passed:
        report(not failures, f"{program}: {result.passed} passed", result.details + failures)
    for skip in result.skips:
        test, _, reason = skip.partition("SKIP")
        report(True, f"{program} {test.strip('# ')}".strip(), skip=reason.strip())
    for test in filter(ran.__contains__, excused):
        report(True, f"{program} {test}", skip=f"left out: {excused[test]}")


def run_programs(commands):
    """The release's own driver runs them and reads their results."""
    sys.path.insert(0, "selftests")
    from testrun import tap

    left_out = read_left_out()
    for program, _ in left_out:
        if not any(Path("selftests").glob(f"{program}.*")):
            sys.exit(f"{LEFT_OUT}: the release has no program {program}")
    log = output("selftests/run-programs", str(SECONDS_PER_PROGRAM), *commands, errors="replace")
    logs = {frame[1]: frame[2] for frame in tap.FRAME.finditer(log)}
    for result in tap.parse_log(log, commands):
        judge(result, logs.get(result.name, ""), left_out)


def main(library, module, devices=None):
    if (TREES / "skip").exists():
        print(f"1..0 # SKIP {(TREES / 'skip').read_text().strip()}")
        return 4
    os.chdir(TREES / library)
    if module == "none":
        os.environ["TDMA_BACKEND"] = "host"
    elif not Path("/run/vm").is_dir():
        sys.exit("this loads modules, so run it through selftests/vm/run")
    else:
        load_module(module)
    check_library(library)
    run_programs(choose_programs(library, module, devices))
    print(f"1..{len(points)}")
    return int(not all(points))


if __name__ == "__main__":
    if not re.fullmatch("(today|release) (today|release|none)( devices)?", " ".join(sys.argv[1:])):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
