# SPDX-License-Identifier: GPL-2.0-only
"""What the public headers offer to source code: namespace tdma, and the inline C functions.

It is read from clang's syntax tree. Private members and tdma::detail are left out.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .facts import ADAPTER_INCLUDES, INCLUDES, Facts, output, property_set

Node = dict[str, Any]

CLANG = ["clang++", "-std=c++17", "-x", "c++"]
FUNCTIONS = ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl")
TEMPLATES = ("ClassTemplateDecl", "FunctionTemplateDecl", "TypeAliasTemplateDecl",
             "VarTemplateDecl")
# The runtimes are too large to fetch for this check, so these stand in for their headers. They have
# only the types that our declarations name. Errors in the bodies of functions are ignored.
RUNTIME_HEADERS = {
    "onnxruntime_cxx_api.h": """
        struct OrtAllocator {}; struct OrtMemoryInfo;
        namespace Ort { struct Env; struct SessionOptions; struct MemoryInfo {}; }""",
    "tensorflow/core/framework/allocator.h": """
        namespace tensorflow {
        struct Allocator { void DeallocateRaw(); };
        struct AllocationAttributes; struct AllocatorStats; enum class AllocatorMemoryType; }""",
}


def preprocess() -> str:
    folders = INCLUDES + ADAPTER_INCLUDES
    source = "".join(f"#include <tdma/{header.name}>\n"
                     for folder in folders for header in sorted(folder.glob("tdma/*.h*")))
    with tempfile.TemporaryDirectory() as work:
        for name, text in RUNTIME_HEADERS.items():
            Path(work, name).parent.mkdir(parents=True, exist_ok=True)
            Path(work, name).write_text(text)
        return output(*CLANG, "-E", "-P", *(f"-I{folder}" for folder in [*folders, work]), "-",
                      text=source)


def parse(source: str) -> list[Node]:
    """The outermost declarations that have "tdma" in their names."""
    dump = subprocess.run([*CLANG, "-fsyntax-only", "-ferror-limit=0", "-Xclang", "-ast-dump=json",
                           "-Xclang", "-ast-dump-filter=tdma", "-"],
                          input=source, capture_output=True, text=True).stdout
    return list(json.loads("[" + dump.replace("\n}\n{", "\n},\n{") + "]"))


def children(node: Node, suffix: str = "") -> list[Node]:
    return [child for child in node.get("inner", []) if child.get("kind", "").endswith(suffix)]


def type_of(node: Node) -> str:
    return str(node["type"]["qualType"]).replace("tdma::", "")


class Headers:
    def __init__(self, source: str) -> None:
        self.source = source.encode()

    def text(self, node: Node) -> str:
        begin, end = node["range"]["begin"], node["range"]["end"]
        text = self.source[begin["offset"]:end["offset"] + end["tokLen"]].decode()
        return " ".join(text.replace(";", "").split())

    def function_properties(self, node: Node, result: str, suffix: str) -> Iterator[str]:
        if node["kind"] != "CXXConstructorDecl":
            yield f"returns {result.strip()}"
        elif "explicit" not in self.text(node).partition("(")[0].split():
            yield "implicit"
        # For a defaulted function, clang works that out only if something calls it.
        if suffix.endswith(" noexcept") and not node.get("explicitlyDefaulted"):
            yield "noexcept"
        if node["kind"] == "CXXMethodDecl" and node.get("storageClass") == "static":
            yield "static"
        yield from (word for word in ("constexpr", "virtual") if node.get(word))
        for number, parameter in enumerate(children(node, "ParmVarDecl"), 1):
            if "init" in parameter:
                yield f"argument {number} = {self.text(parameter).partition('=')[2].strip()}"

    def function(self, name: str, node: Node, access: list[str]) -> Facts:
        """Overloads are told apart by their parameters' types and by const."""
        parameters = ", ".join(map(type_of, children(node, "ParmVarDecl")))
        result, suffix = type_of(node).partition("(")[0], type_of(node).rpartition(")")[2]
        qualifiers = suffix.removesuffix(" noexcept")
        yield (f"header {name}({parameters}){qualifiers}",
               property_set([*access, *self.function_properties(node, result, suffix)]))

    def record(self, name: str, node: Node, access: list[str]) -> Facts:
        bases = [f"derives from {type_of(base)}" for base in node.get("bases", [])
                 if base["access"] == "public"]
        open_ended = [] if children(node, "FinalAttr") else ["not final"]
        yield f"header {name}", property_set([*access, "class", *open_ended, *bases])
        section = "private" if node["tagUsed"] == "class" else "public"
        for member in children(node, "Decl"):
            if member["kind"] == "AccessSpecDecl":
                section = member["access"]
            elif section != "private":
                yield from self.declaration(f"{name}::", member, [section] * (section == "public"))
        # Initializers in braces go by the order of the fields.
        if node["definitionData"].get("isAggregate"):
            for number, field in enumerate(children(node, "FieldDecl"), 1):
                yield f"header {name} field {number}", field["name"]

    def declaration(self, scope: str, node: Node, access: list[str], template: str = "") -> Facts:
        kind, name = node["kind"], scope + node.get("name", "") + template
        if node.get("isImplicit") or node.get("explicitlyDeleted") or "name" not in node:
            return
        if node.get("isInvalid"):
            sys.exit(f"check-abi: clang cannot read the declaration of {name}; if it names a "
                     f"runtime's type, add that to RUNTIME_HEADERS in {__file__}")
        if kind == "NamespaceDecl" and node["name"] != "detail":
            for member in children(node, "Decl"):
                yield from self.declaration(f"{name}::", member, [])
        elif kind in TEMPLATES:
            parameters = children(node, "ParmDecl")
            yield from self.declaration(scope, children(node, "Decl")[len(parameters)], access,
                                        f"<{', '.join(map(self.text, parameters))}>")
        elif kind in FUNCTIONS:
            yield from self.function(name, node, access)
        elif kind == "CXXRecordDecl" and node.get("completeDefinition"):
            yield from self.record(name, node, access)
        elif kind == "EnumDecl":
            constants = children(node, "EnumConstantDecl")
            yield f"header {name}", property_set(
                f"{number}: {self.text(constant)}" for number, constant in enumerate(constants, 1))
        elif kind in ("TypeAliasDecl", "TypedefDecl", "FieldDecl", "VarDecl"):
            yield f"header {name}", property_set([*access, type_of(node)])
        elif kind == "UsingDecl":
            yield f"header {scope}using {node['name']}", property_set(access)


def describe() -> Facts:
    source = preprocess()
    headers = Headers(source)
    for node in parse(source):
        # The rest of what C has is in the binary interface.
        if node["kind"] == "NamespaceDecl" or node.get("inline"):
            yield from headers.declaration("", node, [])
