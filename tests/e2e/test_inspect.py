"""`inspect` on what `catch`, the kernel and gdb write."""

import json
import random
import resource
import shutil
import subprocess
from pathlib import Path

import builds
import pytest
import tools
from builds import line
from harness import Terminal, commands, user_frames, user_place

PROGRAM = """
import sample, threading
threading.Thread(target=threading.Event().wait, daemon=True).start()
def step(batch, name):
    sample.crash(0)
step([1.5, {"key": 2**70}], "桌面")
"""
QUESTIONS = commands("bt", "print kind", "up", "info locals", "print batch[1]['key']", "info threads")
ANSWERS = [("kind", "0"), ("batch", f"[1.5, {{'key': {2**70}}}]"), ("name", "'桌面'"), ("batch[1]['key']", str(2**70))]


@pytest.fixture
def evidence(project):
    project.write("main.py", PROGRAM)
    return Path(project.catch("main.py").stops[0]["evidence"])


@pytest.fixture
def core(project):
    """The kernel's, where it writes one to the program's folder. Otherwise gdb's."""
    project.write("main.py", PROGRAM)
    limit = (resource.RLIMIT_CORE, [resource.getrlimit(resource.RLIMIT_CORE)[1]] * 2)
    subprocess.run(
        [project.python, "main.py"], cwd=project.folder, check=False, preexec_fn=lambda: resource.setrlimit(*limit)
    )
    if not (written := list(project.folder.glob("core*"))):
        pytest.skip("this machine keeps no core files in the program's folder")
    return written[0]


def assert_shows_the_crash(result):
    (stack,) = result.of("stack")
    assert user_frames(stack) == [
        ("native", "(anonymous namespace)::crash"),
        ("python", "step"),
        ("python", "<module>"),
    ]
    assert (user_place(stack), result.values) == (line("segfault"), ANSWERS)
    assert len(result.of("message")[0]["text"].splitlines()) == 2


@pytest.mark.usefixtures("each_python")
def test_a_folder_has_the_report_and_the_variables(project, evidence):
    moved = shutil.move(evidence.parent, project.root / "moved 桌面")
    result = project.inspect(*QUESTIONS, moved)
    assert_shows_the_crash(result)
    assert (user_place(result.stops[0]), len(result.stops), result.status, result.codes) == (line("segfault"), 1, 0, [])


@pytest.mark.usefixtures("each_debugger")
def test_a_linux_core_file(project, core):
    result = project.inspect(*QUESTIONS, core)
    assert_shows_the_crash(result)
    assert (result.stops[0]["signal"], result.status, result.codes) == ("SIGSEGV", 0, [])


def test_a_core_file_that_gdb_wrote(project):
    project.write("main.py", PROGRAM)
    gdb = [tools.program("gdb"), "-batch", "-ex", "run", "-ex", "gcore dump", "--args", project.python, "main.py"]
    subprocess.run(gdb, cwd=project.folder, check=True, capture_output=True)
    assert_shows_the_crash(project.inspect(*QUESTIONS, "dump"))


def test_nothing_runs_at_the_prompt(project, evidence):
    terminal = Terminal(project, [tools.PYCUDADBG, "inspect", evidence])
    terminal.expect(r"SIGSEGV[\s\S]*main.py:4")
    for command in ("continue", "next", "break main"):
        terminal.enter(command)
        terminal.expect("this is a core file")
    terminal.enter("print kind")
    terminal.expect("kind = 0")
    terminal.enter("quit")
    assert terminal.status() == 1  # For the commands that were refused.


def test_a_rebuilt_library_is_named_and_not_believed(project, evidence):
    project.add(builds.sample(flags=("-g", "-O1")))
    result = project.inspect("-x", "bt", evidence)
    assert "sample.so" in result.finding("core.binary-mismatch")
    assert user_place(result.stops[0]) == line("segfault")
    assert user_frames(result.of("stack")[0]) == [("python", "step"), ("python", "<module>")]

    (project.folder / "sample.so").unlink()
    assert "sample.so" in project.inspect(evidence).finding("core.binary-missing")


def test_a_cut_off_core_shows_what_it_holds(project, core):
    whole = core.read_bytes()
    core.write_bytes(whole[: len(whole) // 2])
    result = project.inspect(core)
    assert (result.status, result.codes[0], user_place(result.stops[0])) == (0, "core.truncated", line("segfault"))

    core.write_bytes(whole[:200])
    result = project.inspect(core)
    assert (result.status, result.codes) == (1, ["core.truncated", "core.unreadable"])


def test_a_damaged_core_never_crashes_it(project, evidence):
    whole = (evidence / "host.core").read_bytes()
    chance = random.Random(8)
    for _ in range(15):
        damaged = bytearray(whole)
        for _ in range(60):
            damaged[chance.randrange(24, 20_000)] = chance.choice([0, 255, chance.randrange(256)])
        (evidence / "host.core").write_bytes(damaged)
        result = project.inspect("-x", "bt", evidence)
        assert result.status in (0, 1)
        assert "internal.error" not in result.codes


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:100], "cut off"),
        (lambda text: json.dumps(json.loads(text) | {"format": 2}), "upgrade"),
        (lambda text: json.dumps(json.loads(text) | {"frames": [7]}), "not a report"),
        (lambda text: json.dumps(json.loads(text) | {"reason": "flood"}), 'unknown name "flood"'),
        (lambda text: text.replace('"python"', '"cobol"'), 'unknown name "cobol"'),
        (lambda _: "[" * 100_000 + "]" * 100_000, "not a report"),
    ],
)
def test_a_bad_report_is_refused_with_its_cause(project, evidence, change, words):
    report = evidence / "report.json"
    report.write_text(change(report.read_text()))
    result = project.inspect(evidence)
    assert result.status == 1
    assert words in result.finding("evidence.unreadable")


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (None, "evidence.none", "a clean run"),
        (b"", "core.unreadable", "not a core"),
        (b"\x1f\x8b\x08\x00", "core.unreadable", "compressed"),
    ],
)
def test_what_is_neither_a_core_nor_evidence(project, content, code, words):
    path = project.folder / "thing"
    path.mkdir() if content is None else path.write_bytes(content)
    result = project.inspect(path)
    assert result.status == 1
    assert words in result.finding(code)
