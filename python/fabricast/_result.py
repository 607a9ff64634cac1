"""An answer, in each form that Python may want. pandas and matplotlib are imported only when they are used."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ._errors import Message

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Result:
    """The answer to one question. It holds nothing of the library's, so it can be pickled.

    Attributes:
        command: The command that was asked, such as "sim".
        text: What the command line prints; with `emit` and no `output`, the export.
        csv: What it prints with --csv.
        json_text: What it prints with --json.
        warnings: What it prints on standard error, as texts that also have a `file` and a `line`.
        failure: The message of the CheckFailed that carries this result, or None.
    """

    command: str
    text: str
    csv: str
    json_text: str
    warnings: list[Message]
    failure: str | None

    @cached_property
    def json(self) -> dict[str, Any]:
        """The dict that --json prints. Its figures have 12 digits."""
        fields: dict[str, Any] = json.loads(self.json_text)
        return fields

    def table(self) -> DataFrame:
        """Returns a new DataFrame of the rows that --csv prints, rounded as they are there.

        Names stay text even if they look like numbers. An empty figure or flag is a missing value.
        """
        from ._table import read_table

        return read_table(self.csv)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws the table with matplotlib, on `ax` or in a new figure, and returns the axes.

        `sim` and `plan` give bus bandwidth by size, `validate` measured and predicted times, `replay` the parts
        of the step, and `compare` and `size` time against the fabric's price. Other results raise Error.
        """
        try:
            from ._plots import draw
        except ModuleNotFoundError as missing:
            raise ImportError("plots need matplotlib; `pip install matplotlib` adds it") from missing
        return draw(self, ax)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        notes = [f"warning: {warning}" for warning in self.warnings]
        if self.failure:
            notes.append(f"failed: {self.failure}")
        return "\n".join([self.text.rstrip("\n"), *notes])

    def _repr_html_(self) -> str:
        from ._notebook import html_of

        return html_of(self)
