# SPDX-License-Identifier: GPL-2.0-only
"""Compiling the PyTorch adapters."""

import subprocess
import tempfile
import venv
from pathlib import Path

import tdma
import torch
from support import Skip, raises


def test_in_a_virtual_environment_over_condas_pytorch():
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, system_site_packages=True, symlinks=True)
        script = (f"import os, tdma, torch; os.environ['TDMA_CACHE'] = {folder!r}; "
                  "tdma.torch.build(); tdma.torch.install(); assert tdma.owns(torch.ones(1))")
        subprocess.run([f"{folder}/bin/python", "-c", script], check=True)
        built = {library.stem for library in Path(folder).glob("torch-adapters-*/*.so")}
    assert built == ({"cpu", "pinned"} if torch.__version__ >= "2.9" else {"cpu"})


def test_an_old_pytorch_refuses_to_pin_in_one_sentence():
    if torch.__version__ >= "2.9":
        raise Skip("this PyTorch can pin")
    with raises(RuntimeError, r"\Atdma needs PyTorch 2\.9 or later to pin tensors, .*2\.4.*\Z"):
        tdma.torch.install_pinned()
    assert tdma.torch.install().owns(torch.ones(1))


def test_an_older_one_is_refused_altogether():
    torch.__version__ = "2.3.1+cpu"
    for call in tdma.torch.build, tdma.torch.install:
        with raises(RuntimeError, r"needs PyTorch 2\.4 or later .* this is 2\.3\.1"):
            call()
