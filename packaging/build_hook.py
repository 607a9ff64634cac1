"""Has make build libfabricast for `pip install`, and puts it into the package."""

import os
import re
import subprocess
import sysconfig
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LibraryHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("fabricast cannot be installed editable, since it holds a compiled library; leave out -e")
        self._scratch = TemporaryDirectory()
        # `make wheel` has filled a folder already.
        folder = os.environ.get("FABRICAST_PYTHON_LIB") or self._make(self._scratch.name)
        build_data["force_include"][folder] = "fabricast/lib"
        build_data["pure_python"] = False
        # cffi loads the library at run time, so the wheel suits every version of Python.
        build_data["tag"] = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _make(self, folder: str) -> str:
        jobs = [] if "-j" in os.environ.get("MAKEFLAGS", "") else [f"-j{len(os.sched_getaffinity(0))}"]
        try:
            subprocess.run(["make", *jobs, "python-lib", f"PYTHON_LIB={folder}"], cwd=self.root, check=True)
        except (OSError, subprocess.CalledProcessError) as failure:
            listing = ["sh", "scripts/install-packages", "--list", "build"]
            packages = subprocess.check_output(listing, cwd=self.root, text=True).strip()
            raise SystemExit(
                f"{failure}\nlibfabricast could not be built. It needs these system packages, by their Debian names:\n"
                f"    sudo apt-get install {packages}"
            ) from None
        return folder
