"""Fixtures for the built programs and module. The options let the same tests run on another machine."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def pytest_addoption(parser):
    parser.addoption("--prefix", default=ROOT / "build", type=Path, help="a build folder or a bundle")
    parser.addoption("--backends", default="reference,cpu,kokkos", help="comma-separated; each must be usable")
    parser.addoption("--examples", default=400, type=int, help="how many arrays the property tests draw")
    parser.addoption("--seed", default=0, type=int, help="for the property tests")
    parser.addoption("--write-cases", type=Path, help="a folder in which to keep the property tests' cases")


def pytest_configure(config):
    packages = str(config.getoption("prefix").resolve() / "python")
    sys.path.insert(0, packages)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [packages, os.environ.get("PYTHONPATH")]))


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        names = dict.fromkeys([*metafunc.config.getoption("backends").split(","), "cuda"])
        metafunc.parametrize("backend", list(names), indirect=True)


def skip_without_gpu(reason):
    if "cuda" in os.environ.get("SERRATE_REQUIRE", "").split(","):
        pytest.fail(f"SERRATE_REQUIRE names cuda, but {reason}")
    pytest.skip(reason)


def require_nameless_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no O_TMPFILE")


def run_python(code, *arguments, status=0, env=None, timeout=120):
    """Runs a script in a process of its own, which must end in time, with that status."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=timeout)
    assert done.returncode == status, done.stdout + done.stderr
    return done


class Program:
    def __init__(self, prefix):
        self.prefix = prefix

    def run(self, *arguments, program="serrate", env=None, **options):
        clean = {name: value for name, value in os.environ.items() if name != "SERRATE_BACKEND"}
        command = [self.prefix / "bin" / program, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=clean | (env or {}), timeout=900, **options)

    def output(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def query(self, text, *flags, **inputs):
        return self.output("query", "-e", text, *(f"{name}={path}" for name, path in inputs.items()), *flags)

    def value(self, text, *flags, **inputs):
        return json.loads(self.query(text, "--format", "json", *flags, **inputs))

    def type(self, text, **inputs):
        return self.query(text, **inputs).splitlines()[-1].removeprefix("type: ")

    def error(self, *arguments, status=1, **options):
        """The message of a call that must fail with one message and no output."""
        done = self.run(*arguments, **options)
        assert (done.returncode, done.stdout) == (status, ""), done.stdout + done.stderr
        assert done.stderr.startswith("serrate: ")
        assert done.stderr.count("serrate: ") == 1
        return done.stderr.removeprefix("serrate: ").rstrip("\n")


@pytest.fixture(scope="session")
def serrate(request):
    return Program(request.config.getoption("prefix").resolve())


@pytest.fixture(scope="session")
def backends(request):
    return request.config.getoption("backends").split(",")


@pytest.fixture(scope="session")
def cuda():
    import serrate as sr

    plugin = next((plugin for plugin in sr.backends() if plugin.name == "cuda"), None)
    if plugin is None or not plugin.usable:
        skip_without_gpu(f"cuda is not usable: {plugin.detail if plugin else 'it was not built'}")


@pytest.fixture
def two_gpus(cuda, serrate):
    """The environment of a process that has two GPUs. Where there is only one, a test plugin shows it as two."""
    from serrate._cluster import count_gpus

    return {} if count_gpus() > 1 else {"SERRATE_PLUGIN_PATH": str(serrate.prefix / "lib/test/two_gpus.so")}


@pytest.fixture
def backend(request):
    """Each of --backends, and cuda if it is usable, as the module's default."""
    import serrate as sr

    if request.param not in request.config.getoption("backends").split(","):
        request.getfixturevalue("cuda")
    with sr.default_backend(request.param):
        yield request.param


@pytest.fixture(scope="session")
def test_data():
    if not os.environ.get("SERRATE_TEST_DATA"):
        pytest.skip("SERRATE_TEST_DATA is not set")
    return Path(os.environ["SERRATE_TEST_DATA"])
