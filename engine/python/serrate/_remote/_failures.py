"""Names and errors that hold no credentials."""

import errno
import linecache
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

from serrate._core import CancelledError

# A password may hold a slash, which a port cannot.
_LOGIN = re.compile(r"(?<=://)(?:[^/@:?#[\s]*:(?!\d+[/?#])[^@\s]*@)?(?:[^/?\s]*@)?")
# Within other text a URL ends at a space or a closing quote, but not at those of "filename*=UTF-8''x".
_REST = r"(?:[^\s'\"]|'(?=[\w'&%]))*"
# Outside HTTP, a question mark with no setting after it is a wildcard.
_QUERY = re.compile(rf"(https?://[^?#\s]*)([?#]{_REST})|\?([^\s'\"/]*={_REST})", re.IGNORECASE)
# Of a URL that stands alone, and so may have spaces and quotes.
_WHOLE_QUERY = re.compile(r"(https?://[^?#]*)([?#].*)", re.IGNORECASE | re.DOTALL)
# A shorter value would be found in ordinary words.
SHORTEST_SECRET = 4


class Lasting(OSError):
    """A failure that another attempt would meet too."""


def _public_text(text: str) -> str:
    return _QUERY.sub(r"\1", _LOGIN.sub("", text))


def public_name(url: str) -> str:
    return _public_text(_WHOLE_QUERY.sub(r"\1", _LOGIN.sub("", url)))


def public_line(file: str, number: int) -> str:
    """A line of the user's script, for explain, without any credentials that are written out in it."""
    line = re.sub(r"(storage_options\s*=).*", r"\1...", linecache.getline(file, number).strip())
    return _public_text(line) if "://" in line else line


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        # The second word of "Bearer token" is secret alone.
        yield from (value, *value.split()[1:])
    elif isinstance(value, bytes):
        yield from _texts_in(value.decode(errors="replace"))
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(item)


def secrets_of(url: str, options: Mapping[str, Any]) -> list[str]:
    """Longest first."""
    found = list(_texts_in(options))
    for login in _LOGIN.findall(url):
        found += login.removesuffix("@").split(":", 1)
    for _, *queries in _QUERY.findall(url) + _WHOLE_QUERY.findall(url):
        found += [setting.split("=", 1)[-1] for query in queries for setting in query.lstrip("?#").split("&")]
    spellings = {form for text in found for form in (text, unquote(text), quote(text, safe="", errors="replace"))}
    return sorted((text for text in spellings if len(text) >= SHORTEST_SECRET), key=len, reverse=True)


def public_error(error: Exception, verb: str, name: str, secrets: list[str]) -> Exception:
    """A new error, which refers to no other."""
    for kind, number in (FileNotFoundError, errno.ENOENT), (PermissionError, errno.EACCES):
        if isinstance(error, kind):
            return kind(f'cannot {verb} "{name}": {os.strerror(number)}')
    reason = _public_text(str(error))
    if not isinstance(error, Lasting):
        for secret in secrets:
            reason = reason.replace(secret, "***")
        if type(error) is not OSError and not isinstance(error, ImportError):
            reason = f"{type(error).__name__}: {reason}".removesuffix(": ")
    kept = next((kind for kind in (ImportError, MemoryError) if isinstance(error, kind)), OSError)
    return kept(f'cannot {verb} "{name}": {reason}')


@contextmanager
def hiding_credentials(verb: str, url: str, options: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except CancelledError:
        raise
    except Exception as error:
        public = public_error(error, verb, public_name(url), secrets_of(url, options))
        try:
            raise public from None
        finally:
            # Raising set it, and "from None" only keeps it from being printed.
            public.__context__ = None
