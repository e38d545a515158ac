"""Python's breakpoints, steps and expressions in a process that was started normally."""

import os
import signal
from pathlib import Path

import builds
import pytest
import tools
from builds import at, line
from dap_client import Editor, texts, where
from harness import Reader, child_named, commands, ending, user_place

TRAINER = """
import sample, select, sys
def train(step):
    loss = sample.add(step, 1)
    return loss
def watched():
    monitoring = getattr(sys, "monitoring", None)
    return any(monitoring.get_events(tool) for tool in range(6)) if monitoring else False
print("ready")
step = 0
while True:
    step = train(step)
    if select.select([0], [], [], 0)[0]:
        print("answer", eval(input()))
"""


def start(project, code, *flags, **options):
    program = project.bystander(*flags, project.write("main.py", code).name, **options)
    program.expect("ready")
    return program


def answer(program, expression):
    program.say(expression)
    return program.expect(r"answer (.*)\n").group(1)


def once_continued(project, program, *lines):
    """Attaches, gives the commands, and returns when the last of them is about to let the program run."""
    attach = project.start_attach(program.pid, *commands(*lines[:-1], "echo resuming\\n", lines[-1]))
    Reader(attach.process.stderr.fileno()).expect("resuming")
    return attach


@pytest.mark.usefixtures("each_python")
def test_breakpoints_steps_across_languages_and_expressions(project):
    program = start(project, TRAINER)
    script = ["print [step - step for _ in 'ab']", "step", "finish", "finish", "next"]
    result = project.attach("-b", "main.py:3 if step % 7 == 0", *commands(*script), program.pid)
    assert result.codes == []
    places = [user_place(stop) for stop in result.stops]
    assert places[:2] + places[-2:] == [("main.py", 3), ("sample.cpp", 36), ("main.py", 11), ("main.py", 12)]
    assert result.values[0][1] == "[0, 0]"
    assert answer(program, "6 * 7") == "42"


@pytest.mark.usefixtures("each_python")
@pytest.mark.parametrize("thread", ["spin()", "threading.Thread(target=spin).start()"], ids=["main", "other"])
def test_a_loop_that_calls_nothing(project, thread):
    code = f"import threading\ndef spin():\n    print('ready')\n    while True:\n        turn = 1\n{thread}\n"
    result = project.attach("-b", "main.py:5", "-x", "print 20 + 22", start(project, code).pid)
    assert (user_place(result.stops[0]), result.values, result.codes) == (("main.py", 5), [("20 + 22", "42")], [])


@pytest.mark.parametrize(("flags", "scripts"), [((), 1), (("-X", "disable-remote-debug"), 0)])
@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_remote_execution_is_used_where_there_is_one(project, version, flags, scripts):
    project.python = tools.python(version)
    code = """
        import sys
        seen = []
        sys.addaudithook(lambda event, _: "remote_debugger_script" in event and seen.append(event))
        print("ready")
        while True:
            turn = 1
    """
    result = project.attach("-b", "main.py:6", "-x", "print len(seen)", start(project, code, *flags).pid)
    assert result.values == [("len(seen)", str(scripts))]


@pytest.mark.usefixtures("each_debugger")
def test_the_first_stop_is_in_python_where_expressions_run(project):
    program = start(project, "print('ready')\nwhile True:\n    turn = 1\n")
    result = project.attach(program.pid, *commands("print print('hello')", "print sorted({2, 1})"))
    assert (result.stops[0]["reason"], result.stops[0]["detail"]) == ("interrupt", f"attached to process {program.pid}")
    assert (result.values[-1], result.codes) == (("sorted({2, 1})", "[1, 2]"), [])
    assert "hello\n" in [message["text"] for message in result.of("message")]


def test_the_first_stop_is_in_python_though_the_debugger_is_slow_to_meet_the_agent(project):
    dawdle = 'lambda event: "-runtime" in event.new_objfile.filename and time.sleep(3)'
    project.start_gdb_with(f"python import time; gdb.events.new_objfile.connect({dawdle})")
    program = start(project, "print('ready')\nwhile True:\n    turn = 1\n")
    assert project.attach(program.pid, "-x", "print sorted({2, 1})").values == [("sorted({2, 1})", "[1, 2]")]


@pytest.mark.usefixtures("each_python")
def test_one_that_is_blocked_gets_the_agent_before_its_next_line(project):
    program = start(project, "import os\nprint('ready')\nword = os.read(0, 3)\nprint('got', word)\n")
    attach = project.start_attach(program.pid, *commands("echo resuming\\n", "next", "print word.upper()"))
    Reader(attach.process.stderr.fileno()).expect("resuming")
    program.say("hi")
    result = attach.finish()
    assert (user_place(result.stops[-1]), result.values) == (("main.py", 4), [("word.upper()", r"b'HI\n'")])
    program.expect("got")


CROWD = """
import os, sys, threading
def work(name):
    return name
def report():
    seen.clear()
    print("served")
def serve(name):
    while os.read(0, 1):
        work(name)
        turn.wait()
seen = []
turn = threading.Barrier(4, report)
for name in "abcd":
    threading.Thread(target=serve, args=[name], daemon=True).start()
"""


