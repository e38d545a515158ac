"""`pycudadbg vscode`: its entries, by running them, and what it does to the user's files."""

import json
import os
import shutil
import subprocess
import sys

import builds
import packages
import pytest
import tools
from adapters import Debugpy, Replay, entry, read_jsonc

AWKWARD = [
    "two words",
    "",
    "it's",
    '"quoted"',
    "$HOME",
    "${HOME}",
    "${filename}",
    "`id`",
    "a\\b",
    "(*)",
    "桌面",
    "; exit",
    "!",
]
SHOW = """
import json, os, sample, sys
json.dump([sys.argv[1:], os.getcwd(), os.environ["GREETING"], sys.prefix], open(f"{sys.path[0]}/seen", "w"))
sample.add(1, 2)
"""
MINE = """\ufeff// Mine.\r
{\r
\t"inputs": [], "version": "0.2.0",\r
\t"configurations": [\r
\t\t{"name": "mine", "type": "node", "args": ["/* no comment */",],} // Last.\r
\t],\r
\t"compounds": [],\r
}"""
NATIVE = ["C++ (launch)", "CUDA and C++ (launch)"]


@pytest.fixture(autouse=True)
def awkward_workspace(project):
    project.folder = project.folder.rename(project.root / "my 项目")
    project.debugger = tools.program("cuda-gdb")


def vscode(project, *arguments):
    return project.tool("vscode", "--python", project.python, "--debugger", project.debugger, *arguments)


def launch_file(project):
    return project.folder / ".vscode/launch.json"


def named(project, name):
    (found,) = [each for each in read_jsonc(launch_file(project))["configurations"] if each["name"].endswith(name)]
    return found


@pytest.mark.parametrize("name", [*NATIVE, "Python (launch)"])
def test_a_launch_entry_passes_everything_unchanged_and_stops(project, name):
    venv = packages.new_environment(project).parents[2]
    project.write("main.py", SHOW)
    (project.folder / "work").mkdir()
    project.environment["SECRET"] = "hunter2"
    assert vscode(project, "--cwd", "work", "--env", 'GREETING=a "b" $c', "../main.py", *AWKWARD).status == 0
    assert [word for word in ("hunter2", str(project.folder)) if word in launch_file(project).read_text()] == []

    if name in NATIVE:
        replay = Replay(project, entry(project, name))
        replay.run_to(builds.PROGRAMS / "sample.cpp", builds.line("add")[1])
        assert replay.value("right") == "2"
    else:
        assert Debugpy(project).run_to(entry(project, name), project.folder / "main.py", 3)["line"] == 3
    seen = json.loads((project.folder / "seen").read_text())
    assert seen == [AWKWARD, str(project.folder / "work"), 'a "b" $c', str(venv)]


@pytest.mark.parametrize("name", [*NATIVE, "C++ (attach)", "CUDA and C++ (attach"])
def test_a_stripped_module_gets_its_symbols_from_a_twin(project, name):
    project.add(builds.sample(), "build/lib/sample.so")
    subprocess.run(["strip", project.folder / "sample.so"], check=True)
    project.write("main.py", "import sample\nprint('ready')\nwhile True: sample.add(1, 2)")
    vscode(project)
    program = project.bystander("main.py") if "attach" in name else None
    if program:
        program.expect("ready")
    replay = Replay(project, entry(project, name), program and program.pid)
    replay.run_to(builds.PROGRAMS / "sample.cpp", builds.line("add")[1])
    assert replay.value("right") == "2"


@pytest.mark.parametrize("name", NATIVE)
def test_a_launch_entry_brings_the_debug_build_up_to_date_and_loads_it(project, name, monkeypatch):
    installed = project.folder / "tools"
    shutil.copytree(tools.PYCUDADBG.parents[1] / "lib/pycudadbg", installed / "lib/pycudadbg")
    (installed / "bin").mkdir()
    (installed / "pyvenv.cfg").touch()
    monkeypatch.setattr(tools, "PYCUDADBG", shutil.copy(tools.PYCUDADBG, installed / "bin"))
    packages.write(project)
    project.build()
    vscode(project, "-c", packages.CALL)
    packages.edit(project, "src/factor.h", "3", "4")
    replay = Replay(project, entry(project, name))
    replay.run_to(project.folder / "src/triple.c", 5)
    assert replay.value("result") == "28"


def test_the_two_entries_that_pythoncpp_starts_work_together(project):
    packages.write(project)
    project.write("main.py", "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))\n" + packages.CALL)
    vscode(project, "--build")
    both = entry(project, "Python and C++")
    python, native = (
        entry(project, both[key].removeprefix("pycudadbg: ")) for key in ("pythonLaunchName", "cppAttachName")
    )
    assert (native["processId"], python["justMyCode"]) == ("", False)

    debugpy = Debugpy(project)
    debugpy.run_to(python, project.folder / "main.py", 2)
    pid = debugpy.wait_for(event="process")["body"]["systemProcessId"]
    debugpy.request("setBreakpoints", source={"path": str(project.folder / "main.py")}, breakpoints=[])
    replay = Replay(project, native, pid)
    debugpy.send(type="request", command="continue", arguments={"threadId": debugpy.thread})
    replay.run_to(project.folder / "src/triple.c", 5)
    assert replay.value("result") == "21"


