# SPDX-License-Identifier: GPL-2.0-only
"""The binary interface of the libraries and the C headers.

It is read from debug information with abigail, and holds only what a compiled caller can tell:
typedefs are resolved, and qualifiers and the names of arguments are left out.
"""

import re
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from .facts import ADAPTER_INCLUDES, CC, INCLUDES, Facts, output

# Macros that are no part of a compiled program's interface.
NOT_CONSTANTS = ("TDMA_API", "TDMA_SIZE_HINT")


class Corpus:
    """What abidw finds in one ELF file."""

    def __init__(self, path: str, *options: str) -> None:
        self.root = ElementTree.fromstring(output("abidw", *options, path))
        self.types = {node.get("id"): node for node in self.root.iterfind(".//*[@id]")}

    def type_of(self, user: Element) -> str:
        node = self.types[user.get("type-id")]
        match node.tag:
            case "typedef-decl" | "qualified-type-def":
                return self.type_of(node)
            case "pointer-type-def":
                return self.type_of(node) + "*"
            case "array-type-def":
                return self.type_of(node) + "".join(f"[{row.get('length')}]" for row in node)
            case "function-type":
                return self.signature(node)
        return node.attrib["name"]

    def signature(self, function: Element) -> str:
        *arguments, result = ("..." if node.get("is-variadic") else self.type_of(node)
                              for node in function)
        return f"{result}({', '.join(arguments)})"

    def exports(self) -> Facts:
        soname = self.root.attrib["soname"]
        yield f"soname {soname.split('.')[0]}", soname
        declared = {node.get("name"): node for node in self.root.iterfind("abi-instr/*")
                    if node.tag in ("function-decl", "var-decl")}
        for symbol in self.root.iter("elf-symbol"):
            name = symbol.attrib["name"]
            if name not in declared:
                sys.exit(f"check-abi: {name} has no debug information; build with -g")
            node = declared[name]
            yield (f"symbol {name}@{symbol.get('version')}",
                   self.type_of(node) if node.tag == "var-decl" else self.signature(node))

    def members(self, prefix: str, struct: Element, start: int = 0) -> Facts:
        for member in struct.iterfind("data-member"):
            offset = start + int(member.get("layout-offset-in-bits", 0)) // 8
            name, kind = member[0].attrib["name"], self.types[member[0].get("type-id")]
            if kind.get("is-anonymous") and kind.tag != "enum-decl":
                yield from self.members(prefix + (name and name + "."), kind, offset)
            elif not re.fullmatch(r"pad\d*", name):  # which may gain a meaning
                yield prefix + name, f"{self.type_of(member[0])} at {offset}"

    def layouts(self) -> Facts:
        for node in self.types.values():
            name = node.get("name", "")
            if node.tag in ("class-decl", "union-decl") and name.startswith("tdma_") and len(node):
                # A struct that leads with its size tells the callee how much of it there is.
                grows = node[0][0].get("name") == "size"
                size = int(node.attrib["size-in-bits"]) // 8
                yield f"sizeof {name}", f"at least {size}" if grows else str(size)
                yield from self.members(f"member {name}.", node)

    def constants(self) -> Facts:
        for node in self.root.iter("enumerator"):
            name, value = node.attrib["name"].removeprefix("macro_"), node.attrib["value"]
            if name.startswith("TDMA_"):
                last = name == "TDMA_A_MAX"  # which moves with each new attribute
                yield f"constant {name}", f"at least {value}" if last else value


def describe_headers(folders: list[Path], bits: int, work: str) -> Facts:
    # Freestanding, with the kernel's headers of this machine, -m32 needs no 32-bit libc.
    compiler = [*CC, f"-m{bits}", "-ffreestanding", "-idirafter", "/usr/include/x86_64-linux-gnu",
                *(f"-I{folder}" for folder in folders), "-x", "c", "-"]
    source = "".join(f"#include <tdma/{header.name}>\n"
                     for folder in folders for header in sorted(folder.glob("tdma/*.h")))
    macros = output(*compiler, "-E", "-dM", text=source)
    for name, value in re.findall(r"^#define (TDMA_\w+) (.+)", macros, re.M):
        if name in NOT_CONSTANTS:
            continue
        if value.startswith('"'):
            yield f"constant {name}", value
        else:
            source += f"enum of_{name} {{ macro_{name} = {name} }};\n"
    output(*compiler, "-g", "-fno-eliminate-unused-debug-types", "-c", "-o", f"{work}/headers.o",
           text=source + "int some_symbol = 1;\n")
    corpus = Corpus(f"{work}/headers.o", "--load-all-types")
    yield from corpus.constants()
    yield from corpus.layouts()


def describe(libraries: list[str]) -> Facts:
    with tempfile.TemporaryDirectory() as work:
        # The adapters' headers need a libc, so only the others are compiled for 32 bits.
        facts = dict(describe_headers(INCLUDES + ADAPTER_INCLUDES, 64, work))
        wide, narrow = (dict(describe_headers(INCLUDES, bits, work)) for bits in (64, 32))
    for name, value in wide.items():
        facts[name] = value if value == narrow.get(name) else f"{value} | {narrow.get(name)}"
    yield from facts.items()
    for library in libraries:
        yield from Corpus(library).exports()
