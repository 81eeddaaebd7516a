# SPDX-License-Identifier: GPL-2.0-only
"""What the Python package offers, found by importing it, so that its private modules may change.

The extension is not built: its stub file is imported in its place.
"""

import importlib
import inspect
import pkgutil
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

from .facts import Facts, property_set

PACKAGE = Path("userlib/adapters/python/tdma")
# Calling the class covers the first two, and the text of the last is no promise.
NOT_METHODS = ("__new__", "__init__", "__repr__")


def call_properties(function: Callable[..., object], skip: int = 0) -> Iterator[str]:
    """The ways to call it, without the first skip parameters."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    required = 0
    for number, parameter in enumerate(parameters, 1):
        name = str(number) if parameter.kind == parameter.POSITIONAL_ONLY else parameter.name
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield parameter.kind.description
        elif parameter.default is parameter.empty:
            required += 1
            yield name
        else:
            yield f"{name}={parameter.default!r}"
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name} is argument {number}"
    yield f"{required} required"


def describe_class(name: str, cls: type) -> Facts:
    if fields := getattr(cls, "_fields", None):
        yield name, property_set(f"{field} is item {index}" for index, field in enumerate(fields))
        return
    yield name, property_set(["class", *call_properties(cls)])
    for base in reversed(cls.__mro__[:-1]):
        for member, value in vars(base).items():
            special = member.startswith("__") and member not in NOT_METHODS
            if inspect.isfunction(value) and (special or not member.startswith("_")):
                yield f"{name}.{member}", property_set(call_properties(value, skip=1))
            elif isinstance(value, (classmethod, staticmethod)) and not member.startswith("_"):
                yield f"{name}.{member}", property_set(
                    ["static", *call_properties(getattr(cls, member))])
            elif not member.startswith("_"):
                yield f"{name}.{member}", "attribute"


def describe_module(module: ModuleType) -> Facts:
    for member in module.__all__:
        name, value = f"python {module.__name__}.{member}", getattr(module, member)
        if inspect.isclass(value):
            yield from describe_class(name, value)
        else:
            yield name, property_set(call_properties(value)) if callable(value) else repr(value)


def describe() -> Facts:
    with tempfile.TemporaryDirectory() as work:
        copy = shutil.copytree(PACKAGE, Path(work, "tdma"))
        for stub in copy.glob("*.pyi"):
            stub.rename(stub.with_suffix(".py"))
        sys.path.insert(0, work)
        package = importlib.import_module("tdma")
        names = [found.name for found in pkgutil.iter_modules(package.__path__)
                 if not found.name.startswith("_")]
        for name in names:
            yield f"python tdma.{name}", property_set(
                ["module"] + ["imported with tdma"] * hasattr(package, name))
        yield from describe_module(package)
        for name in names:
            yield from describe_module(importlib.import_module(f"tdma.{name}"))
