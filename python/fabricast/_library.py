"""Loads libfabricast, with the declarations of the header that is installed beside it."""

import re
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import cffi

_FOLDER = Path(__file__).parent / "lib"


def _declarations(header: str) -> str:
    """Drops what cffi cannot read, since it has no preprocessor."""
    return re.sub(r"^#ifdef __cplusplus$.*?^#endif$|^#[^\n]*", "", header, flags=re.MULTILINE | re.DOTALL)


if not _FOLDER.is_dir():
    raise ImportError(f"{_FOLDER.parent} is only the source; build it with `pip install .` in the project's root")

ffi = cffi.FFI()
ffi.cdef(_declarations((_FOLDER / "fabricast.h").read_text(encoding="utf-8")))
lib: Any = ffi.dlopen(str(_FOLDER / "libfabricast.so"))


def text_of(pointer: Any) -> str:
    """Copies a C string. NULL gives an empty one."""
    return bytes(ffi.string(pointer)).decode(errors="replace") if pointer else ""  # type: ignore[arg-type]


def until_null(item_at: Any) -> Iterator[Any]:
    """Yields `item_at(0)`, `item_at(1)` and so on, up to the first NULL."""
    return takewhile(bool, map(item_at, count()))


version = text_of(lib.fabricast_version())