@pytest.mark.usefixtures("each_python")
@pytest.mark.parametrize("other_thread", ["threading.Event().wait()", "while True: pass"], ids=["blocked", "busy"])
def test_no_thread_passes_a_breakpoint_while_the_agent_starts(project, other_thread):
    # With the main thread in the user's C++, the first stop does not wait for the agent.
    project.compile("idle.cpp", '#include <unistd.h>\nextern "C" void idle() { write(1, "ready", 5); pause(); }')
    other = f"threading.Thread(target=exec, args=[{other_thread!r}, globals()], daemon=True).start()\n"
    program = start(project, CROWD + other + "import ctypes\nctypes.CDLL('./libidle.so').idle()")
    wake_crowd = f"shell echo 123 > /proc/{program.pid}/fd/0"
    script = commands("break work if seen.append(name)", "break report", wake_crowd, "continue", "print sorted(seen)")
    for _ in range(2):  # The second finds the agent there.
        assert project.attach(program.pid, *script).values == [("sorted(seen)", "['a', 'b', 'c', 'd']")]
        program.expect("served")


@pytest.mark.usefixtures("each_python")
def test_a_step_ends_at_its_line_while_others_start_the_agent(project):
    program = start(project, CROWD + "print('ready'), os.read(0, 1)\nafter = 1\nthreading.Event().wait()")
    result = project.attach(program.pid, *commands(f"shell echo 1234 > /proc/{program.pid}/fd/0", "next"))
    assert (user_place(result.stops[-1]), result.codes) == (("main.py", 16), [])


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_an_audit_hook_may_wait_for_a_thread_while_the_agent_starts(project, version):
    project.python = tools.python(version)
    code = """
        import queue, sys, threading
        entries = queue.Queue()
        def write_log():
            while entries.get():
                entries.task_done()
        def log(event, arguments):
            if event == "compile":
                entries.put(event)
                entries.join()
        threading.Thread(target=write_log, daemon=True).start()
        sys.addaudithook(log)
        print("ready")
        while True:
            turn = 1
    """
    result = project.attach("-b", "main.py:14", start(project, code).pid)
    assert (user_place(result.stops[0]), result.codes) == (("main.py", 14), [])


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_a_hundred_attaches_leave_it_well(project, version):
    project.python = tools.python(version)
    program = start(project, TRAINER)

    def footprint():
        process = Path(f"/proc/{program.pid}")
        return (process / "maps").read_text().count("pycudadbg"), *(
            len(list((process / n).iterdir())) for n in ("fd", "task")
        )

    seen = set()
    for _ in range(100 if version == "3.14" else 10):
        assert project.attach("-b", "train", "-x", "print 1 + 1", program.pid).values == [("1 + 1", "2")]
        assert answer(program, "watched()") == "False"
        seen.add(footprint())
    assert len(seen) == 1


@pytest.mark.usefixtures("each_python")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_condition_is_tested_once_we_have_left(project, number):
    program = start(project, "tested = []\n" + TRAINER)
    attach = once_continued(project, program, "break train if tested.append(1)", "continue")
    while answer(program, "len(tested)") == "0":
        pass
    with ending(child_named(attach.pid, "gdb"), child_named(attach.pid, "cleanup")):
        attach.process.send_signal(number)
    attach.finish()
    answer(program, "tested.clear()")
    turns = {answer(program, "step") for _ in range(3)}
    assert (len(turns), answer(program, "len(tested), watched()")) == (3, "(0, False)")


def test_being_killed_at_a_stop_or_in_a_step_leaves_it_running(project):
    program = start(project, "import os, sample\nprint('ready')\nwhile True: print('answer', eval(input()))\n")
    for lines in (["step"], ["break main.py:3", "continue"]):
        attach = once_continued(project, program, *lines)
        with ending(child_named(attach.pid, "gdb")):
            attach.process.kill()
        attach.finish()
        assert answer(program, "sample.add(1, 2)") == "3"


def test_a_fork_is_not_stopped_or_harmed(project):
    code = """
        import os
        def work(who):
            return 7
        print("ready")
        input()
        if os.fork() == 0:
            os._exit(work("child"))
        print("status", os.waitstatus_to_exitcode(os.wait()[1]))
        work("parent")
    """
    program = start(project, code)
    attach = project.start_attach(program.pid, *commands("break work", "continue", "print who"))
    Reader(attach.process.stderr.fileno()).expect("Set breakpoint")
    program.say()
    assert attach.finish().values == [("who", "'parent'")]
    program.expect("status 7")


def test_a_call_of_breakpoint_and_an_uncaught_exception(project):
    program = start(project, "print('ready')\ninput()\nbreakpoint()\nraise ValueError('late')\n")
    attach = project.start_attach(program.pid, *commands("echo resuming\\n", "continue", "continue"))
    Reader(attach.process.stderr.fileno()).expect("resuming")
    program.say()
    assert [stop["detail"] for stop in attach.finish().stops[1:]] == ["a call of breakpoint()", "ValueError: late"]


