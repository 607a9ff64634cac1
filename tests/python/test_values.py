"""How Python's values become options, and which are refused."""

import pickle
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fabricast as fc
from support import DATA, LOG, PAIR, program


@pytest.mark.parametrize("nodes", ["4", 4.0, np.int64(4), np.float32(4), np.array(4), Decimal(4), Fraction(8, 2)])
def test_any_kind_of_number_serves(nodes):
    assert fc.topo(node="h100", nodes=nodes).json["nodes"] == 4


@pytest.mark.parametrize(
    "sizes",
    [
        "1K,2K",
        (1024, "2K"),
        range(1024, 2049, 1024),
        2 ** np.arange(10, 12),
        np.linspace(1024, 2048, 2),
        pd.Series([1024, 2048]),
        {1024: "small", 2048: "large"}.keys(),
    ],
)
def test_any_ordered_collection_serves_as_a_list(sizes):
    assert fc.sim(**PAIR, sizes=sizes).table()["bytes"].tolist() == [1024, 2048]


def test_a_float_keeps_every_digit():
    latency_us = 0.1 + 0.2
    fc.topo(**PAIR, set={"net.ib.latency_us": np.float64(latency_us)}, output="saved.xml")
    assert '"0.30000000000000004"' in Path("saved.xml").read_text()


def test_none_false_and_an_empty_list_of_faults_leave_an_option_out():
    plain = fc.sim(**PAIR, sizes="1G")
    assert fc.sim(None, **PAIR, sizes="1G", taper=None, explain=False, fault=[], env={"NCCL_ALGO": None}) == plain
    assert fc.sim(**PAIR, sizes="1G", explain=np.True_) != plain


@pytest.mark.parametrize("name", ["a b.xml", 'Bob\'s "best" $HOME #1;\\.xml', "--nodes.xml", "größe.xml", "\udcff.xml"])
def test_a_design_s_file_may_have_any_name(name):
    Path(name).write_text('<cluster format="3"><nodes node="h100" count="4"/></cluster>')
    designs = fc.compare(design=[Path(name), {"cluster": name, "use_nodes": 2}], alone=True).json["designs"]
    assert [design["ranks"] for design in designs] == [32, 16]


@pytest.mark.parametrize(
    ("options", "option", "advice"),
    [
        ({"taper": [1, 2]}, "taper", "takes one value"),
        ({"taper": True}, "taper", "cannot take True"),
        ({"taper": float("nan")}, "taper", "finite"),
        ({"taper": pd.NA}, "taper", "cannot take <NA>"),
        ({"taper": {"leaf": 2}}, "taper", "cannot take"),
        ({"taper": b"2"}, "taper", "cannot take"),
        ({"taper": "2\0 or 4"}, "taper", "zero byte"),
        ({"sharp": "no"}, "sharp", "True or False"),
        ({"sharp": 1}, "sharp", "True or False"),
        ({"nccl": 2.30}, "nccl", "would be 2.3"),
        ({"vary": {"nccl": [2.20, 2.30]}}, "nccl", "would be 2.3"),
        ({"sizes": {"1M", "1G"}}, "sizes", "no order"),
        ({"sizes": ["1,024"]}, "sizes", "would split"),
        ({"sizes": ["1M", None]}, "sizes", "cannot take None"),
        ({"sizes": []}, "sizes", "is empty"),
        ({"env": {"NCCL_IB_DISABLE": True}}, "env", "cannot take True"),
        ({"env": {"NCCL_ALGO=Ring": 1}}, "env", "would split"),
        ({"fault": {"node": 1}}, "fault", "lacks its kind"),
        ({"fault": {"kind": "nic-slow", "node": [0, 1]}}, "fault", "cannot take"),
        ({"fault": {"kind": "nic-slow", "node": "0,nic=1"}}, "fault", "would split"),
        ({"vary": {"taper": "1,2"}}, "vary", "takes a list"),
        ({"vary": {"taper": [1, None]}}, "vary", "for each design"),
        ({"vary": {"sizes": [["1M", "1G"]]}}, "vary", "only the value"),
        ({"vary": {"algo": ["ring;allreduce:tree", "tree"]}}, "vary", "would split"),
        ({"vary": {"fault": [None, ["gdr-off", "nvls-off"]]}}, "vary", "for each design"),
        ({"mix": {"sizes": "1G"}}, "mix", "lacks a weight"),
        ({"job": []}, "job", "empty list"),
        ({"design": {"tapre": 2}}, "tapre", "did you mean --taper"),
        ({"tapre": None}, "tapre", "did you mean --taper"),
        ({"use_nodes": 1, "use-nodes": 2}, "use-nodes", "twice"),
        ({"json": True}, "json", r"\.json"),
        ({"progress": "yes"}, None, "give True"),
    ],
)
def test_a_value_that_could_mean_two_things_or_none_is_refused(options, option, advice):
    with pytest.raises(fc.Error, match=advice) as caught:
        fc.compare(**PAIR, **options)
    assert (caught.value.status, caught.value.option) == (2, option)


@pytest.mark.parametrize("operand", [[], 4, PAIR, "superpod-256\0.xml"])
def test_an_operand_that_names_nothing_is_refused(operand):
    with pytest.raises(fc.Error, match=r"is empty|is no cluster or file"):
        fc.sim(operand, node="h100")


@pytest.mark.parametrize(
    ("line", "ask"),
    [
        ("sim superpod-1025", lambda: fc.sim("superpod-1025")),
        ("sim --node h100 --nodes 2.5", lambda: fc.sim(node="h100", nodes=2.5)),
        ("sim --node h100 --nodez 2", lambda: fc.sim(node="h100", nodez=2)),
        ("size --node h100 --max-loss 0.05", lambda: fc.size(node="h100", max_loss=0.05)),
        ("verify", fc.verify),
        ("topo --node h100 --output /dev/full", lambda: fc.topo(node="h100", output="/dev/full")),
    ],
)
def test_an_error_has_the_message_and_status_of_the_command_line(line, ask):
    printed = program(line)
    with pytest.raises(fc.Error) as caught:
        ask()
    assert (printed.returncode, printed.stderr) == (caught.value.status, f"fabricast: {caught.value}\n")
    assert not isinstance(caught.value, fc.CheckFailed)


def test_an_error_names_its_file_line_and_option_even_after_pickling():
    Path("bad.xml").write_text('<cluster format="3">\n\n<nodes node="h100" count="4"/><fabric taper="x"/></cluster>')
    with pytest.raises(fc.Error) as caught:
        fc.sim("bad.xml")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.status, error.file, error.line, error.option) == (fc.Status.BAD_INPUT, "bad.xml", 3, "taper")
    assert str(error) == str(caught.value)


def test_a_warning_names_its_file_and_line_even_after_pickling():
    warning = pickle.loads(pickle.dumps(fc.topo(DATA / "misspelt.xml"))).warnings[0]
    assert warning.startswith(f"{warning.file}:{warning.line}: ")
    assert warning.file == str(DATA / "misspelt.xml")


def test_a_failed_check_raises_and_its_result_still_says_that_it_failed():
    with pytest.raises(fc.CheckFailed) as caught:
        fc.validate(LOG, tolerance="20%")
    result = caught.value.result
    assert result.json == fc.validate(LOG).json
    assert result.failure == str(caught.value)
    assert f"failed: {caught.value}" in repr(result)
    assert "Failed:" in result._repr_html_()
