"""Each way to install it, and the demo, as a new user gets them."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import builds
import pytest
import tools
from builds import at
from harness import Background, Terminal, commands, user_frames

TOOLCHAIN = tools.TOOLS / "manylinux"


@pytest.fixture(autouse=True)
def checkout_is_built():
    if not (tools.ROOT / "build/build.ninja").exists() or not importlib.util.find_spec("scikit_build_core"):
        tools.missing("what builds pycudadbg")


@pytest.fixture
def wheel():
    return tools.wheel()


def install_with_pip(project, *arguments, python=sys.executable, **environment):
    venv = project.root / "venv 桌面"
    subprocess.run([python, "-m", "venv", venv], check=True)
    pip = [venv / "bin/python", "-m", "pip", "install", "-q"]
    subprocess.run([*pip, *arguments], env=os.environ | environment, cwd=project.root, check=True)
    return venv / "bin/pycudadbg"


def check_main_job(project, monkeypatch, program):
    """It writes a project, debug-builds it, steps from its Python into its C++, and shows one stack."""
    monkeypatch.setattr(tools, "PYCUDADBG", program)
    tools.output(program, "new", "pybind11", project.folder)
    result = project.run("--build", "-b", "example.py:7", *commands("step"), "example.py")
    assert [language for language, _ in user_frames(result.stops[1])][:2] == ["native", "python"]
    assert (result.status, result.codes) == (0, [])


def test_the_wheel_serves_every_python_and_has_all_its_parts(wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    names = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
    assert {"pycudadbg", "libpycudadbg-runtime.so", "pycudadbg.vsix", "_pycudadbg", "COPYING-LGPLV3"} <= names


def test_the_wheel_looks_for_libraries_only_in_itself(tmp_path, wheel):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    binaries = [*tmp_path.glob("*.data/data/bin/*"), *tmp_path.rglob("*.so*"), *tmp_path.rglob("*-shim")]
    paths = re.findall(r"PATH\).*\[(.*)\]", tools.output("readelf", "-d", *binaries))
    assert {entry.split("/")[0] for path in paths for entry in path.split(":")} == {"$ORIGIN"}


def test_pip_installs_the_wheel(package_project, monkeypatch, wheel):
    program = install_with_pip(package_project, "--no-index", wheel, python=tools.python("3.14"))
    check_main_job(package_project, monkeypatch, program)


def test_pipx_installs_the_wheel_for_other_environments(package_project, monkeypatch, wheel):
    root = package_project.root
    places = {"PIPX_HOME": root / "pipx", "PIPX_BIN_DIR": root / "bin", "PIPX_MAN_DIR": root / "man"}
    subprocess.run([sys.executable, "-m", "pipx", "install", "-q", wheel], env=os.environ | places, check=True)
    check_main_job(package_project, monkeypatch, root / "bin/pycudadbg")


def test_the_wheels_prompt_knows_the_terminal(project, monkeypatch, wheel):
    monkeypatch.setattr(tools, "PYCUDADBG", install_with_pip(project, "--no-index", wheel))
    # As on a user's machine, which lacks the terminal descriptions of the toolchain.
    hidden = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', TOOLCHAIN]
    terminal = Terminal(project, [*hidden, *project.command(["-c", "pass"])])
    terminal.enter("print 6 * 7\x0c")
    terminal.expect(r"\x1b\[2J")  # Ctrl-L clears an xterm.
    terminal.expect("42")


def test_the_wheel_works_on_glibc_2_28(project, monkeypatch, wheel):
    monkeypatch.setattr(tools, "PYCUDADBG", install_with_pip(project, "--no-index", wheel))
    project.python, project.debugger = tools.python("3.12"), tools.program("cuda-gdb")  # These run on it too.
    compiler = TOOLCHAIN / "bin/x86_64-conda-linux-gnu-g++"
    subprocess.run(
        [
            compiler,
            *builds.sample_command(builds.PROGRAMS / "sample.cpp", python=project.python)[1:],
            "-static-libstdc++",
            "-static-libgcc",
            "-o",
            project.folder / "sample.so",
        ],
        check=True,
    )
    old_glibc = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount --bind /dev/null /etc/ld.so.cache && mount --rbind "$0" /lib64 && exec "$@"',
        TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot/lib64",
    ]
    project.write(
        "main.py", "import os, sample\nprint(os.confstr('CS_GNU_LIBC_VERSION'))\nsample.add(1, 2)\nos.abort()"
    )

    arguments = ["-b", "main.py:3", *commands("step"), "-b", at("add"), *commands("continue", "print right"), "main.py"]
    result = Background(project, [*old_glibc, *project.command(arguments)]).finish()
    assert (result.stdout, result.values, result.codes) == ("glibc 2.28\n", [("right", "2")], [])
    assert [stop["reason"] for stop in result.stops] == ["breakpoint", "step", "breakpoint", "signal"]

    result = Background(project, [*old_glibc, *project.watch_command("catch", "main.py")]).finish()
    assert (user_frames(result.stops[0]), result.codes) == ([("python", "<module>")], [])


def test_pip_installs_from_a_git_url(package_project, monkeypatch):
    # With the paths, flags and compiler's name of build/, so that the compiler cache already has every object.
    monkeypatch.setenv("CXX", "c++")
    defines = ["CMAKE_CXX_COMPILER_LAUNCHER=ccache", "PYCUDADBG_WERROR=ON"] if shutil.which("ccache") else []
    settings = [f"--config-settings={each}" for each in ["build-dir=build", *(f"cmake.define.{d}" for d in defines)]]
    root = str(package_project.root)
    program = install_with_pip(package_project, *settings, f"git+file://{tools.ROOT}", TMPDIR=root, CCACHE_BASEDIR=root)
    check_main_job(package_project, monkeypatch, program)


def test_cmake_installs_a_program_that_needs_only_glibc(package_project, monkeypatch):
    prefix = package_project.root / "prefix"
    tools.output("cmake", "--install", tools.ROOT / "build", "--prefix", prefix)
    needed = re.findall(r"NEEDED.*\[(.*)\]", tools.output("readelf", "-d", prefix / "bin/pycudadbg"))
    assert set(needed) <= {"libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"}
    assert "elfutils" in (prefix / "share/doc/pycudadbg/licences/libdw-dev.txt").read_text()
    check_main_job(package_project, monkeypatch, prefix / "bin/pycudadbg")


def test_missing_libraries_are_named_in_one_line_that_installs_them(tmp_path):
    without = ["-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON"]
    result = subprocess.run(["cmake", "-S", tools.ROOT, "-B", tmp_path, *without], capture_output=True, text=True)
    assert result.returncode != 0
    assert "sudo apt-get install libcli11-dev libfmt-dev\n" in result.stderr


@pytest.mark.parametrize(
    ("file", "header", "is_allowed"),
    [
        ("cli/prompt/a.cpp", '"gdb/api/job.hpp"', True),
        ("cli/prompt/a.cpp", '"gdb/target/attachment.hpp"', False),
        ("vscode/dap/a.cpp", '"gdb/mi/client.hpp"', False),
        ("gdb/console/a.cpp", '"gdb/stack/selection.hpp"', False),
        ("gdb/api/a.hpp", '"gdb/mi/syntax.hpp"', False),
        ("gdb/target/a.cpp", '"gdb/control/plan.hpp"', True),
        ("gdb/control/a.cpp", '"gdb/target/process.hpp"', False),
        ("cli/main.cpp", '"cli/commands/commands.hpp"', True),
        ("gdb/mi/a.hpp", '"vscode/config/jsonc.hpp"', False),
        ("gdb/a.hpp", '"gdb/api/job.hpp"', False),
        ("core/stack/a.cpp", '"core/binary/library.hpp"', True),
        ("core/binary/a.cpp", '"core/stack/stack.hpp"', False),
        ("core/stack/a.cpp", '"gdb/api/job.hpp"', False),
        ("core/stack/a.cpp", '"../../gdb/api/job.hpp"', False),
        ("core/stack/a.cpp", "<boost/asio.hpp>", False),
        ("runtime/cuda/a.cpp", '"core/util/text.hpp"', False),
    ],
)
def test_the_build_refuses_an_include_against_the_direction(package_project, file, header, is_allowed):
    package_project.write(file, f"#include {header}\n")
    check = tools.ROOT / "cmake/CheckIncludes.cmake"
    assert tools.works("cmake", f"-DROOT={package_project.folder}", "-P", check) == is_allowed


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
