"""Fixtures that run the built programs. The options let the same tests run against a bundle on another machine."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def pytest_addoption(parser):
    parser.addoption("--prefix", default=ROOT / "build", type=Path, help="a build folder or a bundle")
    parser.addoption("--backends", default="reference,cpu,kokkos", help="comma-separated; each must be usable")
    parser.addoption("--examples", default=400, type=int, help="how many arrays the property tests draw")
    parser.addoption("--seed", default=0, type=int, help="for the property tests")
    parser.addoption("--write-cases", type=Path, help="a folder in which to keep the property tests' cases")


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
def test_data():
    if not os.environ.get("SERRATE_TEST_DATA"):
        pytest.skip("SERRATE_TEST_DATA is not set")
    return Path(os.environ["SERRATE_TEST_DATA"])
