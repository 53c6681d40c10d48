"""Configures the project with one dependency after another replaced by an older one, which must stop it."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Each CMake package, the lowest version that the project takes, and the release before that.
PACKAGES = {
    "Boost": ("1.74", "1.73.0"),
    "CLI11": ("2.1", "2.0.0"),
    "fmt": ("9.1", "9.0.0"),
    "nlohmann_json": ("3.11", "3.10.5"),
    "simdjson": ("3.0", "2.2.3"),
    "GTest": ("1.12", "1.11.0"),
    "benchmark": ("1.7", "1.6.2"),
    "TBB": ("2021.5", "2021.4.0"),
}
# The same for libraries that have only a header to tell their version.
HEADERS = {
    "xxhash": ("0.8", "XXH_VERSION", {"MAJOR": 0, "MINOR": 7, "RELEASE": 4}),
    "libdeflate": ("1.14", "LIBDEFLATE_VERSION", {"MAJOR": 1, "MINOR": 10}),
    "lz4": ("1.9", "LZ4_VERSION", {"MAJOR": 1, "MINOR": 8}),
    "zstd": ("1.5", "ZSTD_VERSION", {"MAJOR": 1, "MINOR": 4}),
    "mpfr": ("4.2", "MPFR_VERSION", {"MAJOR": 4, "MINOR": 1, "PATCHLEVEL": 1}),
}


class Versions(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="serrate-versions-")))

    def write(self, path, text):
        (self.scratch / path).parent.mkdir(parents=True, exist_ok=True)
        (self.scratch / path).write_text(text)
        return (self.scratch / path).parent

    def package(self, name, version):
        self.write(f"{name}/{name}ConfigVersion.cmake", f"set(PACKAGE_VERSION {version})")
        return self.write(f"{name}/{name}Config.cmake", "")

    def configure(self, **variables):
        """The exit status and the messages. One build folder serves all, so the compilers are examined once."""
        forgotten = ["-U*_DIR", "-UKokkos_ROOT", "-UCMAKE_DISABLE_FIND_PACKAGE_*"]
        variables = {"SERRATE_CUDA": "OFF", "SERRATE_KOKKOS": "OFF", "SERRATE_VENV": os.environ["VENV"]} | variables
        settings = [f"-D{name}={value}" for name, value in variables.items()]
        command = [os.environ["CMAKE"], "-S", ROOT, "-B", self.scratch / "build", *forgotten, *settings]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, " ".join(done.stderr.split())

    def check_stops(self, message, **variables):
        status, errors = self.configure(**variables)
        self.assertNotEqual(status, 0)
        self.assertIn(message, errors)

    def test_the_installed_versions_pass(self):
        status, errors = self.configure()
        self.assertEqual(status, 0, errors)

    def test_an_old_package_stops_it(self):
        for name, (lowest, old) in PACKAGES.items():
            with self.subTest(name):
                message = f"Serrate needs {name} {lowest} or later, but the one found is {old}. On Debian, install"
                self.check_stops(message, **{f"{name}_DIR": self.package(name, old)})

    def test_an_old_header_stops_it(self):
        for name, (lowest, prefix, parts) in HEADERS.items():
            with self.subTest(name):
                macros = "".join(f"#define {prefix}_{part} {number}\n" for part, number in parts.items())
                old = ".".join(map(str, parts.values()))
                message = f"Serrate needs {name} {lowest} or later, but the one found is {old}"
                self.check_stops(message, **{f"{name}_INCLUDE_DIR": self.write(f"{name}/{name}.h", macros)})

    def test_an_old_kokkos_stops_it(self):
        message = "Serrate needs Kokkos 3.4 or later, but the one found is 3.3.1"
        self.check_stops(message, SERRATE_KOKKOS="ON", Kokkos_ROOT=self.package("Kokkos", "3.3.1"))

    def test_an_old_pyarrow_stops_it(self):
        header = "venv/lib/python3/site-packages/pyarrow/include/arrow/util/config.h"
        self.write(header, '#define ARROW_VERSION_STRING "24.0.0"\n')
        message = f"Serrate needs pyarrow 25.0 or later, but {self.scratch}/venv has 24.0.0"
        self.check_stops(message, SERRATE_VENV=self.scratch / "venv", CMAKE_DISABLE_FIND_PACKAGE_Arrow="ON")

    def test_a_missing_package_stops_it(self):
        message = "Serrate needs fmt 9.1 or later, but it was not found. On Debian, install libfmt-dev"
        self.check_stops(message, CMAKE_DISABLE_FIND_PACKAGE_fmt="ON")


if __name__ == "__main__":
    unittest.main()
