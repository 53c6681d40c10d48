"""The type of an array: Awkward's type string, which can also be taken apart."""

import re

# What stands before and after the content of a list or an option.
_WRAPPERS = re.compile(r"(?:var|\d+) \* (.*)|\?(.*)|option\[(.*)\]", re.DOTALL)


class Type(str):
    """A type string such as '3 * var * ?float32'. It equals the plain string."""

    __slots__ = ()

    @property
    def length(self) -> int:
        """The size of the outermost dimension, if that is regular."""
        size, star, _ = self.partition(" * ")
        if not star or not size.isdigit():
            raise AttributeError(f"the type {self} has no fixed length")
        return int(size)

    size = length

    @property
    def content(self) -> "Type":
        """The type within the outermost list or option."""
        parts = _WRAPPERS.fullmatch(self)
        if parts is None or (parts[3] is not None and _has_own_parameters(parts[3])):
            raise AttributeError(f"the type {self} is not a list or an option without parameters")
        return Type(parts[1] or parts[2] or parts[3])

    def show(self) -> None:
        """Prints the type."""
        print(self)


def _has_own_parameters(inside: str) -> bool:
    """Whether a comma follows the content within an option's brackets."""
    depth = 0
    for character in re.sub(r'"(?:[^"\\]|\\.)*"', "", inside):
        depth += (character in "[({") - (character in "])}")
        if character == "," and depth == 0:
            return True
    return False
