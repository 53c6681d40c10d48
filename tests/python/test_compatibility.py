"""Pins what docs/compatibility.md calls stable. Other tests show that these results are right; this, that they stay."""

import re
import subprocess

import pytest

NUMBERS = "x = local_index(pad_none([0], 5000, axis=0)) * 0.37 - 900\ny = values_astype(x, 'float32')\n"
DIGESTS = {
    "sin(x), cosh(x / 99), exp(x / 9), log(abs(x)), arctan2(x, 3), abs(x) ** 0.3": "0749f4d5c2790729713208ec6de20893",
    "sin(y), cosh(y / 99), exp(y / 99), log(abs(y)), arctan2(y, 3), abs(y) ** 0.3": "9285d1db0ace0a23f8629646b8f50ae3",
    "sum(unflatten(y / 7, [3, 60, 70, 867, 4000]), axis=1), cumsum(y / 7), var(x)": "8c2570cc8a18ade3cf440852c174a417",
    "histogram(x, bins=7, range=(-99, 99), weights=1 / x)": "fb38813fdb8c610c1a585445b065b7b1",
    "sort([[0.0, nan, None, -0.0], None]), to_packed([{'a': 'é', 'b': [1, b'2']}])": "371b247cf0240a2fda9c610889909918",
}
FLAGS = {
    "query": "backend digest explain expression format materialize output part-rows plan plugin stream",
    "backends": "format plugin",
    "conformance": "backend exclude filter full html in-process jobs junit list plugin repeat require seed timeout"
    " scalars",
    "bench": "backend items plugin",
    "new-backend": "memory",
}


@pytest.mark.parametrize("query", DIGESTS)
def test_a_result_keeps_its_digest(serrate, query):
    assert serrate.query(NUMBERS + query, "--digest") == DIGESTS[query] + "\n"


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(serrate, command):
    assert set(FLAGS[command].split()) <= set(re.findall(r"--([a-z-]+)", serrate.output(command, "--help")))


def test_a_project_that_asks_for_an_earlier_version_finds_this_one(serrate, tmp_path):
    project = "cmake_minimum_required(VERSION 3.25)\nproject(user NONE)\nfind_package(serrate 0.0.1 REQUIRED)\n"
    (tmp_path / "CMakeLists.txt").write_text(project)
    command = ["cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-Dserrate_DIR={serrate.prefix}/lib/cmake/serrate"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
