"""Makes a function of each command, whose signature and docstring are the library's own description."""

import textwrap
import warnings
from inspect import Parameter, Signature
from typing import Protocol

from ._errors import ResultWarning
from ._options import Operand, Value, operand_texts, option_texts
from ._query import Progress, ask
from ._result import Result
from ._syntax import COMMANDS, Option, Syntax

_CLOSING = """\
An option takes text, a number or a path, and None leaves it out; its default is in brackets. One with commas or
that is repeatable also takes a list. help(fabricast) shows those that take dicts.

progress=True shows the progress on standard error, and a function gets each new text of it.

Returns a Result. Raises Error on bad input, and CheckFailed, which holds the result, if a check fails."""


class Command(Protocol):
    """A command of the fabricast program, as a function."""

    def __call__(self, *operands: Operand, progress: Progress = None, **options: Value) -> Result: ...


def _option_help(option: Option) -> str:
    head = f"    {option.keyword}={option.value_name or 'True'}"
    return textwrap.fill(option.help, 112, initial_indent=f"{head:30} ", subsequent_indent=" " * 31)


def _docstring(syntax: Syntax) -> str:
    groups = [
        f"{group.title}:\n{textwrap.indent(group.remark, '    ')}" + "\n".join(map(_option_help, group.options))
        for group in syntax.groups
    ]
    return "\n\n".join([syntax.summary, f"Operands: {syntax.operand_name}", *groups, _CLOSING])


def _signature(syntax: Syntax) -> Signature:
    """Lets a notebook complete the keywords."""
    keywords = ["progress", *(option.keyword for option in syntax.options.values())]
    return Signature(
        [
            Parameter("operands", Parameter.VAR_POSITIONAL),
            *(Parameter(keyword, Parameter.KEYWORD_ONLY, default=None) for keyword in keywords),
        ],
        return_annotation=Result,
    )


def command(name: str) -> Command:
    syntax = COMMANDS[name]

    def call(*operands: Operand, progress: Progress = None, **options: Value) -> Result:
        result = ask(name, operand_texts(operands), option_texts(syntax, options), progress)
        # The command line always shows them, and a figure must not pass without the doubt that goes with it.
        for warning in result.warnings:
            warnings.warn(str(warning), ResultWarning, stacklevel=2)
        return result

    # pickle finds a function by these names.
    call.__module__ = "fabricast"
    call.__name__ = call.__qualname__ = name
    call.__doc__ = _docstring(syntax)
    call.__dict__["__signature__"] = _signature(syntax)
    return call
