"""How sessions of `pycudadbg dap` start and end, on good days and bad."""

import json
import os
import pty
import random
import signal
import subprocess
import tempfile
from pathlib import Path

import builds
import pytest
import tools
from dap_client import Client, Editor, texts, where
from harness import DEADLINE, Reader, ending, wait_until

SELF_PORTRAIT = """
import json, os, sys
print(json.dumps([sys.argv[1:], os.getcwd(), sys.flags.optimize, *map(os.environ.get, "ABCDE"), sys.stdin.read()]))
sys.stderr.buffer.write("桌".encode()[:1]); sys.stderr.flush(); sys.stderr.buffer.write("桌".encode()[1:])
sys.exit(3)
"""
WAITS = "import os, time\nprint(os.getpid(), 'waits')\ntime.sleep(9999)"


def test_the_attributes_reach_the_program(project):
    project.write("sub dir/portrait.py", SELF_PORTRAIT)
    project.write(
        "sub dir/.env", '\ufeff# A comment.\r\nexport A = "one\\n${E}" # More.\r\nB=two # More.\r\nC=lost\r\n'
    )
    project.environment |= {"D": "unset", "E": "kept"}
    editor = Editor(project)
    given = {"module": "portrait", "args": ["a b", "$x"], "cwd": "sub dir", "envFile": ".env", "pythonArgs": ["-O"]}
    editor.request("launch", **editor.attributes(**given, env={"C": "三", "D": None}))
    editor.configure()
    assert (editor.exit_code(), editor.output("stderr")) == (3, "桌")
    folder = str(project.folder / "sub dir")
    assert json.loads(editor.output("stdout")) == [["a b", "$x"], folder, 1, "one\nkept", "two", "三", None, "kept", ""]


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({}, '"program" must be given'),
        ({"program": "main.py", "args": "a b"}, '"args" must be a list'),
        ({"program": "nothing.py"}, "nothing.py"),
        ({"program": "main.py", "python": "/nonexistent"}, "python.not-found"),
        ({"program": "main.py", "cwd": "/nonexistent"}, '"cwd"'),
        ({"program": "main.py", "envFile": "main.py"}, "line 1"),
    ],
)
def test_a_wrong_attribute_is_named_and_another_launch_can_follow(project, attributes, words):
    project.write("main.py", "print('ran')")
    editor = Editor(project)
    assert words in editor.refused("launch", **attributes)["message"]
    editor.launch()
    assert editor.exit_code() == 0


def test_the_integrated_terminal_has_the_programs_input_output_and_ctrl_c(project):
    project.write(
        "main.py",
        "import os\nprint(input('Name? ').upper(), os.isatty(1))\n"
        "try:\n print('More? ')\n while True: abs(0)\nexcept KeyboardInterrupt: print('bye')",
    )
    master, device = pty.openpty()
    project.cleanup.callback(lambda: [os.close(each) for each in (master, device)])
    editor = Editor(project, supportsRunInTerminalRequest=True)
    editor.begin("launch", **editor.attributes(program="main.py", console="integratedTerminal"))
    lender = editor.serve_terminal(["setsid", "--ctty"], stdin=device, stdout=device, stderr=device)
    editor.configure()
    terminal = Reader(master)
    terminal.expect(r"Name\? ")
    os.write(master, b"ada\n")
    terminal.expect(r"ADA True\s+More\? ")
    os.write(master, b"\x03")
    terminal.expect("bye")
    assert (editor.exit_code(), lender.wait(DEADLINE)) == (0, 0)


def test_an_editor_that_gives_no_terminal(project):
    editor = Editor(project, supportsRunInTerminalRequest=True)
    launch = editor.begin("launch", code="pass", console="integratedTerminal")
    asked = editor.wait_for(type="request", command="runInTerminal")
    editor.send(type="response", command="runInTerminal", request_seq=asked["seq"], success=False)
    assert "dap.no-terminal" in editor.response(launch)["message"]


