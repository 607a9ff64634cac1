"""Tables, plots and HTML."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import fabricast as fc
from fabricast._table import FLAG_COLUMNS, TEXT_COLUMNS
from support import LOG, PAIR, ROOT, STEP, python


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def compare_named(*names):
    for index, name in enumerate(names):
        Path(f"{index}.xml").write_text(f'<cluster format="3" name="{name}"><nodes node="h100" count="2"/></cluster>')
    return fc.compare([f"{index}.xml" for index in range(len(names))])


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("names", [["007", "1e3"], ["NA", "nan"], ["true", "false"], ["=1+1", "-2", "@a", "'b", "c,d"]])
def test_names_stay_as_they_were_written(names):
    assert compare_named(*names).table()["name"].tolist() == names


def test_columns_have_the_types_of_what_they_hold():
    table = fc.replay(**PAIR, **STEP).table()
    assert table["bubble_s"].tolist() == [0]
    assert table["slowdown"].isna().all()
    assert table.dtypes[["ranks", "bubble_s", "slowdown", "fits"]].tolist() == [
        "int64",
        "float64",
        "float64",
        "boolean",
    ]
    assert pd.api.types.is_string_dtype(table["name"])
    assert fc.compare(**PAIR).table()["fits"].isna().all()


def test_every_text_column_of_the_library_is_known_as_one():
    sources = "".join(path.read_text() for path in (ROOT / "report").rglob("*.c"))
    columns = re.findall(r'\{"[^"]*", "[^"]*", "(\w+)", (true|false)\}', sources)
    assert len(columns) > 100
    for name, is_text in columns:
        assert bool(TEXT_COLUMNS.fullmatch(name) or FLAG_COLUMNS.fullmatch(name)) == (is_text == "true"), name


def test_changing_a_table_does_not_change_the_next():
    result = fc.sim(**PAIR, sizes="1G")
    table = result.table()
    table["bytes"] = 0
    assert result.table()["bytes"].tolist() == [2**30]


def test_a_shard_has_an_empty_table_and_can_be_shown():
    result = fc.compare(**PAIR, vary={"nics": [4, 8]}, keep="kept", shard="0/2")
    assert result.table().empty
    assert "This shard is in kept" in result._repr_html_()


def test_html_has_the_table_the_plot_and_the_verdict_with_names_escaped():
    html = compare_named("&lt;script&gt;a", r"$\nosuch{$")._repr_html_()
    assert "<script>" not in html
    assert "<td>&lt;script&gt;a</td>" in html
    assert "<p>Speed: " in html
    assert 'src="data:image/png;base64,' in html
    assert not plt.get_fignums()


def test_html_escapes_warnings():
    Path("<b>.xml").write_text((ROOT / "tests/data/misspelt.xml").read_text())
    html = fc.topo("<b>.xml")._repr_html_()
    assert "<b>Warning:</b> &lt;b&gt;.xml:" in html
    assert "<b>.xml" not in html


def test_sim_plots_bandwidth_by_size_in_order_and_without_the_empty_message():
    result = fc.sim(**PAIR, sizes=["1G", 0, "1M"])
    _, ax = plt.subplots()
    assert result.plot(ax) is ax
    large, _, small = result.table()["busbw_gbs"]
    assert ax.lines[0].get_xydata().tolist() == [[2**20, small], [2**30, large]]


def test_plan_plots_nccl_s_choice_as_sim_gives_it():
    ax = fc.plan(**PAIR, sizes=["1M", "1G"], no_advice=True).plot()
    nccl_gbs = fc.sim(**PAIR, sizes=["1M", "1G"]).table()["busbw_gbs"].tolist()
    assert ax.lines[1].get_ydata().tolist() == pytest.approx(nccl_gbs, rel=1e-3)


@pytest.mark.parametrize("layouts", [False, True])
def test_the_bars_of_a_step_end_at_its_time(layouts):
    result = fc.replay(**PAIR, **STEP, layouts=layouts, pp=None if layouts else 2)
    ends_s = [bar.get_x() + bar.get_width() for bar in result.plot().containers[-1]]
    assert ends_s == pytest.approx(result.table()["step_s"].head(10).tolist(), rel=1e-3)


def test_designs_are_plotted_by_price_and_marked_if_they_do_not_fit():
    result = fc.compare(**PAIR, model="llama3-8b", global_batch=64, vary={"zero": [0, 1]})
    ax = result.plot()
    assert legend_of(ax) == ["1. zero=0 (does not fit in memory)", "2. zero=1"]
    design = result.json["designs"][1]
    expected = [sum(design["cost_usd"].values()) / 2e6, 1e3 * design["time_s"]]
    assert ax.lines[1].get_xydata()[0].tolist() == pytest.approx(expected, rel=1e-3)


def test_designs_past_the_tenth_are_grey_and_those_that_cannot_run_stay_apart():
    ax = fc.compare(**PAIR, model="llama3-8b", global_batch=16, vary={"zero": [0, 1], "seed": range(1, 8)}).plot()
    assert legend_of(ax)[0] == "others"
    assert len(ax.lines[-1].get_xdata()) == 4
    ax = fc.compare(**PAIR, model="llama3-8b", global_batch=16, vary={"zero": [1, 0], "seed": range(1, 8)}).plot()
    assert legend_of(ax)[0] == "others, out of memory or unpriced"


def test_html_says_at_once_why_a_step_cannot_run():
    assert "<details open>" in fc.replay(**PAIR, model="llama3-8b", global_batch=16)._repr_html_()
    assert "<details>" in fc.replay(**PAIR, **STEP)._repr_html_()


def test_validate_plots_the_measured_times():
    result = fc.validate(LOG)
    assert result.plot().lines[1].get_ydata().tolist() == result.table()["measured_us"].tolist()


def test_a_result_without_a_plot_says_so():
    with pytest.raises(fc.Error, match="has no plot"):
        fc.topo("nvl72").plot()


def test_a_call_imports_neither_pandas_nor_matplotlib():
    code = "import sys, fabricast; fabricast.sim(node='h100').json; print({'pandas', 'matplotlib'} & set(sys.modules))"
    assert python(code) == "set()\n"
