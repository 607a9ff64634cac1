"""The commands and their options, as the library describes them."""

from dataclasses import dataclass
from keyword import iskeyword
from typing import Any

from ._library import lib, text_of, until_null

# A result has every format, and help() takes the place of --help.
OUTPUT_OPTIONS = {"json": "the result's .json", "csv": "the result's .table() or .csv", "help": "help()"}


@dataclass(frozen=True)
class Option:
    name: str
    value_name: str  # empty for a flag
    help: str
    is_repeatable: bool

    @property
    def keyword(self) -> str:
        return keyword_of(self.name)

    @property
    def takes_list(self) -> bool:
        return "," in self.value_name or self.value_name == "HOSTLIST"


@dataclass(frozen=True)
class Group:
    title: str
    remark: str
    options: tuple[Option, ...]


@dataclass(frozen=True)
class Syntax:
    name: str
    operand_name: str
    summary: str
    groups: tuple[Group, ...]
    options: dict[str, Option]


def keyword_of(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name.replace("-", "_")


def name_of(keyword: str) -> str:
    return keyword[:-1] if keyword.endswith("_") and iskeyword(keyword[:-1]) else keyword.replace("_", "-")


def _read_group(group: Any) -> Group:
    options = (
        Option(text_of(it.name), text_of(it.value_name), text_of(it.help), it.is_repeatable)
        for it in until_null(group.options.__getitem__)
    )
    return Group(
        text_of(group.title), text_of(group.remark), tuple(it for it in options if it.name not in OUTPUT_OPTIONS)
    )


def _read_syntax(command: Any) -> Syntax:
    groups = tuple(group for group in map(_read_group, until_null(command.groups.__getitem__)) if group.options)
    options = {option.name: option for group in groups for option in group.options}
    return Syntax(text_of(command.name), text_of(command.operand_name), text_of(command.summary), groups, options)


COMMANDS = {syntax.name: syntax for syntax in map(_read_syntax, until_null(lib.fabricast_command_at))}
