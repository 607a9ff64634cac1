"""Each way of installing, into a new environment outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support import BUILD, ROOT, program, python

# Those of the make that runs the tests.
MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "BUILD", "CFLAGS")
# pandas is slow to install, and the test of the wheel shows that pip brings it.
WITHOUT_PANDAS = ("--no-deps", "cffi", "pycparser")
CARRIED = ("fabricast", "glib", "icudata", "icuuc", "hwloc", "xml2", "jansson", "yajl", "yaml", "cminpack", "csv")


def pip_install(*words, cwd=None, **variables):
    venv.create("env", symlinks=True)
    inherited = {name: value for name, value in os.environ.items() if name not in MAKE_VARIABLES}
    pip = [sys.executable, "-m", "pip", "--python", Path("env/bin/python").absolute(), "install", "--no-compile"]
    return subprocess.run(
        [*pip, *words], cwd=cwd, env=inherited | variables, capture_output=True, text=True, check=False
    )


def in_new_environment(code):
    return python(f"import json, fabricast as fc; {code}", "env/bin/python")


@pytest.fixture(scope="module")
def superpod_plan():
    return json.loads(program("plan superpod-4096 --json").stdout)


def assert_plans(installing, expected):
    assert installing.returncode == 0, installing.stderr
    assert json.loads(in_new_environment("print(json.dumps(fc.plan('superpod-4096').json))")) == expected


def test_the_wheel_plans_with_the_libraries_that_it_carries(superpod_plan):
    [wheel] = (BUILD / "wheel").glob("*-manylinux*.whl")
    assert_plans(pip_install(wheel), superpod_plan)

    maps = in_new_environment("print(open('/proc/self/maps').read())")
    loaded = {Path(line.split(maxsplit=5)[5]) for line in maps.splitlines() if ".so" in line}
    for name in CARRIED:
        [path] = [path for path in loaded if path.name.startswith(f"lib{name}")]
        assert path.is_relative_to(Path("env").resolve())

    assert list(Path("env").glob("lib/*/site-packages/fabricast/py.typed"))
    without_matplotlib = """result = fc.sim(node="h100")
print("<table" in result._repr_html_())
try:
    result.plot()
except ImportError as missing:
    print(missing)"""
    assert in_new_environment(without_matplotlib).startswith("True\nplots need matplotlib")


@pytest.mark.skipif(not (ROOT / ".git").exists() or not shutil.which("git"), reason="this is not a git checkout")
def test_pip_builds_the_last_commit_from_git(superpod_plan):
    assert_plans(pip_install(*WITHOUT_PANDAS, f"git+{ROOT.as_uri()}", CFLAGS="-O0"), superpod_plan)


def test_pip_builds_the_source_folder():
    """It takes the objects at hand, since the test from git compiles them all."""
    installing = pip_install(*WITHOUT_PANDAS, ".", cwd=ROOT, BUILD=os.path.relpath(BUILD, ROOT))
    assert installing.returncode == 0, installing.stderr
    assert in_new_environment("print(fc.sim('superpod-256'), end='')") == program("sim superpod-256").stdout


def test_a_missing_system_library_gives_the_packages_to_install(tmp_path):
    installing = pip_install(ROOT, BUILD=str(tmp_path / "build"), PKG_CONFIG_LIBDIR=str(tmp_path), PKG_CONFIG_PATH="")
    assert installing.returncode != 0
    assert "sudo apt-get install gcc libc6-dev make pkg-config libglib2.0-dev" in installing.stderr
