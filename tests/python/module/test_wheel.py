"""Installs the package as a user would, outside the checkout. It builds twice, and needs PyPI."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from examples import script_and_output

# The same folder, flags and compiler name as ./dev build, so that ccache has most of it.
SETTINGS = ["--config-settings=build-dir=build", "--config-settings=cmake.define.SERRATE_WERROR=ON"]
COMPILERS = {"CC": "cc", "CXX": "c++"}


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


@pytest.fixture
def programs(tmp_path):
    run(sys.executable, "-m", "venv", "environment", cwd=tmp_path)
    return tmp_path / "environment" / "bin"


def check_licences(prefix, backends, *others):
    libraries = {file.name.split(".")[0].removeprefix("lib") for file in (prefix / "lib").glob("*.so*")}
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


def check_installed(programs, backends, folder):
    script, output = script_and_output(ROOT / "README.md")
    assert run(programs / "python", "-c", script, cwd=folder).splitlines() == output

    code = "import serrate as sr; sr.to_parquet([[1, 2], []], 'x.parquet'); print(sr.from_parquet('x.parquet')[0][1])"
    code += (
        "; print(*(plugin.name for plugin in sr.backends() if plugin.usable)); print(open('/proc/self/maps').read())"
    )
    item, usable, *maps = run(programs / "python", "-c", code, cwd=folder).splitlines()
    assert item == "2"
    assert set(backends) <= set(usable.split())
    ours = [line for line in maps if any(name in line for name in ("serrate", "libtbb", "libsimdjson", "libarrow"))]
    assert [line for line in ours if str(programs.parent) not in line] == []
    assert list(programs.parent.glob("lib/*/site-packages/serrate/_operations.pyi"))

    (package,) = programs.parent.glob("lib/*/site-packages/serrate")
    check_licences(package, backends, "nanobind", "robin_map", "lz4", "lzma", "zstd")

    listed = run(programs / "serrate", "backends", cwd=folder)
    assert all(f"serrate_{name}.so" in listed for name in backends)
    assert run(programs / "serrate", "query", "-e", "num(x)", "x=x.parquet", "--format=json", cwd=folder) == "[2, 0]\n"
    run(programs / "serrate", "conformance", "--require", "cpu", "--backend", "cpu", "--filter", "*/tiny", cwd=folder)


def test_a_wheel_runs_with_its_source_and_build_tree_gone(source, programs, backends, tmp_path):
    run(programs / "pip", "wheel", "--no-deps", *SETTINGS, "-w", "wheels", source, cwd=tmp_path)
    shutil.rmtree(source)
    (wheel,) = (tmp_path / "wheels").iterdir()
    run(programs / "pip", "install", wheel, cwd=tmp_path)
    check_installed(programs, backends, tmp_path)


def test_pip_installs_from_git(source, programs, backends, tmp_path):
    run(programs / "pip", "install", *SETTINGS, f"git+file://{source}", cwd=tmp_path)
    shutil.rmtree(source)
    check_installed(programs, backends, tmp_path)


def test_a_bundle_carries_the_licences_of_its_libraries(serrate, backends, tmp_path):
    run("env", f"SERRATE_BUILD_DIR={serrate.prefix}", ROOT / "dev", "bundle", "bundle", cwd=tmp_path)
    check_licences(tmp_path / "bundle", backends)


def test_a_missing_dependency_is_named_with_its_package(source, programs, tmp_path):
    without = [
        "--config-settings=cmake.define.CMAKE_DISABLE_FIND_PACKAGE_simdjson=ON",
        "--config-settings=cmake.define.SERRATE_CUDA=OFF",
    ]
    assert "libsimdjson-dev" in run(programs / "pip", "install", *without, source, cwd=tmp_path, status=1)
