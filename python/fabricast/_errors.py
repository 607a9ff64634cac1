"""What a question raises, and the warnings that come with an answer."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._result import Result


class Status(IntEnum):
    """The command line's exit statuses."""

    OK = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2
    RUN_FAILED = 3


class Message(str):
    """A warning's text, with the `file` and `line` that it is about, or None."""

    file: str | None = None
    line: int | None = None


class ResultWarning(UserWarning):
    """The category under which Python shows a result's warnings."""


class Error(Exception):
    """A question could not be answered. `str(error)` is the command line's message.

    Attributes:
        status: The command line's exit status.
        file: The input that is at fault, or None.
        line: The line in that file, counted from 1, or None.
        option: The option or attribute whose value is refused, as the command line spells it, or None.
        warnings: Those that arose before the failure.
    """

    def __init__(
        self,
        message: str,
        *,
        status: Status = Status.BAD_INPUT,
        file: str | None = None,
        line: int | None = None,
        option: str | None = None,
        warnings: Sequence[Message] = (),
    ) -> None:
        super().__init__(message)
        self.status = status
        self.file = file
        self.line = line
        self.option = option
        self.warnings = list(warnings)


class CheckFailed(Error):
    """The answer is no: a plan is wrong, a cluster falls short, or no design meets the target.

    Attributes:
        result: The whole answer, which says why.
    """

    result: Result
