"""Pins the public declarations of the installed C++ headers. Running this file adds the new ones to the list."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

INCLUDE = Path(__file__).parents[2] / "engine" / "include"
PINNED = Path(__file__).with_name("cpp_names.txt")
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
VALUES = {"FieldDecl", "VarDecl", "TypeAliasDecl", "EnumConstantDecl"}
SCOPES = {"NamespaceDecl", "CXXRecordDecl", "EnumDecl"}


def declarations(node, scope, place=""):
    kind, children = node.get("kind"), node.get("inner", [])
    name = scope + node.get("name", "")
    if node.get("isImplicit"):
        return
    if kind in FUNCTIONS:
        required = sum(child.get("kind") == "ParmVarDecl" and "init" not in child for child in children)
        yield f"{name}: {node['type']['qualType']}, needs {required}"
    elif kind in VALUES:
        yield f"{name}: {node['type']['qualType']}{place}"
    elif kind in ("FunctionTemplateDecl", "FriendDecl"):
        for child in [child for child in children if child.get("kind") in FUNCTIONS][:1]:
            yield from declarations(child, scope)
    elif kind in SCOPES:
        is_public = node.get("tagUsed") != "class"
        # Initializers name fields in order.
        fields = [child for child in children if child.get("kind") == "FieldDecl"]
        for child in children:
            if child.get("kind") == "AccessSpecDecl":
                is_public = child["access"] == "public"
            elif is_public:
                yield from declarations(child, name + "::", f", field {fields.index(child)}" if child in fields else "")


def public_declarations(include=INCLUDE):
    source = "".join(f"#include <serrate/{path.name}>\n" for path in sorted(include.glob("serrate/*.hpp")))
    dump = ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=serrate"]
    command = ["clang++", "-std=c++20", "-fsyntax-only", f"-I{include}", *dump, "-xc++", "-"]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    # One value for each block of the namespace.
    nodes = json.loads("[" + text.replace("\n}\n{", "},{") + "]")
    lines = [line for node in nodes if node["kind"] == "NamespaceDecl" for line in declarations(node, "")]
    # Versions of Clang differ in which names they qualify.
    return list(dict.fromkeys(re.sub(r"\bserrate::", "", line) for line in lines))


needs_clang = pytest.mark.skipif(not shutil.which("clang++"), reason="clang++ is not installed")


@needs_clang
def test_the_headers_declare_all_that_is_pinned_and_nothing_else():
    pinned, found = set(PINNED.read_text().splitlines()), set(public_declarations())
    assert not pinned - found, "programs that use these would break"
    assert not found - pinned, f"these become stable with the next release; run {Path(__file__).name} to pin them"


@needs_clang
def test_a_changed_signature_is_noticed(tmp_path):
    header = shutil.copytree(INCLUDE, tmp_path / "include") / "serrate" / "arrow_files.hpp"
    header.write_text(header.read_text().replace("void remove_partial_files()", "void remove_partial_files(int)"))
    lost = set(PINNED.read_text().splitlines()) - set(public_declarations(tmp_path / "include"))
    assert lost == {"remove_partial_files: void () noexcept, needs 0"}


if __name__ == "__main__":
    known = PINNED.read_text().splitlines()
    PINNED.write_text("".join(line + "\n" for line in dict.fromkeys(known + public_declarations())))
