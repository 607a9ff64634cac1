"""Writes Python's values as the text that the library's options take.

The library judges names and ranges. Only a value that has no text, or whose text would mean something else, is
refused here.
"""

import math
import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NoReturn, SupportsFloat, TypeAlias

from ._errors import Error
from ._syntax import COMMANDS, OUTPUT_OPTIONS, Option, Syntax, keyword_of, name_of

Operand: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
Value: TypeAlias = str | SupportsFloat | os.PathLike[str] | Iterable[Any] | None

# What may stand in a design, a job, a mix or an axis. `compare` takes every group of options.
_NESTED = COMMANDS["compare"].options


def _refuse(name: str, problem: str) -> NoReturn:
    raise Error(f"{keyword_of(name)} {problem}", option=name)


def _native(value: Any) -> Any:
    """Turns the scalars and arrays of NumPy and pandas into Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray | Mapping | os.PathLike)


def _items(name: str, value: Any) -> list[Any]:
    """The items of a list, or the one value."""
    if isinstance(value, set | frozenset):
        _refuse(name, "is a set, which has no order; give a list")
    if hasattr(value, "columns"):
        _refuse(name, "is a table, whose items would be its column labels; give one column or a list")
    return [_native(item) for item in value] if _is_list(value) else [value]


def _scalar(name: str, value: Any) -> str:
    value = _native(value)
    if isinstance(value, str | os.PathLike):
        text = os.fsdecode(value)
        if "\0" in text:
            _refuse(name, "holds a zero byte; remove it")
        return text
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        _refuse(name, f"cannot take {value!r:.80}; give text, a number or a path")
    if isinstance(value, Integral):
        return str(int(value))
    number = float(value)
    if not math.isfinite(number):
        _refuse(name, f"cannot take {number}; give a finite number, or None to leave it out")
    # A count that has been through a DataFrame or a division is a float.
    return str(int(number)) if number.is_integer() else repr(number)


def _field(name: str, value: Any, separators: str) -> str:
    """One part of a longer text."""
    text = _scalar(name, value)
    for separator in separators:
        if separator in text:
            _refuse(name, f'cannot hold "{text}", since "{separator}" would split it')
    return text


def _pairs(name: str, values: Mapping[Any, Any], separators: str = "") -> list[str]:
    return [
        f"{_field(name, key, separators + '=')}={_field(name, value, separators)}"
        for key, value in values.items()
        if value is not None
    ]


def _by_name(keywords: Mapping[Any, Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for keyword, value in keywords.items():
        name = name_of(_field("an option's name", keyword, "="))
        if name in named:
            _refuse(name, "is given twice, in two spellings; keep one")
        named[name] = _native(value)
    return named


def _fault(keys: Mapping[Any, Any]) -> list[str]:
    if keys.get("kind") is None:
        _refuse("fault", 'lacks its kind; write it like {"kind": "nic-slow", "node": 3}')
    kind = _field("fault", keys["kind"], ":,")
    place = ",".join(_pairs("fault", {**keys, "kind": None}, ":,"))
    return [f"{kind}:{place}" if place else kind]


def _axis_value(name: str, value: Any) -> str:
    if name == "fault" and value is None:
        return "none"
    if value is None:
        _refuse("vary", f"cannot leave {keyword_of(name)} out of one design; give its default, or use design=")
    texts = _texts(name, _NESTED.get(name), value)
    if len(texts) != 1:
        _refuse("vary", f"takes one {keyword_of(name)} for each design, and got {value!r:.80}")
    return _field("vary", texts[0], ";")


def _axis(name: str, values: Any) -> str:
    if not _is_list(values):
        _refuse("vary", f'takes a list for each option, such as {{"taper": [1, 2]}}, and got {values!r:.80}')
    if name in ("env", "set") or name.upper().startswith("NCCL-"):
        _refuse(
            "vary", 'cannot vary variables or parameters; give each as a design, such as design=[{"env": {...}}, ...]'
        )
    texts = [_axis_value(name, value) for value in _items("vary", values)]
    has_commas = any("," in text for text in texts)
    if has_commas and len(texts) == 1:
        _refuse("vary", f'has only the value "{texts[0]}"; add another, or give it as {keyword_of(name)}=')
    return f"{name}={(';' if has_commas else ',').join(texts)}"


def _words(name: str, keywords: Mapping[Any, Any], operand_key: str | None = None) -> str:
    """The options of a design, a job or a mix, quoted as the library splits them."""
    named = _by_name(keywords)
    operand = named.pop(operand_key, None) if operand_key else None
    words = []
    for inner, value in named.items():
        option = _NESTED.get(inner)
        for text in _texts(inner, option, value):
            if option and not option.value_name:
                words.append(f"--{inner}" if text == "true" else f"--{inner}={text}")
            else:
                words += [f"--{inner}", text]
    if operand is None:
        return shlex.join(words)
    text = _scalar(name, operand)
    if name == "against" and not words:
        return text  # without options it is not split
    return shlex.join([*words, "--", text] if text.startswith("-") else [text, *words])


def _mix(keywords: Mapping[Any, Any]) -> list[str]:
    if keywords.get("weight") is None:
        _refuse("mix", 'lacks a weight; write it like {"weight": 3, "collective": "alltoall", "sizes": "1G"}')
    return [_words("mix", keywords, "weight")]


_DICT_WRITERS: dict[str, Callable[[Mapping[Any, Any]], list[str]]] = {
    "set": lambda values: _pairs("set", values),
    "env": lambda values: _pairs("env", values),
    "levels": lambda values: [",".join(_pairs("levels", values, ","))],
    "fault": _fault,
    "vary": lambda axes: [_axis(name, values) for name, values in _by_name(axes).items()],
    "design": lambda keywords: [_words("design", keywords, "cluster")],
    "against": lambda keywords: [_words("against", keywords, "cluster")],
    "job": lambda keywords: [_words("job", keywords)],
    "mix": _mix,
}


def _one_use(option: Option, value: Any) -> list[str]:
    name = option.name
    if isinstance(value, Mapping) and name in _DICT_WRITERS:
        return _DICT_WRITERS[name](value)
    if name == "design" and isinstance(value, os.PathLike):
        return [_words(name, {"cluster": value}, "cluster")]
    if option.value_name == "VERSION" and not isinstance(value, str):
        _refuse(name, 'takes text such as "2.30", which as a number would be 2.3')
    return [_scalar(name, value)]


def _texts(name: str, option: Option | None, value: Any) -> list[str]:
    """One text for each time that the option would stand on the command line."""
    if option is None:
        return ["?"]  # the library refuses the name, and suggests the nearest
    if value is None:
        return []
    if not option.value_name:
        if not isinstance(value, bool):
            _refuse(name, f"is a flag, and cannot take {value!r:.80}; give True or False")
        return ["true" if value else "false"]
    if not _is_list(value):
        return _one_use(option, value)
    items = _items(name, value)
    if not items and name in ("design", "job", "mix"):
        _refuse(name, "is an empty list; give it an item, or None to leave it out")
    if option.is_repeatable:
        return [text for item in items for text in _one_use(option, item)]
    if not option.takes_list:
        _refuse(name, "takes one value; to try several, call once for each, or give them to compare as vary=")
    return [",".join(_field(name, item, "" if option.value_name == "HOSTLIST" else ",") for item in items)]


def option_texts(syntax: Syntax, keywords: Mapping[str, Value]) -> Iterator[tuple[str, str]]:
    """Yields the name and the text of each option."""
    for name, value in _by_name(keywords).items():
        if name in OUTPUT_OPTIONS:
            _refuse(name, f"is not an option in Python; use {OUTPUT_OPTIONS[name]}")
        for text in _texts(name, syntax.options.get(name), value):
            yield name, text


def operand_texts(operands: Iterable[Operand]) -> Iterator[str]:
    """Yields each cluster or file."""
    for operand in operands:
        if operand is None:
            continue
        if hasattr(operand, "columns"):
            raise Error("a table is no list of clusters or files; give one column or a list")
        items = list(operand) if _is_list(operand) and isinstance(operand, Iterable) else [operand]
        if not items:
            raise Error("a list of files is empty; check the pattern that made it")
        for item in items:
            if hasattr(item, "json_text"):
                raise Error("a result is no file; save it first, as with output= of plan, and give that path")
            if not isinstance(item, str | os.PathLike) or "\0" in os.fsdecode(item):
                raise Error(f"{item!r:.80} is no cluster or file; give a name or a path, and options as keywords")
            yield os.fsdecode(item)
