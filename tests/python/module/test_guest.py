"""Serrate is a guest in its process: it changes no other library, and no allocator."""

import re
import subprocess

from conftest import run_python

USE_EVERYTHING = """
import ctypes, os, sys
import numpy as np
import serrate as sr

x = sr.Array({"a": np.arange(1e6), "b": np.arange(10**6) % 7})
for write, read in ((sr.to_parquet, sr.from_parquet), (sr.to_feather, sr.from_feather)):
    write(x, sys.argv[1])
    assert sr.sum(read(sys.argv[1]).a) == sr.sum(x.a)
assert sr.from_json("[1]").to_list() == [1]
sr.backends()
"""


def test_no_new_handler_is_installed(tmp_path):
    code = """
get_new_handler = ctypes.CDLL("libstdc++.so.6")._ZSt15get_new_handlerv
get_new_handler.restype = ctypes.c_void_p
print(get_new_handler())
"""
    assert run_python(USE_EVERYTHING + code, tmp_path / "x").stdout == "None\n"


def test_no_other_library_is_made_to_call_serrate(tmp_path):
    # A rebound function shows as one of our addresses in another library's table of imports.
    code = """
maps = [line.split() for line in open("/proc/self/maps") if len(line.split()) == 6]
maps = [(*(int(end, 16) for end in span.split("-")), mode, os.path.basename(path)) for span, mode, *_, path in maps]
ours = [(start, end) for start, end, mode, name in maps if "x" in mode and "serrate" in name]
for start, end, mode, name in maps:
    if mode[0] == "r" and "x" not in mode and name.startswith(("libarrow.", "libparquet.", "libz.", "libstdc++.")):
        words = np.frombuffer(ctypes.string_at(start, end - start), np.uint64)
        print(name.split(".")[0], sum(int(((low <= words) & (words < high)).sum()) for low, high in ours))
"""
    found = set(run_python(USE_EVERYTHING + code, tmp_path / "x").stdout.splitlines())
    assert found == {"libarrow 0", "libparquet 0", "libz 0", "libstdc++ 0"}


def test_no_library_defines_or_wraps_an_allocator(serrate):
    prefix = serrate.prefix
    files = [*prefix.glob("lib/libserrate*.so"), *prefix.glob("lib/serrate/plugins/*.so"), prefix / "bin/serrate"]
    files += prefix.glob("python/serrate/*.so")
    assert len(files) >= 7
    for file in files:
        symbols = subprocess.check_output(["nm", file], text=True, stderr=subprocess.DEVNULL)
        symbols += subprocess.check_output(["nm", "--dynamic", file], text=True)
        found = re.findall(r" [TtWw] (?:malloc|_Zn[wa]m|__wrap_\w+)$| U _ZSt15set_new_handler", symbols, re.MULTILINE)
        assert not found, file
