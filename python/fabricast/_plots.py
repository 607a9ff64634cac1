"""Draws a result's table with matplotlib. The kind of plot follows from the columns."""

import io
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from pandas import DataFrame

from ._errors import Error
from ._result import Result

_FIGURE: dict[str, Any] = {"figsize": (8, 4), "layout": "constrained"}
_MAX_NAMED = 10  # matplotlib's colours
_STEP_PARTS = {"compute_s": "compute", "exposed_comm_s": "exposed traffic", "bubble_s": "bubble", "idle_s": "idle"}
_NO_FIT = " (does not fit in memory)"


def _plain(name: str) -> str:
    """matplotlib takes text between dollar signs for a formula."""
    return name.replace("$", r"\$")


def _size_label(size_bytes: float, _position: int) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size_bytes < 1024:
            return f"{size_bytes:g} {unit}"
        size_bytes /= 1024
    return f"{size_bytes:g} TiB"


def _by_size(ax: Axes, table: DataFrame) -> DataFrame:
    """Sets up the axis of sizes, and returns the rows that have a place on it."""
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter(FuncFormatter(_size_label))
    ax.set_xlabel("size")
    return table[table["bytes"] > 0].sort_values("bytes")


def _lacks_memory(table: DataFrame) -> list[bool]:
    return (~table["fits"].fillna(True)).tolist() if "fits" in table else [False] * len(table)


def _bandwidth(ax: Axes, table: DataFrame) -> None:
    rows = _by_size(ax, table)
    sizes, busbw_gbs = rows["bytes"], rows["busbw_gbs"]

    def at_time(column: str) -> Any:
        return busbw_gbs * rows["time_us"] / rows[column]

    is_plan = "nccl_time_us" in rows
    (line,) = ax.plot(sizes, busbw_gbs, marker=".", label="cheapest schedule" if is_plan else "predicted")
    if is_plan:
        ax.plot(sizes, at_time("nccl_time_us"), marker=".", linestyle="--", label="NCCL's choice")
    else:
        low, high = at_time("high_us"), at_time("low_us")
        ax.fill_between(sizes, low, high, color=line.get_color(), alpha=0.15, label="8 in 10 healthy clusters")
    ax.set_ylabel("bus bandwidth (GB/s)")
    ax.update_datalim([(1, 0)], updatex=False)
    ax.legend()


def _validation(ax: Axes, table: DataFrame) -> None:
    rows = _by_size(ax, table)
    ax.vlines(rows["bytes"], rows["low_us"], rows["high_us"], linewidth=5, alpha=0.25, label="8 in 10 healthy clusters")
    ax.plot(rows["bytes"], rows["predicted_us"], "_", label="predicted")
    ax.plot(rows["bytes"], rows["measured_us"], ".", label="measured")
    ax.set_yscale("log")
    ax.set_ylabel("time (µs)")
    ax.legend()


def _steps(ax: Axes, table: DataFrame) -> None:
    rows = table.head(_MAX_NAMED)
    names = rows["name"] if "name" in rows else [f"tp={it.tp} pp={it.pp} dp={it.dp}" for it in rows.itertuples()]
    parts = rows[[column for column in _STEP_PARTS if column in rows]]
    starts = parts.cumsum(axis="columns") - parts
    places = range(len(rows))
    for column in parts.columns:
        ax.barh(places, parts[column], left=starts[column], height=0.6, label=_STEP_PARTS[column])
    labels = [_plain(name) + _NO_FIT * lacks for name, lacks in zip(names, _lacks_memory(rows), strict=True)]
    ax.set_yticks(places, labels)
    ax.set_ylim(len(rows), -1)
    ax.set_xlim(0, 1.05 * rows["step_s"].max() or None)
    ax.set_xlabel("step (s)" if len(rows) == len(table) else f"step (s); the first {len(rows)} of {len(table)}")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _designs(ax: Axes, table: DataFrame) -> None:
    prices = table[["cost_low_musd", "cost_high_musd"]].fillna(0)
    middles, spreads = prices.mean(axis="columns"), (prices["cost_high_musd"] - prices["cost_low_musd"]) / 2
    rows = table.head(_MAX_NAMED)
    for index, lacks_memory in enumerate(_lacks_memory(rows)):
        row = rows.iloc[index]
        remarks = _NO_FIT * lacks_memory + " (partly unpriced)" * bool(row["unpriced"])
        ax.errorbar(
            middles[index],
            row["time_ms"],
            xerr=spreads[index],
            marker="x" if lacks_memory else "o",
            label=f"{row['number']}. {_plain(row['name'])}{remarks}",
        )
    is_sound = table["fits"].fillna(True) & (table["unpriced"] == "")
    for chosen, marker, label in [(is_sound, ".", "others"), (~is_sound, "x", "others, out of memory or unpriced")]:
        others = chosen & (table.index >= len(rows))
        if others.any():
            ax.plot(middles[others], table["time_ms"][others], marker, color="0.7", zorder=1, label=label)
    ax.set_xlabel("fabric price (million USD)")
    ax.set_ylabel("time (ms)")
    ax.set_xlim(left=0)
    ax.set_ylim(0, 1.1 * table["time_ms"].max())
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")


_PAINTERS = {"cost_low_musd": _designs, "measured_us": _validation, "step_s": _steps, "time_us": _bandwidth}


def _painter_of(table: DataFrame) -> Callable[[Axes, DataFrame], None] | None:
    return next((paint for column, paint in _PAINTERS.items() if column in table and len(table) > 0), None)


def draw(result: Result, ax: Axes | None) -> Axes:
    table = result.table()
    paint = _painter_of(table)
    if paint is None:
        raise Error(f"this result of {result.command} has no plot; use its table() or text")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(**_FIGURE).add_subplot()
    paint(ax, table)
    return ax


def png_of(table: DataFrame) -> bytes | None:
    """Draws without pyplot, so that no window or second copy appears. None where a plot would add nothing."""
    paint = _painter_of(table)
    if paint is None or (len(table) == 1 and paint is not _steps):
        return None
    figure = Figure(**_FIGURE)
    paint(figure.add_subplot(), table)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
