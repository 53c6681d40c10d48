"""Shows that the matrix can fail, and how it reports, by running it on the plugin in faulty.cpp."""

import csv
import math
import os
import re
import shlex
import shutil
import struct
import subprocess
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

CONFORMANCE = os.environ["CONFORMANCE"]
PLUGIN = os.environ["FAULTY_PLUGIN"]

# Each fault, the cases that find it, and what they must say.
FAULTS = {
    "summation_order": ("--filter reduce/short_lengths", r"sum of plain float64, output 0: \d+ of \d+ items differ"),
    "contraction": ("--filter map/lengths", r"items, output 0: \d+ of \d+ items differ"),
    "libm_sine": ("--filter map/sin", r"float32, output 0: \d+ of \d+ items differ"),
    "unstable_sort": ("--filter sort/short_lengths", r"positions of float64, output 0: \d+ of \d+ items differ"),
    "last_tie": ("--filter reduce/short_lengths", r"argmax of \w+ float64, output 0"),
    "unwritten_when_empty": ("--filter reduce/all_empty", r"got .*a5a5a5a5a5a5a5a5"),
    "one_past_the_end": ("--filter map/tiny", r"memory beside output 0 was (read or )?written"),
    "item_1024": ("--filter map/lengths", r"1025 items, output 0: 1 of 1025 items differ, the first at 1024"),
    "aligned_alike": ("--filter map/lengths", r"output 0: 1 of \d+ items differ, the first at 0"),
    "leak": ("--filter scatter/random", r"\d+ bytes were not released"),
    "one_call_in_fifty": ("--filter map/add --filter map/gather", r"1 of \d+ items differ, the first at 0"),
    "shared_scratch": ("--filter context/threads", r"scatter, with 4 threads calling at once"),
    "changed_input": ("--filter scatter/random", r"the kernel changed the values"),
    "callers_float_mode": ("--filter context/float_mode", r"kernel 0, output 0: \d+ of \d+ items differ"),
    "no_cancellation": ("--filter context/cancellation", r"a kernel while cancelled:\s+got +success"),
    "any_opcode": ("--filter context/unknown_opcodes", r"a program with opcode 10:\s+got +success"),
    "dropped_range": ("--filter downloads/together", r"ranges of 8 bytes: 8 of 11 items differ"),
}

# Steps of one item outside an array, the case that finds each, and what it must say.
BOUNDS = {
    "read_past_an_input": ("map/load_and_store", r"beside input 0 was read or written, at index (\d+) of its \1 items"),
    "read_past_the_offsets": ("scan/tiny", r"beside the offsets was read or written, at index 6 of its 6 items"),
    "read_past_a_large_input": ("scatter/2^16/items", r"beside the positions was read or written, at index 65536 "),
    "read_before_an_input": ("sort/known_values", r"beside the values was read or written, at index -1 "),
    "write_before_an_output": ("search/known_values", r"beside output 0 was (read or )?written, at index -1 "),
    "private_read_past_an_input": ("reduce/flat_tiny", r"max of .*\n +got .*0x7f7f7f7f"),
    "private_scatter_past_an_input": ("scatter/random", r"1 of \d+ items differ, the first at 0"),
    "private_write_before_an_output": ("search/known_values", r"beside output 0 was written, at index -1 "),
}