def test_cuda_gdb_finds_a_kernels_source_under_a_chinese_path(project):
    source = project.write("核 心/k.cu", "__global__ void kernel(int* out) {\n    *out = 12345;\n}\n")
    subprocess.run([tools.program("nvcc"), "-G", "-cubin", source, "-o", project.root / "k.cubin"], check=True)
    vscode(project)
    rules = [command for command in entry(project, NATIVE[1])["initCommands"] if "substitute-path" in command]

    def listing(commands):
        words = [word for command in (*commands, "list kernel") for word in ("-ex", command)]
        return subprocess.run(
            [project.debugger, "-nx", "-batch", project.root / "k.cubin", *words], capture_output=True
        ).stdout

    assert (b"12345" in listing([]), b"12345" in listing(rules)) == (False, True)


@pytest.mark.gpu
def test_the_cuda_entry_reaches_a_kernel(project):
    source = shutil.copy(builds.PROGRAMS / "kernels.cu", project.folder)
    subprocess.run([*builds.nvcc_command(source, ["-g", "-G"]), "-o", project.folder / "libkernels.so"], check=True)
    vscode(project, "-c", "import ctypes; ctypes.CDLL('./libkernels.so').transform(0, None)")
    replay = Replay(project, entry(project, NATIVE[1]))
    replay.run_to(source, builds.line("kernel")[1])
    assert ("CudaFocus" in replay.text, replay.value("count")) == (True, "256")


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ([], {"program": "${file}", "args": []}),
        (["-m", "pytest", "-x"], {"module": "pytest", "args": ["-x"]}),
        (["--", "python", "-I", "-X", "dev", "-c", "1"], {"pythonArgs": ["-I", "-X", "dev"], "code": "1", "args": []}),
        (
            ["--", "python", "-uWerror", "-Bmpytest"],
            {"pythonArgs": ["-u", "-W", "error", "-B"], "module": "pytest", "args": []},
        ),
        (["--", "./tool", "-v"], {"program": "${workspaceFolder}/tool", "args": ["-v"]}),
    ],
)
def test_each_kind_of_target(project, target, expected):
    project.write("tool", "#!/usr/bin/env python3", executable=True)
    vscode(project, *target)
    found = named(project, "Python (launch)")
    assert {key: found[key] for key in found.keys() & {"program", "module", "code", "args", "pythonArgs"}} == expected


@pytest.mark.parametrize("target", [["--", "sh", "-c", "python"], ["-c", "two\nlines"], ["-c", "caf\udce9"]])
def test_a_target_that_no_entry_can_start_writes_nothing(project, target):
    result = vscode(project, *target)
    assert (result.status, result.codes, launch_file(project).exists()) == (2, ["usage.invalid"], False)


def test_gdb_is_given_the_interpreter_behind_a_shim(project):
    project.python = project.write("shim", f'#!/bin/sh\nexec {sys.executable} "$@"', executable=True)
    vscode(project)
    assert named(project, ": C++ (launch)")["program"] == sys.executable