def test_once_we_have_left_breakpoint_starts_pdb_in_the_programs_own_frame(project):
    program = start(project, TRAINER)
    assert project.attach("-b", "train", program.pid).codes == []
    program.say("breakpoint()")
    assert "pycudadbg" not in program.expect(r"> (.*)\n").group(1)


def test_in_other_namespaces(project):
    if not tools.works("unshare", "-rmpf", "true"):
        tools.missing("a kernel with user namespaces")
    hide_us = f'mount -t tmpfs none {tools.PYCUDADBG.resolve().parents[1]}/lib; exec "$@"'
    program = start(project, TRAINER, wrapper=["unshare", "-rmpf", "--kill-child", "sh", "-c", hide_us, "sh"])
    for _ in range(2):  # The second finds a runtime whose file has gone.
        result = project.attach("-b", "train", "-x", "print 1 + 1", child_named(program.pid, "python"))
        assert (result.values, result.codes) == ([("1 + 1", "2")], [])


def test_where_the_agent_cannot_be_loaded_the_cause_is_given_and_the_rest_works(project):
    if not tools.works("unshare", "-rm", "true"):
        tools.missing("a kernel with user namespaces")
    forbid = 'mount -t tmpfs -o noexec none /tmp; exec "$@"'
    code = f"import ctypes\nadd = ctypes.CDLL('{builds.plain()}')\nprint('ready')\nwhile True: turn = 1"
    program = project.bystander("-c", code, wrapper=["unshare", "-rm", "sh", "-c", forbid, "sh"])
    program.expect("ready")
    result = project.attach(program.pid, "-x", "print turn")
    assert "failed to map segment" in result.finding("python.not-controlled")
    assert (result.values, program.process.poll()) == ([("turn", "1")], None)


def test_an_audit_hook_that_refuses_the_agent(project):
    code = """
        import sample, sys
        def guard(event, arguments):
            if event == "compile":
                raise PermissionError("no new code")
        sys.addaudithook(guard)
        print("ready")
        while True:
            sample.add(1, 2)
    """
    program = start(project, code)
    result = project.attach(program.pid, *commands(f"break {at('add')}", "continue", "continue"))
    assert "PermissionError('no new code')" in result.finding("python.not-controlled")
    assert (user_place(result.stops[-1]), program.process.poll()) == (line("add"), None)


@pytest.mark.usefixtures("each_python")
def test_an_agent_that_was_refused_leaves_nothing_watching(project):
    code = """
        import ctypes, sys
        def guard(event, arguments):
            if event == "compile":
                raise PermissionError("no new code")
        sys.addaudithook(guard)
        print("ready")
        input()
        api = ctypes.pythonapi
        api.PyInterpreterState_Get.restype = api._PyInterpreterState_GetEvalFrameFunc.restype = ctypes.c_void_p
        evaluate = api._PyInterpreterState_GetEvalFrameFunc(ctypes.c_void_p(api.PyInterpreterState_Get()))
        print("hooked", evaluate != ctypes.cast(api._PyEval_EvalFrameDefault, ctypes.c_void_p).value)
        tools = range(6) if hasattr(sys, "monitoring") else ()
        print("watching", [tool for tool in tools if sys.monitoring.get_tool(tool) or sys.monitoring.get_events(tool)])
    """
    program = start(project, code)
    result = project.attach(program.pid, *commands(f"shell echo > /proc/{program.pid}/fd/0", "continue"))
    assert "no new code" in result.finding("python.not-controlled")
    program.expect(r"hooked False\nwatching \[\]")


def test_one_that_is_under_run_stays_with_that(project):
    run = project.start(project.write("main.py", "import os\nprint(os.getpid())\nwhile True: turn = 1\n"))
    pid = run.expect(r"(\d+)\n").group(1)
    project.json = project.root / "attach.jsonl"
    project.log = project.root / "attach.log"
    assert "under `pycudadbg run`" in project.attach(pid, "-x", "print turn").finding("python.not-controlled")


def test_in_the_editor(project):
    program = start(project, TRAINER)
    editor = Editor(project)
    editor.request("attach", processId=program.pid, debugger=project.debugger)
    editor.configure({"main.py": [3]})
    frame = editor.wait_for_stop()[0]
    assert (where(frame), list(texts(editor.parts(editor.scope(frame))))) == (("main.py", 3), ["step"])
    assert editor.evaluate(frame, "max(step, -1) - step")["result"] == "0"
    assert where(editor.go("stepIn")[0]) == ("sample.cpp", 36)
    editor.request("disconnect")
    assert answer(program, "6 * 7") == "42"


def test_the_list_has_no_debugger_in_it(project):
    debugger = project.bystander("-c", "import os; os.execvp('gdb', ['gdb', '-q', '-nx', '-ex', 'echo ready\\\\n'])")
    debugger.expect("ready")
    if "/libpython3" not in Path(f"/proc/{debugger.pid}/maps").read_text():
        pytest.skip("this gdb has no Python")
    listed = project.attach().stderr
    assert (f" {os.getpid()} " in listed, f" {debugger.pid} " in listed) == (True, False)