# Faults that no small input shows.
SIZES = {
    "one_grid_of_lists": ("reduce/2^16/lists", r"1 of 65536 items differ, the first at 65535"),
    "16_bit_list_count": ("sort/2^16/lists", r"sort \d+ items in 65536 lists"),
    "16_bit_list_number": ("map/2^16/lists", r"got +0 .*\n +expected 65536 "),
    "16_bit_bins": ("histogram/2^16/bins", r"histogram \d+ items, 65536 bins"),
    "16_bit_counts": ("histogram/2^21/items", r"in one slot of 1000, output 0"),
    "short_queue": ("reduce/2^24/long_lists", r"the first at 0"),
    "20_bit_gather": ("map/2^21/items", r"gathers of int16, output 1"),
    "a_million_items": ("map/2^20/items", r"1 of 1048577 items differ, the first at 1048576"),
    "a_million_offsets": ("compact/2^20/lists", r"the first at 1048577"),
    "a_million_weights": ("histogram/2^20/items", r"weighted, output 0"),
    "late_needles": ("search/2^21/items", r"the first at 2097152"),
    "lost_carry": ("scan/2^21/items", r"the first at 2097153"),
    "partial_tile": ("reduce/2^20/items", r"reduce 1048577 items, sum"),
    "partial_tile_of_a_copy": ("copy/2^21/items", r"bytes from the host, within"),
    "one_grid_of_ranges": ("copy/lengths", r"65537 ranges of up to 5 bytes together"),
    "float32_rank": ("reduce/2^24/items", r"argmax of \w+, output 0: 1 of 1 items differ"),
    "float32_count": ("histogram/2^24/items", r"got +16777216 "),
    "float32_position": ("scatter/2^24/items", r"the first at 1677721[67]"),
    "large_sine": ("map/2^21/operations", r"sin of float32"),
    "large_uint64_product": ("reduce/2^21/items", r"product of mostly present uint64"),
    "large_int32_descending": ("sort/2^21/lists", r"descending positions of int32"),
    "large_right_search": ("search/2^20/lists", r"right, output 0"),
}

# One case before the scatter kernel, one of it, and one after it, on the faulty backend and then on a sound one.
AROUND_SCATTER = (
    "--backend faulty --backend reference --filter map/known_values --filter scatter/known_values "
    "--filter sort/known_values"
)


