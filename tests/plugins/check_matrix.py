"""Shows that the matrix can fail, and how it reports, by running it on the plugin in faulty.cpp."""

import os
import re
import shlex
import shutil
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
    "one_past_the_end": ("--filter map/tiny", r"memory beside output 0 was written"),
    "item_1024": ("--filter map/lengths", r"1025 items, output 0: 1 of 1025 items differ, the first at 1024"),
    "leak": ("--filter scatter/random", r"\d+ bytes were not released"),
    "one_call_in_fifty": ("--filter map/add --filter map/gather", r"1 of \d+ items differ, the first at 0"),
    "changed_input": ("--filter scatter/random", r"an input, or memory beside it, was changed"),
    "callers_float_mode": ("--filter context/float_mode", r"kernel 0, output 0: \d+ of \d+ items differ"),
    "no_cancellation": ("--filter context/cancellation", r"a kernel while cancelled:\s+got +success"),
    "any_opcode": ("--filter context/unknown_opcodes", r"a program with opcode 10:\s+got +success"),
    "dropped_range": ("--filter downloads/together", r"ranges of 8 bytes: 8 of 11 items differ"),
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

    def test_a_plugin_called_reference_is_compared_with_ours(self):
        flags = "--filter reduce/short_lengths --filter sum/layouts/mixed"
        folder = self.enterContext(tempfile.TemporaryDirectory())
        shutil.copy(PLUGIN, Path(folder, "serrate_reference.so"))
        for how in ({}, {"plugin": None, "SERRATE_PLUGIN_PATH": folder}):
            for fault, status in (("summation_order", 1), ("", 0)):
                output = self.matrix(
                    fault, f"{flags} --backend reference", status, SERRATE_FAULTY_NAME="reference", **how
                )
                self.assertEqual("items differ" in output, bool(fault), output)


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

    def test_documents_escape_a_plugins_words(self):
        junit, page = self.documents("unusable", 0)
        words = 'no <script>device</script> & "none"'
        self.assertEqual([words in skip.get("message") for skip in junit.iter("skipped")], [True] * 3)
        self.assertIn(words, page.text)
        self.assertFalse(page.tags & {"script", "link", "img"})
        self.assertEqual(page.values_of("class"), ["skipped", "passed"] * 3)


if __name__ == "__main__":
    unittest.main()
