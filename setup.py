# SPDX-License-Identifier: MIT
"""Build the Python package, which carries its own libtdma and the PyTorch adapters' source."""

import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


def files(folder: str, pattern: str) -> list[str]:
    """The matching files at any depth."""
    return sorted(str(path) for path in Path(folder).rglob(pattern) if path.is_file())


ADAPTERS = "userlib/adapters"
NATIVE = f"{ADAPTERS}/python/native"
INCLUDES = ["userlib/include", f"{ADAPTERS}/include"]
LIBRARIES = ["build/lib/libtdma.so.0", "build/lib/libtdma-cuda.so.0"]
HEADERS = [header for folder in INCLUDES for header in files(folder, "*.h")]

# Each file that is copied into the package, and its path there.
CARRIED = {library: Path(Path(library).name) for library in LIBRARIES} | {
    file: "src" / Path(file).relative_to(folder)
    for folder, pattern in [(f"{ADAPTERS}/pytorch", "*"), *((path, "*.h") for path in INCLUDES)]
    for file in files(folder, pattern)}


class BuildWithLibraries(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        subprocess.run(["make", *LIBRARIES], check=True)
        super().run()
        package = Path(self.get_ext_fullpath("tdma._native")).parent
        for file, path in CARRIED.items():
            (package / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, package / path)


Path("build/python").mkdir(parents=True, exist_ok=True)
setup(
    version=Path("debian/changelog").read_text(encoding="utf-8").split()[1].strip("()"),
    packages=["tdma"],
    package_dir={"tdma": f"{ADAPTERS}/python/tdma"},
    package_data={"tdma": ["py.typed", "*.pyi"]},
    ext_modules=[Extension(
        "tdma._native", files(NATIVE, "*.c"),
        depends=[*HEADERS, *files(NATIVE, "*.h")], include_dirs=INCLUDES,
        extra_compile_args=["-fvisibility=hidden"], extra_objects=LIBRARIES,
        extra_link_args=["-Wl,-rpath,$ORIGIN"])],
    cmdclass={"build_ext": BuildWithLibraries},
    license_files=["LICENSES/MIT.txt"],
    options={"build": {"build_base": "build/python"}, "egg_info": {"egg_base": "build/python"}},
)
