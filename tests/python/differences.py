"""Recognises the calls on which Serrate differs from Awkward on purpose. Each rule is a heading in docs/awkward.md."""

import re

import awkward as ak
import numpy as np

REDUCERS = r"(nan)?(sum|prod|min|max|argmin|argmax|any|all|count|count_nonzero|ptp|mean|var|std|moment|covar|softmax)"


class Call:
    def __init__(self, query, inputs):
        self.query, self.x = query, inputs["x"]
        self.types = " ".join(str(array.type) for array in inputs.values())
        self.arrays = list(inputs.values())
        axis = re.search(r"axis=(-?\d)", query)
        self.axis = int(axis[1]) if axis else None
        self.least_depth, self.most_depth = self.x.layout.minmax_depth

    def calls(self, names):
        return re.search(rf"\b({names})\(", self.query)

    def has(self, kinds):
        return re.search(kinds, self.types)

    def has_regular(self):
        return re.search(r"\d \*", str(self.x.type.content))

    def is_outer(self):
        return self.axis not in (None, -1, self.most_depth - 1)

    def lacks_axis(self):
        return self.axis is not None and not -self.least_depth <= self.axis < self.least_depth

    def values(self, kind):
        found = []

        def note(layout, **_):
            if layout.is_numpy and layout.dtype.kind == kind:
                found.append(np.asarray(layout.data))

        for array in self.arrays:
            ak.transform(note, array, return_value="none")
        return found


def strings_are_not_lists_of_numbers(call):
    reaches_bytes = call.lacks_axis() and not call.calls("num")
    picks_bytes = re.match(r"x\[[^\[]+, [-\d\[]", call.query) and call.least_depth == 1
    return call.has("string|bytes") and (call.calls(f"{REDUCERS}|firsts") or reaches_bytes or picks_bytes)


def an_axis_must_exist(call):
    return (call.lacks_axis() and (call.calls("drop_none") or call.has(r"unknown|\{\}|\(\)"))) or (
        call.calls("run_lengths|sort|argsort") and call.least_depth != call.most_depth
    )


def types_do_not_depend_on_layout(call):
    unknown_branch = call.has("union") and call.has("unknown")
    empty = len(call.x) == 0 or call.has(r"\b0 \*")
    return (
        unknown_branch
        or (call.has("unknown") and call.calls("flatten|combinations"))
        or (call.calls("ravel|sort") and call.has(r"\?[({]|\{\}|\(\)"))
        or (call.calls("ravel|flatten") and call.has("union") and call.has("time"))
        or (empty and (call.calls(f"{REDUCERS}|concatenate|cartesian|argcartesian")))
    )


def a_size_of_zero_does_not_broadcast(call):
    return call.has(r"\b0 \*") and re.search(r"y\)|local_index\(x, axis=0\)", call.query)


def regular_dimensions_stay_regular(call):
    return call.has_regular() and call.calls("cartesian|argcartesian|concatenate|softmax")


def a_negative_axis_counts_in_the_input(call):
    return call.calls("argcombinations|argcartesian") and call.axis < -1


def sorts_are_stable(call):
    return call.calls("argsort") and call.has("string|bytes") and "ascending=False" in call.query


def positions_count_every_row(call):
    if call.calls("argsort") and call.has(r"\* .*\* option\[.*\* .*\* "):
        return True
    is_positional = call.calls("(nan)?(argmin|argmax)|argsort") and call.is_outer()
    return is_positional and (call.has(r"option|\?|string|bytes") or (call.has_regular() and call.has("var")))


def missing_values_form_runs(call):
    return call.calls("run_lengths") and call.has(r"option|\?")


def statistics_are_in_float64(call):
    narrow = (call.has("complex|float32|float16") and call.calls("covar|var|std|moment")) or "weight=" in call.query
    return (narrow and call.has("complex|float32|float16")) or (call.has("time") and call.calls("moment|mean|nanmean"))


def complex_infinities_are_not_special(call):
    is_arithmetic = re.match(r"\w+\((x|x, [yz\d].*|\d.*)\)", call.query) and hasattr(np, call.query.split("(")[0])
    extreme = [
        ~(np.abs(np.log10(np.abs(part) + (part == 0))) < 1) for z in call.values("c") for part in (z.real, z.imag)
    ]
    return is_arithmetic and (any(flags.any() for flags in extreme) or "1j" in call.query)


RULES = [
    strings_are_not_lists_of_numbers,
    an_axis_must_exist,
    types_do_not_depend_on_layout,
    regular_dimensions_stay_regular,
    a_negative_axis_counts_in_the_input,
    sorts_are_stable,
    positions_count_every_row,
    a_size_of_zero_does_not_broadcast,
    missing_values_form_runs,
    statistics_are_in_float64,
    complex_infinities_are_not_special,
]


def differs_on_purpose(query, inputs):
    call = Call(query, inputs)
    return any(rule(call) for rule in RULES)