def test_it_builds_first_with_progress(package_project):
    subprocess.run([tools.PYCUDADBG, "new", "pybind11", package_project.folder], check=True)
    editor = Editor(package_project, supportsProgressReporting=True)
    editor.launch({"module.cpp": [7]}, program="example.py", build=True)
    assert where(editor.wait_for_stop()[0])[0] == "module.cpp"
    progress = [each for each in editor.received if each.get("event", "").startswith("progress")]
    assert (progress[0]["event"], progress[-1]["event"]) == ("progressStart", "progressEnd")
    assert "compiling module.cpp" in [each["body"].get("message") for each in progress]


def test_entry_other_packages_and_running_without_debugging(project):
    project.write("main.py", "import json\njson.dumps(1)")
    editor = Editor(project)
    editor.launch(stopOnEntry=True, justMyCode=False)
    assert (where(editor.wait_for_stop()[0]), editor.stop["reason"]) == (("main.py", 1), "entry")
    editor.go("next")
    assert editor.go("stepIn")[0]["name"] == "dumps"
    undebugged = Editor(project)
    undebugged.launch({"main.py": [2]}, noDebug=True)
    assert undebugged.exit_code() == 0


def test_restart_keeps_the_breakpoints(project):
    project.write("main.py", "import os, sys\npid, word = os.getpid(), sys.argv[1]\npass")
    editor = Editor(project)
    editor.launch({"main.py": [3]}, args=["first"])
    pid = int(texts(editor.parts(editor.scope(editor.wait_for_stop()[0])))["pid"])
    with ending(pid):
        editor.request("restart", arguments=editor.attributes(program="main.py", args=["second"]))
    assert texts(editor.parts(editor.scope(editor.wait_for_stop()[0])))["word"] == "'second'"
    assert "terminated" not in [each.get("event") for each in editor.received]


def leave(editor, how):
    if how in ("terminate", "disconnect"):
        editor.request(how)
        editor.event("terminated")
    elif how == "the editor dies":
        editor.adapter.stdin.close()
        editor.adapter.stdout.close()
    else:
        editor.adapter.send_signal(signal.Signals[how])


WAYS_TO_LEAVE = ["terminate", "disconnect", "the editor dies", "SIGTERM", "SIGKILL"]


@pytest.mark.parametrize("how", WAYS_TO_LEAVE)
@pytest.mark.parametrize("is_evaluating", [False, True])
def test_a_launched_program_ends_with_the_session(project, how, is_evaluating):
    project.write("main.py", WAITS)
    editor = Editor(project)
    editor.launch({"main.py": [3] if is_evaluating else []})
    editor.expect_output("waits")
    if is_evaluating:
        editor.wait_for_stop()
        editor.begin("evaluate", expression="os.system('echo begun; exec sleep 9999')", context="repl")
        editor.expect_output("begun")
    with ending(int(editor.output("stdout").split()[0]), *([] if how == "terminate" else [editor.adapter.pid])):
        leave(editor, how)


@pytest.mark.parametrize("how", WAYS_TO_LEAVE)
def test_an_attached_program_runs_on(project, how):
    program = project.bystander("-c", "import sample\nprint('ready')\nwhile True: print(sample.add(int(input()), 1))")
    program.expect("ready")
    editor = Editor(project)
    editor.request("attach", processId=str(program.pid), debugger=project.debugger)
    editor.configure({builds.PROGRAMS / "sample.cpp": [builds.line("add")[1]]})
    assert editor.event("breakpoint")["breakpoint"]["verified"]
    program.say(41)
    assert texts(editor.parts(editor.scope(editor.wait_for_stop()[0])))["left"] == "41"
    leave(editor, how)
    program.expect("42")
    program.say(1)
    program.expect("2")


