# SPDX-License-Identifier: MIT
"""Build the Python package, which carries its own libtdma and the PyTorch adapters' source."""

import shutil
import subprocess
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ADAPTERS = "userlib/adapters"
INCLUDES = ["userlib/include", f"{ADAPTERS}/include"]
LIBRARIES = ["build/lib/libtdma.so.0", "build/lib/libtdma-cuda.so.0"]
HEADERS = [header for folder in INCLUDES for header in glob(f"{folder}/tdma/*.h")]
CARRIED = {".": LIBRARIES, "src": glob(f"{ADAPTERS}/pytorch/*"), "src/tdma": HEADERS}


class BuildWithLibraries(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        subprocess.run(["make", *LIBRARIES], check=True)
        super().run()
        package = Path(self.get_ext_fullpath("tdma._native")).parent
        for folder, files in CARRIED.items():
            (package / folder).mkdir(parents=True, exist_ok=True)
            for file in files:
                shutil.copy(file, package / folder)


Path("build/python").mkdir(parents=True, exist_ok=True)
setup(
    version=Path("debian/changelog").read_text(encoding="utf-8").split()[1].strip("()"),
    packages=["tdma"],
    package_dir={"tdma": f"{ADAPTERS}/python/tdma"},
    package_data={"tdma": ["py.typed", "*.pyi"]},
    ext_modules=[Extension(
        "tdma._native", sorted(glob(f"{ADAPTERS}/python/native/*.c")),
        depends=[*HEADERS, *glob(f"{ADAPTERS}/python/native/*.h")], include_dirs=INCLUDES,
        extra_compile_args=["-fvisibility=hidden"], extra_objects=LIBRARIES,
        extra_link_args=["-Wl,-rpath,$ORIGIN"])],
    cmdclass={"build_ext": BuildWithLibraries},
    license_files=["LICENSES/MIT.txt"],
    options={"build": {"build_base": "build/python"}, "egg_info": {"egg_base": "build/python"}},
)
