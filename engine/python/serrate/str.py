"""Awkward's string functions, which Arrow computes on the host. Each keeps the lists and missing values around the
strings. Bytes are treated as ASCII, and patterns are RE2's."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np

from serrate._aliases import ArrayLike
from serrate._behaviors._context import inherit
from serrate._core import Array, operations
from serrate._interchange._strings import compute, on_strings
from serrate._keywords import HIGH_LEVEL, awkward_keywords
from serrate._outline import outline_of

Text = str | bytes
Function = TypeVar("Function", bound=Callable[..., Array])


class _Padding(Protocol):
    def __call__(self, array: ArrayLike, width: int, padding: Text = " ") -> Array: ...


class _Matching(Protocol):
    def __call__(self, array: ArrayLike, pattern: Text, *, ignore_case: bool = False) -> Array: ...


class _Splitting(Protocol):
    def __call__(
        self, array: ArrayLike, pattern: Text, *, max_splits: int | None = None, reverse: bool = False
    ) -> Array: ...


class _Replacing(Protocol):
    def __call__(
        self, array: ArrayLike, pattern: Text, replacement: Text, *, max_replacements: int | None = None
    ) -> Array: ...


def _each(array: ArrayLike, function: str, *arguments: Any, **options: Any) -> Array:
    return on_strings(lambda strings: compute(function, strings, *arguments, **options), array)


def _named(function: Function, name: str, summary: str, arguments: str, result: object) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{summary}.\n\n>>> sr.str.{name}({arguments}).to_list()\n{result!r}"
    return awkward_keywords(**HIGH_LEVEL)(function)  # type: ignore[return-value]


def _unary(name: str, summary: str, given: list[str], result: object) -> Callable[[ArrayLike], Array]:
    def call(array: ArrayLike) -> Array:
        return _each(array, "string_is_ascii" if name == "is_ascii" else f"utf8_{name}")

    return _named(call, name, summary, repr(given), result)


def _test(name: str, what: str, passes: str, fails: str) -> Callable[[ArrayLike], Array]:
    return _unary(name, f"Whether each string {what}", [passes, fails], [True, False])


def _padding(name: str, where: str, result: str) -> _Padding:
    def call(array: ArrayLike, width: int, padding: Text = " ") -> Array:
        return _each(array, f"utf8_{name}", width, padding)

    return _named(call, name, f"Each string, padded {where} to a width", "['ab'], 4, '.'", [result])


def _trimming(name: str, where: str, result: str) -> Callable[[ArrayLike, Text], Array]:
    def call(array: ArrayLike, characters: Text) -> Array:
        return _each(array, f"utf8_{name}", characters)

    return _named(call, name, f"Each string without any of the characters {where}", "['-+a-'], '+-'", [result])


def _matching(name: str, summary: str, pattern: str, result: object) -> _Matching:
    def call(array: ArrayLike, pattern: Text, *, ignore_case: bool = False) -> Array:
        return _each(array, name, pattern, ignore_case=ignore_case)

    return _named(call, name, summary, f"['mumu', 'e'], {pattern!r}", result)


def _splitting(name: str, at: str, pattern: str) -> _Splitting:
    def call(array: ArrayLike, pattern: Text, *, max_splits: int | None = None, reverse: bool = False) -> Array:
        return _each(array, name, pattern, max_splits=max_splits, reverse=reverse)

    return _named(call, name, f"The parts of each string between {at}", f"['a, b'], {pattern!r}", [["a", "b"]])


def _replacing(name: str, what: str, pattern: str) -> _Replacing:
    def call(array: ArrayLike, pattern: Text, replacement: Text, *, max_replacements: int | None = None) -> Array:
        return _each(array, name, pattern, replacement, max_replacements=max_replacements)

    return _named(call, name, f"Each string with {what} replaced", f"['mumu'], {pattern!r}, 'e'", ["ee"])


is_alnum = _test("is_alnum", "has only letters and digits, and some", "a1", "a-")
is_alpha = _test("is_alpha", "has only letters, and some", "é", "a1")
is_ascii = _test("is_ascii", "is ASCII", "e", "é")
is_decimal = _test("is_decimal", "has only decimal digits, and some", "12", "²")
is_digit = _test("is_digit", "has only digits, and some", "²", "1.5")
is_lower = _test("is_lower", "has letters, all in lower case", "a1", "aB")
is_numeric = _test("is_numeric", "has only numerals, and some", "½", "1.5")
is_printable = _test("is_printable", "has only printable characters", "a b", "\0")
is_space = _test("is_space", "has only white space, and some", " ", "")
is_title = _test("is_title", "has words that each begin with their only capital", "Top Quark", "Top quark")
is_upper = _test("is_upper", "has letters, all in upper case", "A1", "Ab")

capitalize = _unary("capitalize", "Each string with a capital first, and lower case after", ["aB c"], ["Ab c"])
length = _unary("length", "The number of characters in each string", ["é", ""], [1, 0])
lower = _unary("lower", "Each string in lower case", ["aB"], ["ab"])
reverse = _unary("reverse", "Each string backwards", ["aé"], ["éa"])
swapcase = _unary("swapcase", "Each string with its cases exchanged", ["aB"], ["Ab"])
title = _unary("title", "Each string with a capital at the start of each word", ["aB c"], ["Ab C"])
upper = _unary("upper", "Each string in upper case", ["aB"], ["AB"])
ltrim_whitespace = _unary("ltrim_whitespace", "Each string without white space at its start", [" a "], ["a "])
rtrim_whitespace = _unary("rtrim_whitespace", "Each string without white space at its end", [" a "], [" a"])
trim_whitespace = _unary("trim_whitespace", "Each string without white space at either end", [" a "], ["a"])

center = _padding("center", "on both sides", ".ab.")
lpad = _padding("lpad", "on the left", "..ab")
rpad = _padding("rpad", "on the right", "ab..")
ltrim = _trimming("ltrim", "at its start", "a-")
rtrim = _trimming("rtrim", "at its end", "-+a")
trim = _trimming("trim", "at either end", "a")

count_substring = _matching("count_substring", "How often a text occurs in each string", "mu", [2, 0])
count_substring_regex = _matching("count_substring_regex", "How often a pattern matches in each", "[ue]", [2, 1])
ends_with = _matching("ends_with", "Whether each string ends with a text", "u", [True, False])
find_substring = _matching("find_substring", "The byte at which a text first occurs, or -1", "u", [1, -1])
find_substring_regex = _matching("find_substring_regex", "The byte of a pattern's first match, or -1", "u.", [1, -1])
match_like = _matching("match_like", "Whether each string matches a pattern of SQL's LIKE", "m_m%", [True, False])
match_substring = _matching("match_substring", "Whether a text occurs in each string", "um", [True, False])
match_substring_regex = _matching("match_substring_regex", "Whether a pattern matches in each", "^e$", [False, True])
starts_with = _matching("starts_with", "Whether each string starts with a text", "m", [True, False])

split_pattern = _splitting("split_pattern", "the occurrences of a text", ", ")
split_pattern_regex = _splitting("split_pattern_regex", "the matches of a pattern", ", *")
replace_substring = _replacing("replace_substring", "a text", "mu")
replace_substring_regex = _replacing("replace_substring_regex", "the matches of a pattern", "m.")


@awkward_keywords(**HIGH_LEVEL)
def split_whitespace(array: ArrayLike, *, max_splits: int | None = None, reverse: bool = False) -> Array:
    """The words of each string.

    >>> sr.str.split_whitespace(["top  quark"]).to_list()
    [['top', 'quark']]
    """
    return _each(array, "utf8_split_whitespace", max_splits=max_splits, reverse=reverse)


@awkward_keywords(**HIGH_LEVEL)
def slice(array: ArrayLike, start: int, stop: int | None = None, step: int = 1) -> Array:
    """A range of the characters of each string.

    >>> sr.str.slice(["éclair"], 1, 4).to_list()
    ['cla']
    """
    return _each(array, "utf8_slice_codeunits", start, stop, step)


@awkward_keywords(**HIGH_LEVEL)
def replace_slice(array: ArrayLike, start: int, stop: int, replacement: Text) -> Array:
    """Each string with a text in the place of a range of its characters.

    >>> sr.str.replace_slice(["muon"], 0, 2, "pi").to_list()
    ['pion']
    """
    return _each(array, "utf8_replace_slice", start, stop, replacement)


@awkward_keywords(**HIGH_LEVEL)
def extract_regex(array: ArrayLike, pattern: Text) -> Array:
    """A record of the pattern's named groups for each string, or None where it does not match.

    >>> sr.str.extract_regex(["run12", "x"], "run(?P<number>[0-9]+)").to_list()
    [{'number': '12'}, None]
    """
    return _each(array, "extract_regex", pattern, missing=True)


@awkward_keywords(**HIGH_LEVEL)
def repeat(array: ArrayLike, num_repeats: ArrayLike) -> Array:
    """Each string a number of times over. The numbers broadcast.

    >>> sr.str.repeat(["mu", "e"], [2, 3]).to_list()
    ['mumu', 'eee']
    """
    return on_strings(lambda strings, counts: compute("binary_repeat", strings, counts), array, num_repeats)


@awkward_keywords(**HIGH_LEVEL)
def join(array: ArrayLike, separator: ArrayLike) -> Array:
    """The strings of each innermost list as one, or None if one of them is missing. The separators broadcast.

    >>> sr.str.join([["a", "b"], []], "-").to_list()
    ['a-b', '']
    """

    def on_lists(lists: Array, separators: Array) -> Array:
        has_option = outline_of(lists).has_option or outline_of(separators).has_option
        return compute("binary_join", lists, separators, missing=has_option)

    if (array := array if isinstance(array, Array) else Array(array)).ndim == 1 and not array.fields:
        return on_strings(on_lists, array[None], separator, depth=1)[0]  # type: ignore[no-any-return]
    return on_strings(on_lists, array, separator, depth=1)


@awkward_keywords(**HIGH_LEVEL)
def join_element_wise(*arrays: ArrayLike) -> Array:
    """The strings of several arrays joined item by item. The last argument is the separator.

    >>> sr.str.join_element_wise(["a", "b"], ["x", "y"], "-").to_list()
    ['a-x', 'b-y']
    """
    if not arrays:
        raise TypeError("join_element_wise needs at least one array")
    return on_strings(lambda *parts: compute("binary_join_element_wise", *parts), *arrays)


@awkward_keywords(**HIGH_LEVEL)
def to_categorical(array: ArrayLike) -> Array:
    """Marks every string as categorical. This one runs on any backend.

    >>> sr.categories(sr.str.to_categorical(["mu", "e", "mu"])).to_list()
    ['mu', 'e']
    """
    return operations["to_categorical"](array)  # type: ignore[no-any-return]


def _look_up(function: str, array: ArrayLike, value_set: ArrayLike, skip_nones: bool) -> Array:
    strings, values = (x if isinstance(x, Array) else Array(x) for x in (array, value_set))
    found = on_strings(lambda items: compute(function, items, values, missing=function == "index_in"), strings)
    # A missing string is found at the first missing value.
    nones = [] if skip_nones else operations["where"](operations["is_none"](values))[0].to_list()
    if function == "is_in":
        found = operations["fill_none"](found, bool(nones), -1)
    elif nones:
        found = operations["where"](operations["is_none"](strings, -1), np.int32(nones[0]), found)
    return inherit(found, [strings, values])


@awkward_keywords(**HIGH_LEVEL)
def is_in(array: ArrayLike, value_set: ArrayLike, *, skip_nones: bool = False) -> Array:
    """Whether each string is among the values. None matches None, unless `skip_nones`.

    >>> sr.str.is_in([["e", "tau"], []], ["e", "mu"]).to_list()
    [[True, False], []]
    """
    return _look_up("is_in", array, value_set, skip_nones)


@awkward_keywords(**HIGH_LEVEL)
def index_in(array: ArrayLike, value_set: ArrayLike, *, skip_nones: bool = False) -> Array:
    """The position of each string among the values, or None.

    >>> sr.str.index_in([["mu", "tau"], []], ["e", "mu"]).to_list()
    [[1, None], []]
    """
    return _look_up("index_in", array, value_set, skip_nones)