class MatrixTest(unittest.TestCase):
    def matrix(self, fault, flags, status, plugin=PLUGIN, **variables):
        result = subprocess.run(
            [CONFORMANCE, *(["--plugin", plugin] if plugin else []), *shlex.split(flags)],
            env=os.environ | {"SERRATE_FAULT": fault} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(result.returncode, status, result.stdout)
        return result.stdout

    def assert_totals(self, output, passed, failed, skipped):
        self.assertEqual(output.splitlines()[-1], f"{passed} passed, {failed} failed, {skipped} skipped", output)


class Faults(MatrixTest):
    def test_each_fault_is_caught(self):
        for fault, (flags, message) in FAULTS.items():
            with self.subTest(fault):
                self.assertRegex(self.matrix(fault, flags, 1), message)

    def test_the_same_cases_pass_without_a_fault(self):
        output = self.matrix("", " ".join(flags for flags, _ in FAULTS.values()), 0)
        cases = {case for flags, _ in FAULTS.values() for case in flags.split()[1::2]}
        self.assert_totals(output, len(cases), 0, 0)

    def test_a_plugin_with_one_of_our_names_is_compared_with_our_reference(self):
        for name in ("reference", "serrate_reference", "cpu", "auto"):
            flags = f"--filter reduce/short_lengths --filter sum/layouts/mixed --backend {name}"
            folder = self.enterContext(tempfile.TemporaryDirectory())
            shutil.copy(PLUGIN, Path(folder, f"serrate_{name}.so"))
            for how in ({}, {"plugin": None, "SERRATE_PLUGIN_PATH": folder}):
                for fault, status in (("summation_order", 1), ("", 0)):
                    output = self.matrix(fault, flags, status, SERRATE_FAULTY_NAME=name, **how)
                    self.assertEqual("items differ" in output, bool(fault), output)


class Sizes(MatrixTest):
    def check_caught(self, faults):
        for fault, (case, message) in faults.items():
            with self.subTest(fault):
                self.assertRegex(self.matrix(fault, f"--filter {case}", 1), message)

    def test_each_step_outside_an_array_is_caught(self):
        self.check_caught(BOUNDS)

    def test_each_fault_of_size_is_caught_by_the_default_run(self):
        self.check_caught(SIZES)

    def test_a_32_bit_length_is_caught_by_the_full_run(self):
        output = self.matrix("32_bit_length", "--full --filter histogram/2^32/items", 1)
        self.assertRegex(output, r"got +4960 .*\n +expected 4294971256 ")

    def test_a_case_that_memory_does_not_allow_is_skipped_with_its_size(self):
        flags = "--full --filter sort/2^32/items --filter sort/formulas/items"
        output = self.matrix("little_memory", flags, 0)
        self.assertRegex(output, r"skipped sort/2\^32/items \(seed 1\): it needs (up to )?154.6 GB of memory")
        self.assert_totals(output, 1, 0, 1)


class Tables(MatrixTest):
    def test_longer_table_loads(self):
        self.assert_totals(self.matrix("longer_table", "--filter */known_values", 0), 8, 0, 0)

    def test_shorter_table_loads_and_lacks_only_its_last_kernel(self):
        output = self.matrix("shorter_table", "--filter */known_values", 1)
        self.assertRegex(output, r"FAILED faulty histogram/known_values .*\n.*the plugin lacks this kernel")
        self.assert_totals(output, 7, 1, 0)

    def test_plugin_without_has_op_need_not_refuse_unknown_opcodes(self) -> None:
        output = self.matrix("no_has_op", "--filter context/unknown_opcodes --filter scan/known_values", 0)
        self.assert_totals(output, 1, 0, 1)

    def test_abi_1_0_setting_leaves_optional_entries_unused(self) -> None:
        self.assert_totals(self.matrix("dropped_range", "--backend faulty:abi=1.0 --filter downloads", 0), 1, 0, 0)
        self.assertIn("2 configurations", self.matrix("dropped_range", "--filter downloads", 1))

    def test_other_major_version_is_refused(self):
        self.assertIn("built for ABI version 2.1", self.matrix("next_major_version", "", 1))


def number(dtype, digits):
    code = {"bool": "?", "int64": "q", "uint64": "Q", "float32": "f", "float64": "d"}[dtype]
    return struct.unpack(">" + code, bytes.fromhex(digits))[0]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data

    def values_of(self, attribute):
        return [value for name, value in self.attributes if name == attribute]


class Runner(MatrixTest):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check_only_scatter_fails(self, fault, flags, problem):
        output = self.matrix(fault, f"{AROUND_SCATTER} {flags}", 1)
        self.assertIn(f"FAILED faulty scatter/known_values (seed 1)\nfaulty: {problem}", output)
        self.assert_totals(output, 5, 1, 0)

    def test_crash_fails_only_its_case(self):
        self.check_only_scatter_fails("crash", "", "crashed with signal 11")

    def test_crash_far_from_any_guard_page_fails_only_its_case(self):
        self.check_only_scatter_fails("wild_pointer", "", "")

    def test_hang_fails_only_its_case(self):
        self.check_only_scatter_fails("hang", "--timeout 3", "hung: no result after 3 s")

    def test_quiet_exit_fails_only_its_case(self):
        self.check_only_scatter_fails("exit", "", "ended the process with status 0")

    def test_crash_before_the_first_case_spares_other_backends(self):
        output = self.matrix("crash_in_probe", AROUND_SCATTER, 1)
        self.assertIn("while starting, it crashed", output)
        self.assert_totals(output, 3, 1, 3)

    def test_crash_in_a_plugin_that_was_found_by_searching_spares_the_others(self):
        for fault in ("crash_in_probe", "crash_in_loading"):
            output = self.matrix(fault, "--filter map/known_values", 1, plugin=None, SERRATE_PLUGIN_PATH=PLUGIN)
            self.assertIn("FAILED faulty start\nfaulty: while starting, it crashed with signal 11", output)
            self.assertRegex(output, r"(?m)^reference .*\n.*\n +1 passed, 0 failed")
            self.assertRegex(output, r"\n[2-9] passed, 1 failed, \d skipped\n\Z")

    def test_crash_after_the_last_case_fails(self):
        output = self.matrix("crash_at_exit", "--filter map/known_values", 1)
        self.assertIn("after its last case, it crashed", output)
        self.assert_totals(output, 1, 1, 0)

    def test_printed_command_repeats_just_that_failure(self):
        plugin = shutil.copy(PLUGIN, self.folder / "it's $HOME.so")
        first = self.matrix("libm_sine", "--filter map/sin --filter map/cos --seed 7", 1, plugin=plugin)
        again = self.matrix("libm_sine", re.search(r"repeat: serrate conformance (.*)", first)[1], 1, plugin=None)
        self.assertIn(re.search(r"the first at \d+\n +got .*0x.*\n +expected .*0x.*", first)[0], again)
        self.assert_totals(again, 0, 1, 0)

    def test_a_failure_shows_the_program_and_its_operands(self):
        output = self.matrix("libm_sine", "--filter map/sin", 1)
        shown = r"expected \S+ \((0x\w+)\)\n  map 12001 items\n +v0: float32 = load .* (\S+) \(0x\w+\)\n.* sin v0 .*\1"
        bits, operand = re.search(shown, output).groups()
        self.assertAlmostEqual(number("float32", bits[2:]), math.sin(float(operand)), places=6)

    def test_a_failure_shows_the_items_of_its_list(self):
        output = self.matrix("one_grid_of_lists", "--filter reduce/2^16/lists", 1)
        expected, items = re.search(r"(?s)expected (\S+) .*?list 65535 has 5 items.*?\[(.*?)\]", output).groups()
        self.assertEqual(sum(map(int, items.split(","))), int(expected))

    def test_a_failed_operation_shows_the_row_of_its_inputs(self):
        output = self.matrix("libm_sine", "--filter sin/layouts/mixed", 1)
        expected, row = re.search(r"expected (\S+) .*\n.*in that row\n +o = \[\[(.*)\]\]", output).groups()
        sines = [math.sin(float(item)) for item in row.split(", ") if item != "None"]
        self.assertAlmostEqual(min(abs(sine - float(expected)) for sine in sines), 0, places=6)

    def test_the_trace_ends_with_the_call_that_crashed(self):
        output = self.matrix("crash", "--filter scatter/known_values", 1, SERRATE_TRACE="1")
        self.assertEqual(re.findall(r"\[faulty\] .*", output)[-1], "[faulty] scatter 4 items into 3")

    def scalars(self, flags):
        self.matrix("", f"--scalars '{self.folder}/a.csv' {flags}", 0, plugin=None)
        with (self.folder / "a.csv").open() as file:
            yield from csv.DictReader(file)

    def test_scalars_agree_with_python(self):
        definitions = {
            ("subtract", "float64", "float64", ""): lambda a, b: a - b,
            ("subtract", "uint64", "uint64", ""): lambda a, b: (a - b) % 2**64,
            ("less", "float32", "bool", ""): lambda a, b: a < b,
            ("cast", "int64", "float64", ""): float,
            ("narrow", "int64", "int64", "uint8"): lambda a: a % 256,
            ("select", "int64", "int64", ""): lambda a, b, c: a if c else b,
        }
        counts = dict.fromkeys(definitions, 0)
        for row in self.scalars("--filter map/subtract --filter map/less --filter map/convert --filter map/select"):
            if (kind := (row["op"], row["operand_type"], row["type"], row["immediate"])) in definitions:
                operands = [number("bool" if name == "c" else kind[1], row[name]) for name in "abc" if row[name]]
                self.assertEqual(str(number(row["type"], row["result"])), str(definitions[kind](*operands)), row)
                counts[kind] += 1
        self.assertGreater(min(counts.values()), 1000)

    def test_scalars_have_every_opcode_that_computes(self):
        header = (Path(__file__).parents[2] / "engine/abi/serrate/plugin.h").read_text()
        opcodes = {name.lower() for name in re.findall(r"SERRATE_OP_(\w+) =", header)}
        reading = {"constant", "index", "list", "rank", "load", "gather"}
        self.assertEqual({row["op"] for row in self.scalars("")}, opcodes - reading)

    def test_scalars_need_an_operation_and_take_no_backend(self):
        flags = f"--scalars '{self.folder}/a.csv'"
        self.assertIn("no case of a scalar operation", self.matrix("", f"{flags} --filter sort", 1, plugin=None))
        self.assertIn("excludes", self.matrix("", flags, 2))
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_unusable_backend_is_skipped_unless_required(self):
        self.assert_totals(self.matrix("unusable", AROUND_SCATTER, 0), 3, 0, 3)
        self.assert_totals(self.matrix("unusable", f"{AROUND_SCATTER} --require faulty", 1), 3, 1, 3)

    def test_comparing_nothing_fails(self):
        self.assertIn("no backend is usable", self.matrix("unusable", "--filter map/sin", 1))
        self.assertIn("no case matches", self.matrix("", "--filter nothing", 1))

    def test_google_tests_environment_changes_nothing(self):
        variables = {"GTEST_FILTER": "none", "GTEST_SHUFFLE": "1", "GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": "1"}
        self.assert_totals(self.matrix("", AROUND_SCATTER, 0, **variables), 6, 0, 0)

    def test_in_process_takes_one_backend(self):
        self.assert_totals(self.matrix("", "--in-process --filter map/known_values --repeat 2", 0), 2, 0, 0)
        self.assertIn("one backend", self.matrix("", f"--in-process {AROUND_SCATTER}", 2))

    def test_seeds_side_by_side_pass_together(self):
        flags = "--filter map/sin --filter context --filter sum/*/mixed --filter faults/out_of_memory"
        self.assert_totals(self.matrix("", f"{flags} --repeat 5 --jobs 3", 0), 18, 0, 0)

    def test_each_seed_side_by_side_has_the_inputs_that_it_has_alone(self):
        together = self.matrix("libm_sine", "--filter map/sin --seed 6 --repeat 2 --jobs 2", 1)
        self.assertIn("FAILED faulty map/sin (seeds 6 to 7)", together)
        self.assertIn("--filter map/sin --seed 6 --repeat 2 --jobs 2", together)
        seed, difference = re.search(r"faulty: seed (\d): (.*\n.*\n.*)", together).groups()
        self.assertIn(difference, self.matrix("libm_sine", f"--filter map/sin --seed {seed}", 1))

    def test_each_seed_of_a_job_adds_to_its_time_limit(self):
        flags = "--filter scatter/known_values --repeat 3 --jobs 2 --timeout 1"
        self.assertIn("hung: no result after 2 s", self.matrix("hang", flags, 1))
        self.assertIn("--jobs requires --repeat", self.matrix("", "--jobs 2", 2))

    def test_a_leak_is_found_among_seeds_side_by_side(self):
        for case in ("scatter/random", "sort/*/mixed"):
            self.assertIn("bytes were not released", self.matrix("leak", f"--filter {case} --repeat 2 --jobs 2", 1))

    def test_unwritable_report_fails_before_the_run(self):
        output = self.matrix("", f"--junit '{self.folder}/missing/results.xml'", 1)
        self.assertRegex(output, r"\Aserrate conformance: cannot write .*\n\Z")

    def test_a_run_that_ends_early_leaves_the_old_report(self):
        (self.folder / "a.xml").write_text("old")
        self.matrix("next_major_version", f"--junit '{self.folder}/a.xml'", 1)
        self.assertEqual([file.read_text() for file in self.folder.iterdir()], ["old"])

    def documents(self, fault, status):
        self.matrix(fault, f"{AROUND_SCATTER} --junit '{self.folder}/a.xml' --html '{self.folder}/a.html'", status)
        return ElementTree.parse(self.folder / "a.xml").getroot(), Page((self.folder / "a.html").read_text("utf-8"))

    def test_documents_show_the_failed_case(self):
        junit, page = self.documents("crash", 1)
        self.assertEqual([junit.get(name) for name in ("tests", "failures", "skipped")], ["6", "1", "0"])
        failed = [(case.get("classname"), case.get("name")) for case in junit.findall("*/testcase[failure]")]
        self.assertEqual(failed, [("faulty", "scatter/known_values (seed 1)")])
        self.assertEqual(page.values_of("class"), ["passed", "passed", "failed", "passed", "passed", "passed"])
        self.assertEqual(page.values_of("href"), ["#" + anchor for anchor in page.values_of("id")])
        self.assertIn("crashed with signal 11", page.text)

    def test_the_page_names_the_machine_versions_seed_and_skips(self):
        file = self.folder / "<b>&.html"
        flags = f"--filter context/unknown_opcodes --filter scan/known_values --seed 41 --html '{file}'"
        self.matrix("no_has_op", flags, 0)
        page = Page(file.read_text("utf-8"))
        for words in (os.uname().nodename, os.uname().release, "Seed41", flags, "context/unknown_opcodes (seed 41)"):
            self.assertIn(words, page.text)
        self.assertRegex(page.text, r"Serrate \d+\.\d+\.\d+, ABI 1\.\d")
        self.assertIn("faulty, 1 case: a plugin without has_op", page.text)
        self.assertNotIn("b", page.tags)

    def test_documents_escape_a_plugins_words(self):
        junit, page = self.documents("unusable", 0)
        words = 'no <script>device</script> & "none"'
        self.assertEqual([words in skip.get("message") for skip in junit.iter("skipped")], [True] * 3)
        self.assertIn(words, page.text)
        self.assertFalse(page.tags & {"script", "link", "img"})
        self.assertEqual(page.values_of("class"), ["skipped", "passed"] * 3)


if __name__ == "__main__":
    unittest.main()