def test_a_breakpoint_that_is_set_as_an_attached_program_runs_is_known_to_the_cleanup_process(project):
    """It frees the GPU of a killed cuda-gdb's breakpoints, unless this marker says that there were none."""
    scratch = Path(project.cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
    project.environment["TMPDIR"] = str(scratch)
    program = project.bystander("-c", "import sample\nprint('ready')\nwhile True: sample.add(int(input()), 1)")
    program.expect("ready")
    editor = Editor(project)
    editor.request("attach", processId=str(program.pid), debugger=project.debugger)
    editor.configure({builds.PROGRAMS / "sample.cpp": [builds.line("add")[1]]})
    editor.event("breakpoint")
    program.say(1)
    editor.wait_for_stop()
    editor.set_breakpoints(builds.PROGRAMS / "sample.cpp")
    editor.request("continue", threadId=program.pid)
    wait_until(lambda: any(scratch.rglob("runs-free")))
    editor.set_breakpoints(builds.PROGRAMS / "sample.cpp", builds.line("add")[1])
    assert not any(scratch.rglob("runs-free"))


def test_requests_out_of_order_are_refused(project):
    client = Client([tools.PYCUDADBG, "dap"], project.cleanup)
    assert "`initialize` must come first" in client.refused("launch", code="pass")["message"]
    client.request("initialize")
    for command in ("initialize", "continue", "pause", "restart", "goto", "scopes", "setBreakpoints"):
        client.refused(command, threadId=1)
    client.request("configurationDone")
    client.request("launch", code="import time; time.sleep(9999)")
    client.refused("attach", processId=1)
    client.request("disconnect")
    assert client.adapter.wait(DEADLINE) == 0


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b'{"seq": "1"}', b'{"a": "\\u0000"}', b"[" * 10**6])
def test_a_malformed_body_gets_an_error(project, body):
    editor = Editor(project)
    editor.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    assert "dap.malformed" in editor.response(0)["message"]
    assert editor.request("threads") == {"threads": []}


@pytest.mark.parametrize(
    "header", [b"Content-Length: 99999999999\r\n\r\n", b"Content-Length: -1\r\n\r\n", b"GET /\r\n\r\n", b"x" * 5000]
)
def test_a_malformed_header_ends_the_session_cleanly(project, header):
    project.write("main.py", WAITS)
    editor = Editor(project)
    editor.launch()
    editor.expect_output("waits")
    with ending(int(editor.output("stdout").split()[0])):
        editor.write(header)
    editor.event("terminated")
    assert (editor.adapter.wait(DEADLINE), "dap.malformed" in editor.output("important")) == (1, True)


def test_no_input_at_all():
    assert subprocess.run([tools.PYCUDADBG, "dap"], stdin=subprocess.DEVNULL, timeout=DEADLINE).returncode == 0


def test_any_arguments_get_exactly_one_response(project):
    project.write("main.py", "import sample\nnumbers = [1, 2]\nsample.containers()")
    editor = Editor(project)
    editor.launch({builds.PROGRAMS / "sample.cpp": [builds.line("containers")[1]]})
    editor.wait_for_stop()
    commands = [
        "stackTrace",
        "scopes",
        "variables",
        "setVariable",
        "evaluate",
        "completions",
        "exceptionInfo",
        "setGpuFocus",
        "cancel",
    ]
    commands += ["setBreakpoints", "setFunctionBreakpoints", "setExceptionBreakpoints"]
    keys = [
        "threadId",
        "frameId",
        "variablesReference",
        "name",
        "value",
        "expression",
        "context",
        "start",
        "count",
        "levels",
        "startFrame",
        "filter",
    ]
    keys += ["source", "breakpoints", "filters", "text", "focus", "requestId"]
    values = [None, True, -1, 0, 1, 1, 2, 3, 2**40, 1.5, "", "numbers", "repl", "{", "a\nb", editor.thread, [], [1], {}]
    values += [{"path": "/x.py"}, [{"line": -1}, {"name": ":"}, {"line": 1, "condition": 2}]]
    generator = random.Random(1)
    for _ in range(1000):
        editor.response(
            editor.begin(
                generator.choice(commands),
                **{key: generator.choice(values) for key in keys if generator.random() < 0.6},
            )
        )
    assert [each for each in editor.unread if each["type"] == "response"] == []
    assert editor.request("stackTrace", threadId=editor.thread)["totalFrames"] > 3
