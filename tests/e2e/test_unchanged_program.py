"""A program does under the debugger what it does without it."""

import fake_cuda
import pytest
import tools
from harness import commands, user_place

RECURSION = """
    import sys, threading
    sys.setrecursionlimit(10**6)
    def bottom():
        return 0
    def in_thread():
        thread = threading.Thread(target=bottom); thread.start(); thread.join()
        return 0
    def down(depth, last):
        return 1 + down(depth - 1, last) if depth else last()
    print(down(40_000, {}))
    print("end")
"""


@pytest.mark.parametrize("last", ["bottom", "in_thread"])
def test_recursion_that_python_3_11_allows_keeps_its_breakpoints(project, last):
    project.python = tools.python("3.11")
    project.write("main.py", RECURSION.format(last))
    script = commands("continue", "print down(40_000, int)", "continue")
    result = project.run("-b", "bottom", "-b", "main.py:11", *script, "main.py")
    assert [user_place(stop) for stop in result.stops] == [("main.py", 4), ("main.py", 11)]
    assert (result.stdout, result.values[0][1], result.status) == ("40000\nend\n", "40000", 0)


@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_a_program_may_use_any_tool_id_of_sys_monitoring(project, version):
    project.python = tools.python(version)
    project.write(
        "main.py",
        """
        from sys import monitoring
        def work():
            return 1
        print([monitoring.get_tool(tool) for tool in range(6)])
        lines = []; note = lambda _, line: lines.append(line)
        for tool in (4, 3, 0, 5, 2):
            monitoring.use_tool_id(tool, "mine")
            assert (monitoring.get_events(tool), monitoring.get_local_events(tool, work.__code__)) == (0, 0)
            assert monitoring.register_callback(tool, monitoring.events.LINE, note) is None
            monitoring.set_local_events(tool, work.__code__, monitoring.events.LINE)
            work()
        print(len(lines))
        monitoring.use_tool_id(1, "the last")
        monitoring.free_tool_id(1)
        print("end")
        """,
    )
    result = project.run("-b", "main.py:3", "-b", "main.py:15", *commands(*["continue"] * 6), "main.py")
    assert result.stdout == f"{[None] * 6}\n15\nend\n"
    assert [user_place(stop)[1] for stop in result.stops] == [3] * 5 + [15]
    assert result.codes == ["python.not-controlled"]


def test_ctrl_c_before_an_expression_has_begun_does_not_kill_the_program(project):
    """The program's audit hook holds the agent up as it prepares for its first expression."""
    project.write(
        "main.py",
        """
        import os, sys
        def hold_up(event, _arguments):
            if event == "compile" and not held:
                held.append(os.system("echo be''gun; head -c1 gate"))
        held = []
        os.mkfifo("gate")
        sys.addaudithook(hold_up)
        print("the", "end")
        """,
    )
    terminal = project.on_terminal("-b", "main.py:8", "main.py")
    terminal.enter("print 1 + 1")
    terminal.expect("begun")
    terminal.type("\x03")
    terminal.expect("still inside the expression")
    (project.folder / "gate").write_text("x")
    terminal.enter("continue")
    terminal.expect("the end")
    assert terminal.status() == 0


CAPTURES = {
    "it is invalidated": ("driver.pretend_capture_fails(901); driver.cuStreamEndCapture(0x70, 0)", 1),
    "its stream is destroyed": ("driver.cuStreamDestroy_v2(0x70)", 1),
    "the wrong thread ends it": ("driver.pretend_capture_fails(908); driver.cuStreamEndCapture(0x70, 0)", 0),
}


@pytest.mark.parametrize(("ending", "waits"), CAPTURES.values(), ids=CAPTURES)
@pytest.mark.parametrize("begin", ["cuStreamBeginCapture_v2", "cuStreamBeginRecaptureToGraph"])
def test_launches_block_once_a_capture_is_over_and_not_before(project, begin, ending, waits):
    fake_cuda.install(project)
    project.debugger = tools.program("cuda-gdb")
    program = f"""
        driver.{begin}(0x70, 0)
        launch(SCALE, 4, 0x70)
        print(driver.count_stream_waits())
        {ending}
        launch(SCALE, 4, 0x80)
        print(driver.count_stream_waits())
    """
    assert project.run("-b", "scale_kernel", fake_cuda.script(project, program)).stdout == f"0\n{waits}\n"