def test_the_users_bytes_mode_owner_and_link_stay_and_a_second_run_changes_nothing(project):
    real = project.root / "dotfiles.json"
    original = MINE.encode().replace(b"Mine", "我的".encode("gbk"))
    real.write_bytes(original)
    real.chmod(0o640)
    owner = (60001, 60002) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    os.chown(real, *owner)
    project.write(".vscode/extensions.json", '{"recommendations": ["MS-Python.debugpy"]}')
    launch_file(project).symlink_to(real)

    preview = vscode(project, "--dry-run")
    assert (real.read_bytes(), (project.folder / ".pycudadbg").exists()) == (original, False)
    assert '+\t\t\t"type": "cppdbg",\n' in preview.stdout
    assert vscode(project).stdout == "Updated .vscode/launch.json\nUpdated .vscode/extensions.json\n"

    before, after = original.split(b"} // Last.")
    assert real.read_bytes().startswith(before + b'}, // Last.\r\n\t\t{\r\n\t\t\t"name": "pycudadbg: ')
    assert real.read_bytes().endswith(after)
    assert (launch_file(project).is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert (real.stat().st_uid, real.stat().st_gid) == owner
    recommended = read_jsonc(project.folder / ".vscode/extensions.json")["recommendations"]
    assert (recommended[0], len(recommended)) == ("MS-Python.debugpy", 4)

    state = packages.snapshot(project.folder)
    assert [vscode(project, *option).stdout for option in ([], ["--check"])] == ["The entries are up to date.\n"] * 2
    assert packages.snapshot(project.folder) == state


@pytest.mark.parametrize("has_record", [True, False])
def test_when_the_interpreter_moves_the_users_changes_stay(project, has_record):
    packages.new_environment(project)
    vscode(project)
    packages.edit(project, ".vscode/launch.json", '"args": [],', '"args": ["--mine"], // Why.\n"stopOnEntry": true,')
    project.python = (project.root / "venv").rename(project.folder / ".venv") / "bin/python"
    if not has_record:
        shutil.rmtree(project.folder / ".pycudadbg")

    assert (vscode(project, "--check").status, vscode(project).status, vscode(project, "--check").status) == (1, 0, 0)
    found = named(project, "Python (launch)")
    assert (found["python"], found["args"], found["stopOnEntry"]) == (
        "${workspaceFolder}/.venv/bin/python",
        ["--mine"],
        True,
    )
    assert "// Why." in launch_file(project).read_text()
    assert str(project.root / "venv") not in launch_file(project).read_text()


@pytest.mark.parametrize("content", ["", "// Nothing yet.", "/**/\n", '{"version": "0.2.0"}'])
def test_a_file_with_no_entries_is_filled_in(project, content):
    project.write(".vscode/launch.json", content)
    assert vscode(project).status == 0
    types = [each["type"] for each in read_jsonc(launch_file(project))["configurations"]]
    assert (len(types), types[:2]) == (9, ["pycudadbg"] * 2)
    assert launch_file(project).read_text().startswith(content.removesuffix("}"))


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (b'{\n  "configurations": [{} {}]\n}', "vscode.malformed", "launch.json:2:25: a comma"),
        (b'{"name": "a", "request": "launch"}', "vscode.malformed", "one bare entry"),
        ("{}".encode("utf-16"), "vscode.malformed", "UTF-16"),
        (b"[" * 100_000, "vscode.too-large", "200 levels"),
        (b" " * (8 << 20) + b"{}", "vscode.too-large", "8 MiB"),
    ],
    ids=["comma", "bare", "utf-16", "deep", "large"],
)
def test_a_file_that_cannot_be_read_for_certain_is_left_alone(project, content, code, words):
    project.write(".vscode/launch.json", "").write_bytes(content)
    result = vscode(project)
    assert (result.status, words in result.finding(code), launch_file(project).read_bytes()) == (1, True, content)


def test_check_names_what_is_broken_in_the_users_own_entries(project):
    entries = [
        {"name": "old", "type": "python", "python": ["${userHome}/absent/bin/python", "-u"]},
        {"name": "copied", "miDebuggerPath": "/nowhere/cuda-gdb", "setupCommands": [{"text": "add-symbol-file a.so"}]},
        {"name": "both", "type": "pythoncpp", "pythonLaunchName": "old", "cppAttachName": "absent"},
        {"name": "remote", "pipeTransport": {}, "miDebuggerPath": "/there/gdb"},
        {
            "name": "unbuilt",
            "program": "/python_test",
            "setupCommands": [{"description": "add-symbol-file x", "text": ""}],
        },
        {"name": "sound", "program": "${command:python.interpreterPath}", "initCommands": ["add-symbol-file a 0x10"]},
    ]
    project.write(".vscode/launch.json", json.dumps({"configurations": entries}))
    vscode(project)
    result = vscode(project, "--check")
    causes = [
        record["cause"].split()[2:5] for record in result.of("finding") if record["code"] == "vscode.broken-entry"
    ]
    assert (result.status, [" ".join(words) for words in causes]) == (
        0,
        [
            '"old" has the',
            '"old" has python',
            '"copied" has miDebuggerPath',
            '"copied" runs `add-symbol-file`',
            '"both" has cppAttachName',
        ],
    )


@pytest.mark.parametrize("has_record", [True, False])
def test_an_edit_that_keeps_a_new_target_out_is_named_and_leaves_one_subject(project, has_record):
    vscode(project)
    packages.edit(project, ".vscode/launch.json", '"program": "${file}"', '"program": "mine.py"')
    if not has_record:
        shutil.rmtree(project.folder / ".pycudadbg")
    result = vscode(project, "-m", "pytest")
    found = named(project, "Python (launch)")
    assert (found["program"], "module" in found) == ("mine.py", False)
    assert any(
        "`module`" in record["cause"] and "Python (launch)" in record["cause"] for record in result.of("finding")
    )


def test_a_colleagues_entries_are_made_to_work_here(project):
    packages.write(project)
    vscode(project, "--build")
    ours = read_jsonc(launch_file(project))
    for name in ("launch.json", "tasks.json"):
        packages.edit(project, f".vscode/{name}", str(tools.PYCUDADBG.parents[1]), "/home/colleague/.local")
    shutil.rmtree(project.folder / ".pycudadbg")
    assert "vscode.kept-edit" not in vscode(project, "--build").codes
    assert read_jsonc(launch_file(project)) == ours
    assert "colleague" not in (project.folder / ".vscode/tasks.json").read_text()
