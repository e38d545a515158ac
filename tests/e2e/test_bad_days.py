"""Each failure is one clear finding, and nothing is left behind."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import tools
from builds import at
from harness import FORBID_PTRACE, child_named, children, ending

WAITS = "import os, sample; print('ready', os.environ['PYCUDADBG_SOCKET']); input(); sample.add(1, 2); print('went on')"


def run_under(project, wrapper, *arguments):
    command = project.command
    project.command = lambda words: [*wrapper, *command(words)]
    return project.run(*arguments)


def check_fails(result, code):
    assert (result.status, result.codes, result.stdout) == (125, [code], "")
    assert result.stderr.startswith("error: ")
    assert len(result.stderr.splitlines()) == 2
    return result.finding(code)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["mian.py"], "launch.script-not-found", "did you mean main.py?"),
        (["--", "no-such-command"], "launch.command-not-found", "no-such-command"),
        (["--", "./no-interpreter"], "launch.failed", "#! line"),
        (["--cwd", "nowhere", "main.py"], "launch.folder-not-found", "nowhere"),
        (["--env", "NAME", "main.py"], "usage.invalid", "NAME=VALUE"),
        (["-b", "sample.cpp", "main.py"], "breakpoint.invalid", "line or function is missing"),
        (["--symbols", "main.py", "main.py"], "module.not-found", "not an x86-64 ELF file"),
        (["--symbols", "/bin/true", "main.py"], "module.no-debug-info", "-g"),
    ],
)
def test_bad_input(project, arguments, code, words):
    project.write("main.py", "print('ran')")
    project.write("no-interpreter", "#!/no/such/shell", executable=True)
    assert words in check_fails(project.run(*arguments), code)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [([], 2), (["frobnicate"], 2), (["run"], 125), (["run", "-u", "x.py"], 125), (["run", "-m"], 125)],
)
def test_misuse(arguments, status):
    result = subprocess.run([tools.PYCUDADBG, *arguments], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert "[usage.invalid]" in result.stderr


def test_no_interpreter(project):
    project.python = "/no/python"
    assert "/no/python" in check_fails(project.run("-c", "print('ran')"), "python.not-found")


def test_a_log_that_cannot_be_written(project):
    project.log = Path("/no/folder/log")
    assert "No such file" in check_fails(project.run("-c", "print('ran')"), "output.cannot-write")


@pytest.mark.parametrize("option", ["--json", "--log"])
def test_a_full_disk_is_reported_and_does_not_end_the_program(option):
    command = [tools.PYCUDADBG, "run", "--batch", option, "/dev/full", "-c", "print('ran')"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == "ran\n"
    assert "No space left on device [output.cannot-write]" in result.stderr


def test_no_debugger(project):
    project.debugger = "gdb"
    project.environment["PATH"] = str(project.folder)
    assert "apt install gdb" in check_fails(project.run("-c", "print('ran')"), "debugger.not-found")


def test_a_debugger_that_will_not_start(project):
    project.debugger = project.write("gdb", "#!/bin/sh\necho libncursesw.so.5: cannot open >&2\nexit 127", True)
    assert "libncursesw.so.5" in check_fails(project.run("-c", "print('ran')"), "debugger.will-not-start")


@pytest.mark.parametrize("name", ["gdb", "cuda-gdb"])
def test_a_debugger_has_as_long_to_start_as_the_user_allows(project, name):
    project.environment["PYCUDADBG_DEBUGGER_TIMEOUT"] = "1"
    project.debugger = project.write(name, "#!/bin/sh\nexec tail -f /dev/null", True)
    for result in (project.run("-c", "print('ran')"), project.doctor("--debugger", project.debugger)):
        assert "did not answer in 1 s" in result.finding("debugger.will-not-start")
        assert "raise PYCUDADBG_DEBUGGER_TIMEOUT" in result.stdout + result.stderr


def test_a_debugger_that_dies_before_it_attaches(project):
    project.debugger = project.write("gdb", '#!/bin/sh\necho GNU gdb\n[ "$1" = --version ]', True)
    assert "exited with status 1" in check_fails(project.run("-c", "print('ran')"), "debugger.died")


@pytest.mark.parametrize("target", [["-c", "pass"], ["--", "true"]])
def test_gdb_is_started_once_and_does_not_outlive_the_run(project, target):
    gdb, started = tools.program("gdb"), project.root / "started"
    project.debugger = project.write("wrapper", f'#!/bin/sh\necho $$ >>"{started}"\nexec "{gdb}" "$@"', True)
    assert project.run(*target).status == 0
    (pid,) = started.read_text().split()
    assert not Path("/proc", pid).exists()


def test_a_command_that_starts_no_python(project):
    result = project.run("--", "true")
    assert (result.status, result.codes) == (0, ["launch.no-python"])


def test_an_attach_that_seccomp_refuses(project):
    check_fails(run_under(project, [project.python, "-c", FORBID_PTRACE], "-c", "print('ran')"), "ptrace.seccomp")


def test_an_attach_under_another_tracer(project):
    tracer = [tools.program("strace"), "-f", "-o", os.devnull]
    assert "strace" in check_fails(run_under(project, tracer, "-c", "print('ran')"), "ptrace.already-traced")


def test_no_capability_is_needed(project):
    drop = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    assert len(run_under(project, drop, "-b", at("add"), "-c", "import sample; sample.add(1, 2)").stops) == 1


@pytest.mark.usefixtures("each_debugger")
def test_the_programs_environment_and_gdbinit_do_not_reach_the_debugger(project):
    project.write(".gdbinit", "shell touch pwned")
    for name in ("libreadline.so.8", "libncursesw.so.6", "libtinfo.so.6", "libgmp.so.10", "libcuda.so.1"):
        project.write(f"libraries/{name}", "not a library")
    project.write("site/encodings/__init__.py", "raise SystemExit")
    project.environment |= {
        "HOME": str(project.folder),
        "LD_LIBRARY_PATH": str(project.folder / "libraries"),
        "PYTHONHOME": "/nowhere",
        "PYTHONPATH": str(project.folder / "site"),
    }
    target = ["--", project.python, "-E", "-c", "import sample; sample.containers()"]
    result = project.run("-b", at("containers"), "-x", "print reference", *target)
    assert result.values == [("reference", '"r"')]
    assert not (project.folder / "pwned").exists()


def start_waiting(project):
    run = project.start("-b", at("add"), "-c", WAITS)
    return run, Path(run.expect(r"ready (\S+)\n").group(1)).parent


def test_a_debugger_that_hangs_is_replaced(project):
    project.environment["PYCUDADBG_DEBUGGER_TIMEOUT"] = "2"
    run, folder = start_waiting(project)
    with ending(*children(run.pid)):
        os.kill(child_named(run.pid, "gdb"), signal.SIGSTOP)
        result = run.finish(b"\n")
    assert (result.status, result.codes[0]) == (0, "debugger.hung")
    assert "went on" in result.stdout
    assert not folder.exists()


def test_a_quiet_program_is_no_hang(project):
    project.environment["PYCUDADBG_DEBUGGER_TIMEOUT"] = "1"
    result = project.run("-c", "import signal; signal.signal(14, print); signal.alarm(3); signal.pause()")
    assert (result.status, result.codes) == (0, [])


@pytest.mark.usefixtures("each_debugger")
def test_the_launcher_being_killed_ends_everything(project):
    code = f"import subprocess; child = subprocess.Popen(['sleep', '1000']); {WAITS}"
    run = project.start("-b", at("add"), "--", "sh", "-c", '"$0" -c "$1"; sleep 1000', project.python, code)
    folder = Path(run.expect(r"ready (\S+)\n").group(1)).parent
    (python,) = children(child_named(run.pid, "sh"))
    with ending(*children(run.pid), python, *children(python)):
        run.process.kill()
    assert not folder.exists()


def test_an_installation_can_move_but_must_be_whole(project, monkeypatch):
    prefix = project.root / "moved to: 桌面"
    (prefix / "bin").mkdir(parents=True)
    libraries = tools.PYCUDADBG.resolve().parents[1] / "lib/pycudadbg"
    monkeypatch.setattr(tools, "PYCUDADBG", shutil.copy(tools.PYCUDADBG, prefix / "bin"))
    check_fails(project.run("-c", "print('ran')"), "install.incomplete")
    shutil.copytree(libraries, prefix / "lib/pycudadbg")
    assert len(project.run("-b", at("add"), "-c", "import sample; sample.add(1, 2)").stops) == 1
