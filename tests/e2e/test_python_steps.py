"""`step`, `next` and `finish` in pure Python, against what sys.settrace records of the same program."""

import json
import random

import builds
import pytest
import tools
from harness import commands, user_place

# Each event of the program's own frames: what it is, its line, its frame, and the frame of the user's that called it.
RECORDER = """
import dis, json, sys
events, frames = [], []
def number(frame):
    while frame and frame.f_code.co_filename != "flows.py":
        frame = frame.f_back
    frames.append(frame)
    return frame and id(frame)
def trace(frame, event, argument):
    if frame.f_code.co_filename != "flows.py":
        return None
    frame.f_trace_opcodes = True
    if event == "return":
        is_raising = events[-1][0] == "exception" and events[-1][2] == id(frame)
        code = frame.f_code.co_code
        names = [dis.opname[opcode] for opcode in code[frame.f_lasti : frame.f_lasti + 3 : 2]]
        is_yield = names[0] in ("YIELD_VALUE", "RESUME") or names[-1] == "YIELD_FROM"
        event = "yield" if is_yield and not is_raising else "end"
    events.append((event, frame.f_lineno, number(frame), number(frame.f_back)))
    # 3.13 alone runs the end of a `for` without telling a tracer.
    if event == "end" and sys.version_info[1] == 13 and (caller := frame.f_back).f_code.co_name == "main":
        if dis.opname[caller.f_code.co_code[caller.f_lasti]] == "FOR_ITER":
            events.append(("opcode", caller.f_lineno, number(caller), number(caller.f_back)))
    return trace
code = compile(open("flows.py").read(), "flows.py", "exec")
sys._getframe().f_trace_opcodes = True
sys.settrace(trace)
exec(code, {"__name__": "__main__"})
sys.settrace(None)
print(json.dumps(events))
"""


def next_stop(events, position, command):
    """The index of the event at which the command should end, if it does."""
    awaited, has_left = events[position][2], False
    for index, (event, line, frame, caller) in enumerate(events[position + 1 :], position + 1):
        if event == "line" and (command == "step" or (command == "next" and frame == awaited)):
            return index
        if has_left and frame == awaited and event in ("line", "opcode") and line:
            return index
        if event == "end" and frame == awaited:
            awaited, has_left = caller, True
    return None


def walk(events, seed, weights):
    """Seeded commands that last to the program's end, and the line that each should reach."""
    generator, script = random.Random(seed), []
    position = next(index for index, event in enumerate(events) if event[0] == "line")
    lines = [events[position][1]]
    while True:
        is_outer = events[position][3] is None or events[position][3] == events[0][2]
        command = "step" if is_outer else generator.choices(["step", "next", "finish"], weights)[0]
        script.append(command)
        if (position := next_stop(events, position, command)) is None:
            return script, lines
        lines.append(events[position][1])


@pytest.mark.parametrize(("seed", "weights"), [(0, (1, 0, 0)), (1, (0, 1, 0)), (2, (3, 3, 1)), (3, (2, 1, 2))])
def test_steps_visit_the_lines_that_settrace_records(project, each_python, seed, weights):
    project.add(builds.PROGRAMS / "flows.py")
    output, record = tools.output("env", "-C", project.folder, project.python, "-c", RECORDER).splitlines()
    script, lines = walk(json.loads(record), seed, weights)
    result = project.run("-b", "flows.py:1", *commands(*script), "flows.py")
    assert [user_place(stop)[1] for stop in result.stops] == lines
    assert (result.stdout, result.codes, len(lines) > 50) == (output + "\n", [], True)


def test_next_keeps_to_its_frame_while_other_threads_run_the_same_code(project, each_python):
    project.write(
        "main.py",
        """
        import threading, time
        def work(is_main):
            total = 1
            time.sleep(0.001)
            total += helper()
            return total
        def helper():
            return 2
        def spin():
            while True:
                work(False)
        for _ in range(3):
            threading.Thread(target=spin, daemon=True).start()
        print(work(True))
        """,
    )
    script = commands("delete", "next", "next", "step", "finish", "next", "print total", "next")
    result = project.run("-b", "work if is_main", *script, "main.py")
    assert [user_place(stop)[1] for stop in result.stops] == [3, 4, 5, 8, 5, 6, 14]
    assert {stop["tid"] for stop in result.stops} == {result.stops[0]["pid"]}
    assert (result.stops[4]["detail"], result.values, result.stdout) == ("returned 2", [("total", "3")], "3\n")


def test_a_count_and_an_outer_frame(project):
    project.add(builds.PROGRAMS / "flows.py")
    script = commands("delete", "step 4", "up 2", "finish")
    result = project.run("-b", "factorial", *script, "flows.py")
    assert [user_place(stop)[1] for stop in result.stops] == [8, 8, 65]
    assert result.stops[2]["detail"] == "returned 6"


def test_stepping_goes_on_from_ctrl_c_in_a_loop_that_calls_nothing(project, each_python):
    project.write(
        "main.py", "is_stuck = print('spinning') or True\nwhile is_stuck:\n    is_stuck = True\nprint('free')"
    )
    terminal = project.on_terminal("main.py")
    terminal.enter("continue")
    terminal.expect("spinning")
    terminal.type("\x03")
    terminal.enter("tbreak main.py:3")
    terminal.enter("continue")
    terminal.enter("next")
    terminal.expect(r"-> +2 ")
    terminal.enter("print is_stuck = False")
    terminal.enter("next")
    terminal.expect(r"-> +4 ")
