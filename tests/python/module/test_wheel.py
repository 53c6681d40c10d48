"""Installs the package as a user would, outside the checkout. It builds twice, and needs PyPI and conda-forge."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from examples import script_and_output

# The same folder, flags and compiler name as ./dev build, so that ccache has most of it.
SETTINGS = ["--config-settings=build-dir=build", "--config-settings=cmake.define.SERRATE_WERROR=ON"]
COMPILERS = {"CC": "cc", "CXX": "c++"}
FEW_CASES = ["--filter", "*/tiny"]

BESIDE_PYARROW = """
import ctypes, importlib.util, os, pathlib, sys

rows = [{"x": [1.5, None], "name": "a"}, {"x": [], "name": "b"}]
if sys.argv[1].endswith("bind to"):
    for name in ("libarrow.so.*", "libparquet.so.*"):
        ctypes.CDLL(min(pathlib.Path(importlib.util.find_spec("pyarrow").origin).parent.glob(name)), os.RTLD_GLOBAL)
if sys.argv[1] != "serrate":
    import pyarrow.parquet
import serrate as sr

sr.to_feather(rows, "ours.feather")
assert sr.from_feather("ours.feather").to_list() == rows
sr.to_parquet(rows, "ours.parquet")
import pyarrow.parquet

table = pyarrow.parquet.read_table("ours.parquet")
assert table.to_pylist() == rows
pyarrow.parquet.write_table(table, "theirs.parquet")
assert sr.to_arrow_table(sr.from_parquet("theirs.parquet")).to_pylist() == sr.from_arrow(table).to_list() == rows
print(*(plugin.name for plugin in sr.backends() if plugin.usable))
print(open("/proc/self/maps").read())
"""


def run(*command, cwd, status=0):
    hidden = ("PYTHONPATH", "LD_LIBRARY_PATH", "SERRATE_BACKEND", "SERRATE_PLUGIN_PATH")
    env = COMPILERS | {name: value for name, value in os.environ.items() if name not in hidden}
    done = subprocess.run(command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == status, done.stdout[-5000:]
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """The working tree as a repository of its own."""
    folder = tmp_path / "source"
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Source"]):
        run("git", *command, cwd=folder)
    return folder


def environment(python, folder):
    run(python, "-m", "venv", "environment", cwd=folder)
    return folder / "environment" / "bin"


@pytest.fixture
def programs(tmp_path):
    return environment(sys.executable, tmp_path)


@pytest.fixture(scope="module")
def wheels(serrate, tmp_path_factory):
    if not shutil.which("micromamba"):
        pytest.skip("./dev wheels needs micromamba")
    folder = tmp_path_factory.mktemp("wheels")
    run("env", f"SERRATE_BUILD_DIR={serrate.prefix}", ROOT / "dev", "wheels", folder, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def dimuon(serrate, tmp_path_factory):
    """The program's arguments for the dimuon query on made-up events, and the digest that this build gives."""
    random = np.random.default_rng(1)
    ranges = {"pt": (3, 60), "eta": (-2.4, 2.4), "phi": (-3.1, 3.1), "mass": (0.1, 0.11)}
    columns = {name: random.uniform(*ends, 30000).astype(np.float32) for name, ends in ranges.items()}
    muons = pa.table(columns | {"charge": random.choice([-1, 1], 30000)}).to_struct_array().combine_chunks()
    path = tmp_path_factory.mktemp("events") / "events.parquet"
    pq.write_table(pa.table({"Muon": pa.ListArray.from_arrays(np.arange(0, 30001, 3), muons)}), path)
    arguments = ["query", ROOT / "docs/examples/queries/dimuon.query", f"events={path}", "--digest"]
    return arguments, serrate.output(*arguments)


def check_licences(prefix, backends, *others):
    libraries = {re.sub(r"^lib(serrate-)?|\.so.*", "", file.name) for file in (prefix / "lib").glob("*.so*")}
    needed = {name for name in libraries if not name.startswith("serrate") and name not in ("arrow", "parquet")}
    assert {"deflate", "fmt", "simdjson", "tbb", "xxhash"} <= needed
    needed |= {"serrate", "CLI11", "GTest", "nlohmann_json", *others}
    needed |= {"Kokkos"} if "kokkos" in backends else set()
    needed |= {"cuda_runtime", "cccl"} if (prefix / "lib/serrate/plugins/serrate_cuda.so").exists() else set()
    folders = (prefix / "share/serrate/licenses").iterdir()
    texts = {folder.name: "".join(file.read_text(errors="replace") for file in folder.iterdir()) for folder in folders}
    assert [name for name in needed if "copyright" not in texts.get(name, "").lower()] == []
    # Debian's files only refer to this licence.
    for text in (texts["tbb"], texts.get("pyarrow") or texts["arrow"]):
        assert "TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION" in text


