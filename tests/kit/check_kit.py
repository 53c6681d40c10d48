"""Uses Serrate as another project would: outside the source tree, against an install that has been moved."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["SERRATE_BUILD"])
CMAKE = os.environ["CMAKE"]

# Every kernel, what a context promises, and some operations in all three modes.
SLICE = ["context", "*/known_values", "*/tiny", "*/empty_runs", "*/programs_of_60", "scatter", "combinations", "chains"]


class KitTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="serrate-kit-")
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = Path(scratch.name).resolve()
        cls.environment = {name: value for name, value in os.environ.items() if not name.startswith("SERRATE_")}
        if shutil.which("ccache"):
            cls.environment |= {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(cls.scratch)}
        cls.call(CMAKE, "--install", BUILD, "--prefix", cls.scratch / "installed")
        cls.prefix = (cls.scratch / "installed").rename(cls.scratch / "moved here")
        cls.serrate = cls.prefix / "bin/serrate"

    @classmethod
    def call(cls, *command, status=0):
        result = subprocess.run(
            command, cwd=cls.scratch, env=cls.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        if result.returncode != status:
            raise AssertionError(f"{command} ended with {result.returncode}, not {status}:\n{result.stdout}")
        return result.stdout

    @classmethod
    def build(cls, folder, *options):
        cls.call(CMAKE, "-S", folder, "-B", f"{folder}/build", *options)
        cls.call(CMAKE, "--build", f"{folder}/build")

    def package_used_by(self, folder):
        lines = (self.scratch / folder / "build/CMakeCache.txt").read_text().splitlines()
        return next(Path(line.partition("=")[2]) for line in lines if line.startswith("serrate_DIR:"))

    def check_conforms(self, name, *more_cases):
        filters = [f"--filter={pattern}" for pattern in [*SLICE, *more_cases]] + ["--exclude=*/2^2?"]
        output = self.call(self.serrate, "conformance", "--plugin", f"{name}/build/serrate_{name}.so", *filters)
        self.assertRegex(output, rf"(?m)^{name} ")
        self.assertRegex(output, r"(?m)^[1-9]\d+ passed, 0 failed, 0 skipped$")
        return output


class Package(KitTest):
    def test_new_backend_passes_the_matrix(self):
        self.call(self.serrate, "new-backend", "mine", "mine")
        self.assertLess(sum(len(file.read_text().splitlines()) for file in (self.scratch / "mine").iterdir()), 1000)
        self.build("mine")
        self.assertEqual(self.package_used_by("mine"), self.prefix / "lib/cmake/serrate")
        self.check_conforms("mine")

    def test_new_backend_builds_against_the_build_tree(self):
        (self.scratch / "early").mkdir()
        self.call(BUILD / "bin/serrate", "new-backend", "early", "early")
        self.build("early", "-DCMAKE_BUILD_TYPE=None")
        self.assertEqual(self.package_used_by("early").resolve(), (BUILD / "lib/cmake/serrate").resolve())
        plugin = ["--plugin", "early/build/serrate_early.so", "--backend", "early"]
        output = self.call(self.serrate, "query", *plugin, "--format", "json", "-e", "sum([[1, 2], [], [4]], axis=1)")
        self.assertEqual(output.replace(" ", ""), "[3,0,4]\n")

    def test_new_backend_refuses_bad_names(self):
        for name in ["", "Mine", "my-backend", "../up", "x" * 65]:
            self.assertIn("cannot name a backend", self.call(self.serrate, "new-backend", name, "unmade", status=2))
        self.assertIn("compared with", self.call(self.serrate, "new-backend", "reference", "unmade", status=2))
        self.assertIn("fastest usable", self.call(self.serrate, "new-backend", "auto", "unmade", status=2))
        self.assertIn("--memory", self.call(self.serrate, "new-backend", "mine", "unmade", "--memory=gpu", status=2))
        self.assertFalse((self.scratch / "unmade").exists())

    def test_new_backend_warns_of_a_name_that_one_of_ours_has(self):
        for name in ["cpu", "cuda", "kokkos", "cpu2"]:
            output = self.call(self.serrate, "new-backend", name, name)
            self.assertEqual(f'its own backend "{name}". Yours replaces it' in output, name != "cpu2", output)
            self.assertIn(f'"{name}"', (self.scratch / name / "plugin.cpp").read_text())

    def test_new_backend_overwrites_nothing(self):
        kept = self.scratch / "taken/plugin.cpp"
        kept.parent.mkdir()
        kept.write_text("precious")
        self.assertIn("taken is not empty", self.call(self.serrate, "new-backend", "mine", "taken", status=1))
        self.assertIn("is not a folder", self.call(self.serrate, "new-backend", "mine", kept, status=1))
        self.assertIn("cannot use the folder", self.call(self.serrate, "new-backend", "mine", kept / "below", status=1))
        self.assertEqual([file.read_text() for file in kept.parent.iterdir()], ["precious"])

    def test_user_program_runs(self):
        shutil.copytree(ROOT / "docs/examples/user_program", self.scratch / "user")
        self.build("user", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        output = self.call(self.scratch / "user/build/pairs", "events.parquet")
        # The pairs of opposite charge sum to 30 and 65 in the first event, and to 35 in the last.
        self.assertEqual(output.replace(", ", ","), "pairs in each event: [2,0,1]\ncounts: 0 2 1 0\n")
        output = self.call(self.scratch / "user/build/spans")
        self.assertEqual(output, "sums: 75 0 25\nthe jets are the vector itself\n")

    def test_the_readmes_example_runs(self):
        example = (ROOT / "README.md").read_text().split("```cpp\n")[1].split("```")[0]
        includes, body = example.split("\n\n", 1)
        shutil.copytree(ROOT / "docs/examples/user_program", self.scratch / "readme")
        (self.scratch / "readme/pairs.cpp").write_text(f"{includes}\nint main() {{\n{body}}}\n")
        self.build("readme", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        jets = "[{'Jet': [{'pt': 30.0, 'eta': 0.5}, {'pt': 40.0, 'eta': -2.0}, {'pt': 250.0, 'eta': 0.0}]}]"
        self.call(self.serrate, "query", "-e", f"to_packed({jets})", "-o", "events.parquet")
        output = self.call(self.scratch / "readme/build/pairs")
        self.assertTrue(output.endswith("\n1 in 100 bins (2 to a column); underflow 0, overflow 1"), output)

    def test_package_names_neither_the_sources_nor_the_build(self):
        files = list((self.prefix / "lib/cmake/serrate").iterdir())
        self.assertIn("serrate-config.cmake", [file.name for file in files])
        for file in files:
            self.assertNotIn(f"{ROOT}/", file.read_text())
            self.assertNotIn(f"{BUILD}/", file.read_text())

    def test_only_real_backends_are_installed(self):
        installed = {file.stem.removeprefix("serrate_") for file in self.prefix.rglob("serrate_*.so")}
        self.assertEqual(installed - {"cuda", "kokkos"}, {"cpu", "reference"})


class Private(KitTest):
    PLUGIN = ("--plugin", "gpu/build/serrate_gpu.so")
    # The manual's example of a kernel that has moved to the device.
    SCATTER = (ROOT / "docs/backends.md").read_text().split("```cpp\nvoid scatter(")[1].split("```")[0]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.call(cls.serrate, "new-backend", "gpu", "gpu", "--memory", "private")
        cls.build("gpu")

    def test_it_passes_the_matrix(self):
        output = self.check_conforms("gpu", "copy", "downloads", "faults", "*/formulas", "histogram/bins_7")
        self.assertIn("memory of its own", output)

    def move_scatter(self, folder, function):
        shutil.copytree(self.scratch / "gpu", self.scratch / folder, ignore=shutil.ignore_patterns("build"))
        source = self.scratch / folder / "plugin.cpp"
        text = source.read_text().replace("on_host<serrate_scatter_args, kernels::scatter>", "scatter")
        source.write_text(text.replace("constexpr serrate_plugin_table", f"{function}constexpr serrate_plugin_table"))
        self.build(folder)
        cases = ["--filter=scatter/random", "--filter=*/known_values"]
        return self.serrate, "conformance", "--plugin", f"{folder}/build/serrate_gpu.so", *cases

    def test_one_kernel_moves_to_the_device(self):
        self.assertIn("9 passed, 0 failed", self.call(*self.move_scatter("moved", f"void scatter({self.SCATTER}")))

    def test_the_host_cannot_read_its_memory(self):
        output = self.call(*self.move_scatter("unmoved", "constexpr auto scatter = kernels::scatter;\n"), status=1)
        self.assertIn("FAILED gpu scatter/known_values (seed 1)\ngpu: crashed", output)
        self.assertIn("7 passed, 2 failed", output)

    def test_bench_times_each_kernel_beside_the_default_backend(self):
        heading, *rows = self.call(self.serrate, "bench", *self.PLUGIN, "--items=1000").split("\n\n")[0].splitlines()
        self.assertEqual(heading.split(), ["1000", "items", "gpu", "cpu"])
        kernels = {"copy", "map", "scan", "compact", "reduce", "sort", "scatter", "search", "histogram"}
        self.assertEqual({row.split()[0] for row in rows}, kernels)
        for row in rows:
            self.assertRegex(row, r"( +[\d.]+ ms +[\d.]+(%| .?B/s)){2}$")

    def test_bench_refuses_bad_arguments(self):
        self.assertIn("--items", self.call(self.serrate, "bench", "--items=0", status=2))
        self.assertIn('"gpv"', self.call(self.serrate, "bench", *self.PLUGIN, "--backend=gpv", status=1))

    def test_the_trace_has_each_call_with_its_program(self):
        query = [self.serrate, "query", *self.PLUGIN, "--backend=gpu", "-e", "sum(to_packed([[1.5], [4]]) * 3, axis=1)"]
        trace = self.call("env", "SERRATE_TRACE=1", *query)
        program = (
            "[gpu] reduce 2 items in 2 lists, sum\n  v0: float64 = load input 0 (2 * float64)\n"
            "  v1: float64 = constant 3\n  v2: float64 = multiply v0 v1\n  results: v2\n"
        )
        for call in ("] start", "] allocate 16 bytes", "] copy 16 bytes from the host", program, "] release 16 bytes"):
            self.assertIn(call, trace)
        for setting in ("SERRATE_TRACE=0", "SERRATE_TRACE="):
            self.assertNotIn("[gpu]", self.call("env", setting, *query))


@unittest.skipUnless(shutil.which("patch"), "the program patch is not installed")
class OpenMP(KitTest):
    def test_the_manuals_example_passes_the_matrix(self):
        self.call(self.serrate, "new-backend", "openmp", "openmp")
        self.call("patch", "-d", "openmp", "-p1", "-i", ROOT / "docs/examples/openmp.patch")
        self.build("openmp")
        self.environment |= {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
        self.assertIn("OpenMP loops", self.check_conforms("openmp", "*/poisson_5"))


if __name__ == "__main__":
    unittest.main()
