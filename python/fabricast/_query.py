"""Asks the library one question, and copies its answer out."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

from . import _workers
from ._errors import CheckFailed, Error, Message, Status
from ._library import ffi, lib, text_of, until_null
from ._result import Result

Progress: TypeAlias = Callable[[str], object] | bool | None

_POLL_S = 0.1
_PROGRESS_BYTES = 256


class _ProgressLine:
    """Keeps the progress on one line of standard error."""

    def __init__(self) -> None:
        self._width = 0

    def __call__(self, text: str) -> None:
        line = text.ljust(self._width)
        self._width = len(text)
        if line:
            print(f"\r{line}", end="" if text else "\r", file=sys.stderr, flush=True)


def _new_query(command: str, operands: Iterable[str], options: Iterable[tuple[str, str]]) -> Any:
    query = ffi.gc(lib.fabricast_query_new(command.encode()), lib.fabricast_query_free)
    for operand in operands:
        lib.fabricast_query_add_operand(query, os.fsencode(operand))
    for name, text in options:
        lib.fabricast_query_set(query, os.fsencode(name), os.fsencode(text))
    return query


def _watch(query: Any, is_done: threading.Event, show: Callable[[str], object] | None) -> None:
    shown = ""
    while not is_done.wait(_POLL_S):
        if not show:
            continue
        room = ffi.new("char[]", _PROGRESS_BYTES)
        lib.fabricast_query_progress(query, room, _PROGRESS_BYTES)
        text = text_of(room)
        if text and text != shown:
            shown = text
            show(text)


def _ask_on_thread(query: Any, show: Callable[[str], object] | None) -> Any:
    """Python handles signals only between bytecodes, so the caller waits while another thread is in the library.

    That thread holds the query, which therefore stays valid if a second Ctrl-C abandons it.
    """
    answers = []
    is_done = None
    try:
        is_done = _workers.start(lambda: answers.append(ffi.gc(lib.fabricast_ask(query), lib.fabricast_result_free)))
        _watch(query, is_done, show)
    except BaseException:
        lib.fabricast_query_cancel(query)
        if is_done:
            is_done.wait()
        raise
    return answers.pop()


def _message_of(source: Any) -> Message:
    message = Message(text_of(source.text))
    message.file = text_of(source.file) or None
    message.line = source.line or None
    return message


def _result_of(command: str, answer: Any) -> Result:
    status = Status(lib.fabricast_result_status(answer))
    failure = lib.fabricast_result_error(answer)
    result = Result(
        command,
        text=text_of(lib.fabricast_result_text(answer)),
        csv=text_of(lib.fabricast_result_csv(answer)),
        json_text=text_of(lib.fabricast_result_json(answer)),
        warnings=[_message_of(it) for it in until_null(partial(lib.fabricast_result_warning, answer))],
        failure=text_of(failure.text) if failure else None,
    )
    if failure:
        raise _error_of(status, failure, result)
    return result


def _error_of(status: Status, failure: Any, result: Result) -> Error:
    message = _message_of(failure)
    error = (CheckFailed if status == Status.CHECK_FAILED else Error)(
        str(message),
        status=status,
        file=message.file,
        line=message.line,
        option=text_of(failure.option) or None,
        warnings=result.warnings,
    )
    if isinstance(error, CheckFailed):
        error.result = result
    return error


def ask(command: str, operands: Iterable[str], options: Iterable[tuple[str, str]], progress: Progress) -> Result:
    """Returns the answer, or raises Error."""
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise Error(f"progress cannot take {progress!r:.80}; give True, or a function that takes a text")
    query = _new_query(command, operands, options)
    line = _ProgressLine()
    try:
        answer = _ask_on_thread(query, line if progress is True else progress or None)
    finally:
        line("")
    # A traceback that is kept would otherwise keep the library's memory too.
    with query, answer:
        return _result_of(command, answer)
