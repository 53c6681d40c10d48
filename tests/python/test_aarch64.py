"""Cross-builds for 64-bit Arm, runs that under qemu, and compares it with this machine's build."""

import ast
import platform
import re
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from test_events import QUERIES, RUNS, Unbinned

TOOLS = "aarch64-linux-gnu"


def run(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-5000:]
    return done.stdout


@pytest.fixture(scope="module")
def build(serrate):
    if platform.machine() != "x86_64":
        pytest.skip("this compares Arm with x86-64")
    run(ROOT / ".ci/aarch64", serrate.prefix / "aarch64")
    return serrate.prefix / "aarch64"


def emulated(build, program, *arguments):
    # The Cortex-A53 has nothing beyond the first version of the architecture.
    machine = ["-cpu", "cortex-a53", "-L", f"/usr/{TOOLS}"]
    # Without -R, each pool of the cpu plugin probes 128 GiB of addresses, and qemu keeps a record of every page.
    return run("qemu-aarch64", *machine, "-R", "16G", build / "bin" / program, *arguments)


def check_digest(serrate, build, text, **inputs):
    expected = serrate.query(text, "--digest", **inputs)
    named = [f"{name}={path}" for name, path in inputs.items()]
    for backend in ("reference", "cpu"):
        assert emulated(build, "serrate", "query", "-e", text, *named, "--digest", "--backend", backend) == expected


@pytest.mark.parametrize(("file", "name"), RUNS)
def test_a_query_has_the_digest_that_it_has_on_x86_64(serrate, test_data, build, file, name):
    text = (QUERIES / f"{name}.query").read_text()
    for query in (text, ast.unparse(Unbinned().visit(ast.parse(text)))):
        check_digest(serrate, build, query, events=test_data / "events" / f"{file}.parquet")


UNARY = """abs arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh erf exp exp2 expm1 floor log log10 log1p
log2 negative rint sign signbit sin sinh sqrt tan tanh trunc"""
BINARY = "add arctan2 copysign divide floor_divide fmod hypot maximum minimum multiply power remainder subtract"
REDUCERS = "argmax argmin argsort cumsum max mean min prod sort sum"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values_give_the_bits_that_they_give_on_x86_64(serrate, build, tmp_path, dtype):
    # The two processors differ in the NaN that they make or pass on, and in converting what an integer cannot hold.
    limits = np.finfo(dtype)
    special = np.array([0, 1, 0.5, 2.0**31, 2.0**63, np.inf, np.nan, limits.max, limits.smallest_subnormal], dtype)
    word = f"u{special.itemsize}"
    payloads = (np.array([np.inf, np.nan], dtype).view(word) + 5).view(dtype)
    random = np.random.default_rng(1)
    any_bits = np.frombuffer(random.bytes(40 * special.itemsize), dtype)
    values = np.concatenate([special, -special, payloads, any_bits, random.normal(size=40).astype(dtype)])
    a, b = (
        pa.ListArray.from_arrays(np.arange(0, side.size + 1, 10), side.ravel()) for side in np.meshgrid(values, values)
    )
    pq.write_table(pa.table({"a": a, "b": b}), tmp_path / "x.parquet", use_dictionary=False)

    calls = [f"{name}(x.a)" for name in UNARY.split()] + [f"{name}(x.a, x.b)" for name in BINARY.split()]
    calls += [f"{name}(x.a, axis={axis})" for name in REDUCERS.split() for axis in (0, 1)]
    calls += [f"values_astype(x.a, '{to}')" for to in ("int8", "uint32", "int64", "uint64", "float16", "float32")]
    check_digest(serrate, build, ", ".join([*calls, "x.a * x.a + x.b * x.b"]), x=tmp_path / "x.parquet")


def test_the_cpu_plugin_computes_with_neon(build):
    code = run(f"{TOOLS}-objdump", "--disassemble", build / "lib/serrate/plugins/serrate_cpu.so")
    used = set(re.findall(r"\t(\w+)\tv\d+\.(4s|2d),", code))
    assert {(name, lanes) for name in ("fadd", "fmul", "fdiv", "fsqrt", "fmla") for lanes in ("4s", "2d")} <= used


def test_the_matrix_passes(build):
    # Emulating the cases of a million items and more would take hours.
    emulated(build, "serrate-conformance", "--backend", "cpu", "--exclude", "*/2^2?", "--timeout", "3600")
