"""Runs clang-format, clang-tidy, ruff and mypy, and checks the engine's layers. Use it through ./dev lint."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = (".ci", "docs", "engine", "plugins", "tests")
LAYERS = {
    "abi": 0,
    "base": 1,
    "runtime": 2,
    "layout": 3,
    "ops": 4,
    "io": 5,
    "physics": 5,
    "query": 6,
    "cli": 7,
    "python": 7,
}
C_SUFFIXES = {".c", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inc"}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "serrate" / "clang-tidy"

# The flags that decide what the source means. The rest are for GCC, and clang may not know them.
MEANINGFUL_FLAG = re.compile(r"-[DIU].|-std=|-m(arch=|avx|bmi|f16c|fma|lzcnt|popcnt|sse|ssse)")
INCLUDE = re.compile(r'^\s*#\s*include\s*(?:["<]([^">\n]+)|\w)', re.MULTILINE)


def project_files() -> list[Path]:
    found: list[Path] = []
    for folder in FOLDERS:
        for parent, children, names in os.walk(ROOT / folder):
            children[:] = [child for child in children if child != "build" and not child.startswith(".")]
            found += [Path(parent, name) for name in names]
    return sorted(found)


def run(*command: str | Path) -> bool:
    """Runs a tool and shows its output only if it fails."""
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        print(result.stdout.decode(errors="replace"), end="", flush=True)
    return result.returncode == 0


def includes_point_down(files: list[Path]) -> bool:
    """Whether each file of the engine includes only its own layer and those below it."""
    passed = True
    for file in files:
        if not file.is_relative_to(ROOT / "engine"):
            continue
        own = file.relative_to(ROOT / "engine").parts[0]
        for layer in re.findall(r'^#include "(\w+)/', file.read_text(encoding="utf-8"), re.MULTILINE):
            if own in LAYERS and layer in LAYERS and layer != own and LAYERS[layer] >= LAYERS[own]:
                print(f"{file.relative_to(ROOT)}: {own} must not include {layer}")
                passed = False
    return passed


def compile_flags(build: Path) -> dict[Path, list[str]]:
    """Each .cpp file's flags for clang. A file that is compiled several times is checked as in the first."""
    commands: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        source = Path(entry["file"]).resolve()
        if source.suffix != ".cpp" or source.is_relative_to(build) or source in commands:
            continue
        flags = commands[source] = []
        words = iter(shlex.split(entry["command"]))
        for word in words:
            if word in ("-isystem", "-include"):
                flags += [word, next(words)]
            elif MEANINGFUL_FLAG.match(word):
                flags.append(word)
    return commands


def inputs_of(source: Path, flags: list[str]) -> set[Path]:
    """The source and every project header that it may include, whatever the #if conditions around them."""
    folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    pending = [source, *(Path(flags[index + 1]) for index, flag in enumerate(flags) if flag == "-include")]
    found: set[Path] = set()
    while pending:
        path = pending.pop().resolve()
        if path in found or not path.is_file():
            continue
        found.add(path)
        for name in INCLUDE.findall(path.read_text(encoding="utf-8", errors="replace")):
            if name:
                pending += [folder / name for folder in (path.parent, *folders)]
            else:  # A macro could name any file.
                pending += [file for file in project_files() if file.suffix in C_SUFFIXES]
    return found


class Tidy:
    """clang-tidy, remembering by content which files have passed, so that a fresh clone checks only what changed."""

    def __init__(self, build: Path) -> None:
        self.build = build
        self.commands = compile_flags(build)
        version = subprocess.check_output(["clang-tidy", "--version"], text=True)
        self.version = [line for line in version.splitlines() if "version" in line]

    def portable(self, text: str) -> str:
        for folder, name in ((ROOT / "build" / "venv", "VENV"), (self.build, "BUILD"), (ROOT, "ROOT")):
            text = text.replace(str(folder), name)
        return text

    def stamp(self, source: Path) -> Path:
        flags = self.commands[source]
        settings = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
        files = inputs_of(source, flags) | set(filter(Path.exists, settings))
        contents = sorted((self.portable(str(file)), hashlib.sha256(file.read_bytes()).hexdigest()) for file in files)
        key = [self.version, self.portable(str(source)), [self.portable(flag) for flag in flags], contents]
        return CACHE / hashlib.sha256(json.dumps(key).encode()).hexdigest()

    def check(self, source: Path) -> bool:
        stamp = self.stamp(source)
        if stamp.exists():
            return True
        print(f"clang-tidy {os.path.relpath(source, ROOT)}\n", end="", flush=True)
        passed = run("clang-tidy", "--quiet", source, "--", *self.commands[source])
        # The file may have been edited while it was being checked.
        if passed and stamp == self.stamp(source):
            with suppress(OSError):
                CACHE.mkdir(parents=True, exist_ok=True)
                stamp.touch()
        return passed

    def sources_for(self, files: list[Path]) -> list[Path]:
        """The compiled files among `files`, and for each header that none of them includes, one file that does."""
        sources = [file for file in files if file in self.commands]
        inputs = {source: inputs_of(source, flags) for source, flags in self.commands.items()}
        for file in files:
            if not any(file in inputs[source] for source in sources):
                sources += [source for source in inputs if file in inputs[source]][:1]
        return sources


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--jobs", type=int, required=True, help=argparse.SUPPRESS)
    parser.add_argument("files", type=Path, nargs="*", metavar="FILE")
    arguments = parser.parse_args()
    files = [file.resolve() for file in arguments.files] or project_files()
    for file in files:
        if not file.is_file():
            parser.error(f"{file} is not a file")
    c_files = [file for file in files if file.suffix in C_SUFFIXES]
    python_files = [file for file in files if file.suffix in (".py", ".pyi")]
    typed_files = [file for file in python_files if not file.is_relative_to(ROOT / "tests")]

    passed: dict[str, bool] = {}
    if python_files:
        passed["ruff check"] = run(sys.executable, "-m", "ruff", "check", *python_files)
        passed["ruff format"] = run(sys.executable, "-m", "ruff", "format", "--diff", *python_files)
    if typed_files:
        passed["mypy"] = run(sys.executable, "-m", "mypy", "--strict", *typed_files)
    if c_files:
        passed["layers"] = includes_point_down(c_files)
        passed["clang-format"] = run("clang-format", "--dry-run", "-Werror", *c_files)
        tidy = Tidy(arguments.build.resolve())
        if sources := tidy.sources_for(c_files):
            with ThreadPoolExecutor(arguments.jobs) as pool:
                passed["clang-tidy"] = all(list(pool.map(tidy.check, sources)))
    for tool, success in passed.items():
        print(f"{tool}: {'passed' if success else 'FAILED'}")
    return 0 if all(passed.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
