"""Stopping work from another thread."""

from collections.abc import Iterator
from contextlib import contextmanager

from serrate import _core


class CancellationToken:
    """A flag that any thread can set once, to stop the calls in a `cancellation_scope`.

    >>> token = sr.CancellationToken()
    >>> token.cancel()
    >>> token.is_cancelled()
    True
    """

    def __init__(self) -> None:
        self._is_cancelled = False

    def cancel(self) -> None:
        """Sets the flag, and returns without waiting for the calls to end."""
        self._is_cancelled = True
        _core.cancel_calls(self)

    def is_cancelled(self) -> bool:
        return self._is_cancelled


@contextmanager
def cancellation_scope(token: CancellationToken) -> Iterator[None]:
    """Within the block, calls raise `CancelledError` once the token is cancelled, also in the middle of a kernel.

    It applies to the current thread or asyncio task, in place of any outer scope. Arrays stay usable.

    >>> token = sr.CancellationToken()
    >>> with sr.cancellation_scope(token):
    ...     token.cancel()
    ...     sr.sum([1, 2, 3])
    Traceback (most recent call last):
    serrate.CancelledError: cancelled
    """
    if not isinstance(token, CancellationToken):
        raise TypeError(f"cancellation_scope takes a CancellationToken, not {type(token).__name__}")
    previous = _core.cancellation_token.set(token)
    try:
        yield
    finally:
        _core.cancellation_token.reset(previous)
