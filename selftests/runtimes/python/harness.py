# SPDX-License-Identifier: GPL-2.0-only
"""Usage: harness.py MODULE[.TEST]...

Run each test_ function in a forked child, and print TAP. Installing an allocator cannot be undone,
and importing a runtime again would take a guest over a minute.
"""

import os
import signal
import sys
import traceback
import warnings
from importlib import import_module

from support import Skip, eventually, pool_counter

SKIPPED = 4


def run_in_child(test, title):
    try:
        test()
    except Skip as reason:
        print(f"ok {title} # SKIP {reason}", flush=True)
        os._exit(SKIPPED)
    except Exception:
        print("".join(f"# {line}\n" for line in traceback.format_exc().splitlines()), flush=True)
        os._exit(1)
    sys.stdout.flush()
    if getattr(test, "exits_normally", False):
        sys.exit(0)
    os._exit(0)


def passes(test, title):
    free = pool_counter("free_bytes")
    sys.stdout.flush()
    child = os.fork()
    if not child:
        os.setpgid(0, 0)
        run_in_child(test, title)
    # Kill any process that the test left. Until it is reaped, its group's id cannot be reused.
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    os.killpg(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == SKIPPED:
        return True
    if status:
        print(f"# exit status {status}")
    elif not eventually(lambda: pool_counter("free_bytes") == free):
        print("# memory did not return to the pool after the test's exit")
        status = 1
    print(f"{'not ' if status else ''}ok {title}")
    return not status


def find_tests(name):
    module, _, only = name.partition(".")
    return [test for key, test in vars(import_module(module)).items()
            if key.startswith("test_") and only in ("", key)]


def main():
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    tests = [test for name in sys.argv[1:] for test in find_tests(name)]
    print(f"1..{len(tests)}")
    results = [passes(test, f"{number} {test.__module__[5:]}: {test.__name__[5:]}")
               for number, test in enumerate(tests, 1)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
