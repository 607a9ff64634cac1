"""The examples of docs/library.md, and the example notebook."""

import doctest
import re

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

from support import EXAMPLES, ROOT

PAGE = ROOT / "docs/library.md"


def blocks_of(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL)


def test_the_python_examples_print_what_the_page_says():
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks_of("pycon")), {}, PAGE.name, str(PAGE), 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(examples)
    assert outcome.failed == 0
    assert outcome.attempted > 10
    assert not blocks_of("python"), "only pycon blocks are run"


def test_the_c_example_is_the_one_that_is_built_against_the_installed_library():
    assert blocks_of("c") == [(EXAMPLES / "predict.c").read_text()]


def test_the_notebook_is_kept_without_outputs_and_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    for variable in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "buying-a-fabric.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, config=Config(KernelManager={"transport": "ipc"})).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    # Jupyter shows an exception from _repr_html_ as an output, and goes on.
    assert [output for output in outputs if output.output_type == "error"] == []
    shown = [output.data for output in outputs if "data" in output]
    assert any("<img" in it.get("text/html", "") and "<table" in it["text/html"] for it in shown)
    assert any("image/png" in it for it in shown)