def check_installed(programs, backends, dimuon, folder, *cases):
    script, output = script_and_output(ROOT / "README.md")
    assert run(programs / "python", "-c", script, cwd=folder).splitlines() == output

    for first in ("serrate", "pyarrow", "pyarrow, for all to bind to"):
        usable, *maps = run(programs / "python", "-c", BESIDE_PYARROW, first, cwd=folder).splitlines()
        assert set(backends) <= set(usable.split())
        ours = [line for line in maps if re.search(r"serrate|tbb|simdjson|arrow", line.rpartition("/")[2])]
        assert [line for line in ours if str(programs.parent) not in line] == []

    (package,) = programs.parent.glob("lib/*/site-packages/serrate")
    assert (package / "_operations.pyi").exists()
    check_licences(package, backends, "nanobind", "robin_map", "lz4", "lzma", "zstd")

    listed = run(programs / "serrate", "backends", cwd=folder)
    assert all(f"serrate_{name}.so" in listed for name in backends)
    assert ("serrate_cuda.so" in listed) == bool(shutil.which("nvcc"))
    arguments, digest = dimuon
    for backend in backends:
        assert run(programs / "serrate", *arguments, "--backend", backend, cwd=folder) == digest
    run(programs / "serrate", "conformance", "--require", "cpu", "--backend", "cpu", *cases, cwd=folder)


def test_there_is_a_wheel_for_python_3_11_and_one_for_all_later(wheels):
    tags = sorted(wheel.name.split("-", 2)[2] for wheel in wheels.iterdir())
    assert tags == ["cp311-cp311-manylinux_2_28_x86_64.whl", "cp312-abi3-manylinux_2_28_x86_64.whl"]


@pytest.mark.parametrize(
    ("python", "pyarrow", "cases"),
    [("python=3.11", "pyarrow", FEW_CASES), ("python=3.12", "pyarrow==25.*", []), ("python", "pyarrow", FEW_CASES)],
    ids=["3.11 and the newest pyarrow", "3.12 and pyarrow 25", "the newest of both"],
)
def test_a_wheel_runs(serrate, wheels, dimuon, tmp_path, python, pyarrow, cases):
    conda = ["--root-prefix", serrate.prefix / "manylinux/conda", "--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "--yes", *conda, "--prefix", tmp_path / "python", python, cwd=tmp_path)
    programs = environment(tmp_path / "python/bin/python", tmp_path)
    run(programs / "pip", "install", "numpy", pyarrow, cwd=tmp_path)
    # Without an index, pip cannot replace that pyarrow.
    run(programs / "pip", "install", "--no-index", "--find-links", wheels, "serrate", cwd=tmp_path)
    check_installed(programs, ["reference", "cpu"], dimuon, tmp_path, *cases)


def test_a_wheel_runs_on_the_oldest_libraries_that_its_tag_allows(serrate, wheels, dimuon, tmp_path):
    (wheel,) = wheels.glob("*abi3*")
    run(sys.executable, "-m", "zipfile", "--extract", wheel, ".", cwd=tmp_path)
    tools = serrate.prefix / "manylinux"
    glibc = tools / "toolchain/x86_64-conda-linux-gnu/sysroot/lib64"
    # glibc 2.28 and GCC 7's libstdc++, then zlib and libgcc.
    old = [glibc / "ld-linux-x86-64.so.2", "--library-path", f"{glibc}:{tools}/runtime/lib:{tools}/toolchain/lib"]
    arguments, digest = dimuon
    assert run(*old, tmp_path / "serrate/bin/serrate", *arguments, "--backend", "cpu", cwd=tmp_path) == digest
    run(*old, tmp_path / "serrate/bin/serrate-conformance", "--require", "cpu", *FEW_CASES, cwd=tmp_path)


def test_pip_installs_from_git(source, programs, backends, dimuon, tmp_path):
    run(programs / "pip", "install", *SETTINGS, f"git+file://{source}", cwd=tmp_path)
    shutil.rmtree(source)
    check_installed(programs, backends, dimuon, tmp_path)


def test_a_bundle_carries_the_licences_of_its_libraries(serrate, backends, tmp_path):
    run("env", f"SERRATE_BUILD_DIR={serrate.prefix}", ROOT / "dev", "bundle", "bundle", cwd=tmp_path)
    check_licences(tmp_path / "bundle", backends)


def test_a_missing_dependency_is_named_with_its_package(source, programs, tmp_path):
    without = [
        "--config-settings=cmake.define.CMAKE_DISABLE_FIND_PACKAGE_simdjson=ON",
        "--config-settings=cmake.define.SERRATE_CUDA=OFF",
    ]
    assert "libsimdjson-dev" in run(programs / "pip", "install", *without, source, cwd=tmp_path, status=1)
