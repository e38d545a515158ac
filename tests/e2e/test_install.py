"""The wheel and the demo, as a new user gets them."""

import importlib.util
import re
import shutil
import subprocess
import sys

import pytest
import tools
from builds import at


@pytest.fixture(autouse=True)
def checkout_is_built():
    if not (tools.ROOT / "build/build.ninja").exists() or not importlib.util.find_spec("scikit_build_core"):
        tools.missing("what builds pycudadbg")


def test_pip_installs_a_program_that_needs_only_glibc(project, monkeypatch):
    venv = project.root / "venv 桌面"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    # Built as scripts/setup builds it, so that the compiler cache has every object.
    defines = ["CMAKE_CXX_COMPILER_LAUNCHER=ccache", "PYCUDADBG_WERROR=ON"] if shutil.which("ccache") else []
    settings = [
        f"--config-settings={each}" for each in ["build-dir=build-wheel", *(f"cmake.define.{d}" for d in defines)]
    ]
    install = ["install", "-q", "--no-build-isolation", "--no-index", "--ignore-installed", "--prefix", venv]
    subprocess.run([sys.executable, "-m", "pip", *install, *settings, tools.ROOT], check=True)

    needed = re.findall(r"NEEDED.*\[(.*)\]", tools.output("readelf", "-d", venv / "bin/pycudadbg"))
    assert set(needed) <= {"libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"}
    assert "elfutils" in (venv / "share/doc/pycudadbg/licences/libdw-dev.txt").read_text()

    link = project.root / "link"
    link.symlink_to(venv / "bin/pycudadbg")
    monkeypatch.setattr(tools, "PYCUDADBG", link)
    assert len(project.run("-b", at("add"), "-c", "import sample; sample.add(1, 2)").stops) == 1


def test_the_demo():
    result = subprocess.run([tools.ROOT / "scripts/demo", "--batch"], capture_output=True, text=True, check=True)
    assert ("takes its CPU path" in result.stdout) != tools.HAS_GPU
    assert "python train_step at example.py:7" in result.stderr
    story = [
        "batch[:4] = [0.0, 1.0, 2.0, 3.0]",
        "values@4 = {0, 1, 2, 3}",
        "value = 775",
        "max=511.5",
        "[0.0, 0.5, 1.0, 1.5]",
    ]
    assert [words for words in story if words not in result.stderr] == []
    assert "The sum is 261888.0" in result.stdout
