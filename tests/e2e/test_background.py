"""Jobs that outlive their command, and `send`."""

import os
import re
import signal
from pathlib import Path

import pytest
from builds import at, line
from harness import commands, ending, user_frames, user_place, wait_until
from jobs import LONGEST_ANSWER, locals_in, printed

COUNTING = """
import sample, sys
def work(turn):
    print("turn", turn)
    print("warned", file=sys.stderr)
    total = sample.add(turn, 40)
    return total
for turn in range(3):
    work(turn)
sys.exit(7)
"""
# It runs until there is a file named `go`.
GATED = """
import os, sample, time
print("started")
while not os.path.exists("go"):
    time.sleep(0.01)
total = sample.add(1, 2)
print("last words")
raise SystemExit(3)
"""
ENDLESS = "print (open('begun', 'w').close(), [0 for _ in iter(int, 1) if False])"


@pytest.fixture(autouse=True)
def programs(project):
    project.write("main.py", COUNTING)
    project.write("gated.py", GATED)


@pytest.mark.usefixtures("each_debugger")
def test_a_stop_comes_with_its_stack_source_locals_and_output(jobs):
    result = jobs.run("-b", at("add"), "main.py")
    (stop,) = result.stops
    assert (result.status, user_place(stop), user_frames(stop)[-2][1]) == (0, line("add"), "work")
    assert (locals_in(result)["right"], printed(result), printed(result, "stderr")) == ("40", "turn 0\n", "warned\n")
    assert result.of("source")[0]["current_line"] == line("add")[1]
    for part in ("stdout| turn 0", "stderr| warned", "work at main.py:5", "const long sum =", "right = 40", "1 h"):
        assert part in result.stdout
    (job,) = jobs.list()
    assert (job["name"], job["pid"], job["state"], job["command"]) == ("main", stop["pid"], "stopped", "main.py")

    result = jobs.send("print left", "continue", "print left")
    assert (result.status, result.values, printed(result)) == (0, [("left", "0"), ("left", "1")], "turn 1\n")
    assert [record["text"] for record in result.of("command")] == ["print left", "continue", "print left"]
    assert jobs.send("print right").stdout == "right = 40\n"

    with ending(job["pid"], job["server_pid"]):
        result = jobs.send("delete", "continue", "print left")
    assert (result.status, result.of("ended")[0]["status"], result.codes) == (0, 7, ["command.never-ran"])
    assert (printed(result), jobs.list(), list(jobs.folder.iterdir())) == ("turn 2\n", [], [])


def test_with_no_breakpoint_it_stops_at_the_start_and_quit_ends_it(jobs):
    assert jobs.run("main.py").stops[0]["reason"] == "entry"
    assert jobs.send("quit").status == 0
    assert jobs.processes() == {}
    result = jobs.send("bt")
    assert (result.status, result.codes) == (1, ["job.not-found"])


def test_a_program_that_ends_first_gives_its_status(jobs):
    result = jobs.run("-b", "main.py:100", "main.py")
    assert (result.status, result.records[-1], jobs.list()) == (7, {"type": "exit", "status": 7}, [])
    assert result.codes == ["breakpoint.never-hit"]


def test_a_job_that_cannot_start_says_why(jobs):
    result = jobs.run("missing.py")
    assert (result.status, len(result.codes), "missing.py" in result.stdout, jobs.list()) == (125, 1, True, [])


def test_redirected_input_is_the_programs(jobs):
    assert printed(jobs.run("-b", "nowhere", "-c", "print(input())", input="next\n")) == "next\n"


def test_a_running_program_takes_breakpoints_and_can_be_waited_for(project, jobs):
    result = jobs.run("-b", "gated.py:100", "gated.py", timeout=0)
    assert (result.status, len(result.of("running")), jobs.states()) == (0, 1, {"gated": "running"})
    result = jobs.send("wait", "print 1", timeout=0.1)
    assert (result.status, len(result.of("running")), result.codes) == (0, 1, ["command.never-ran"])
    assert "Not bound yet: breakpoint 1 (gated.py:100)" in result.stdout
    result = jobs.send("print 1")
    assert (result.status, result.codes) == (1, ["command.not-stopped"])
    assert jobs.send(f"break {at('add')}").status == 0
    project.write("go", "")
    result = jobs.send("wait", "print right")
    assert (user_place(result.stops[0]), result.values) == (line("add"), [("right", "2")])
    again = jobs.send("set var right = 5", "up", "wait", "print left")
    assert (again.stops, locals_in(again)["right"], again.values) == (result.stops, "5", [("left", "1")])


def test_the_x_commands_wait_for_the_first_stop(project, jobs):
    assert jobs.run("-b", at("add"), *commands("print right"), "gated.py", timeout=0).values == []
    project.write("go", "")
    assert jobs.send("wait").values == [("right", "2")]


def test_interrupt_stops_a_loop_and_wakes_another_that_waits(jobs):
    jobs.run("-c", "import sample\nsample.spin()")
    heard = printed(jobs.send("continue", timeout=0))
    while "spinning" not in heard:
        heard += printed(jobs.send("wait", timeout=0.1))
    waiting = jobs.begin_send("wait")
    (stop,) = jobs.send("interrupt").stops
    assert (stop["reason"], user_place(stop)) == ("interrupt", line("spin"))
    assert waiting.finish().stdout.startswith("Interrupted")


def test_interrupt_breaks_commands_that_always_continue(jobs):
    jobs.run("-b", at("add"), "-c", "import sample\nwhile True: sample.add(1, 2)")
    assert jobs.send("commands", "continue", "end", "continue", timeout=0.2).of("running")
    assert jobs.send("interrupt", "print 6 * 7").values == [("6 * 7", "42")]


@pytest.mark.parametrize("way", ["interrupt", "kill", "quit"])
def test_an_endless_expression_can_be_left(project, jobs, way):
    jobs.run("-b", "main.py:3", "main.py")
    if way == "kill":
        sender = jobs.begin_send(ENDLESS)
    else:
        assert "still busy" in jobs.send(ENDLESS, timeout=0.1).stdout
    wait_until((project.folder / "begun").exists)
    if way == "kill":
        sender.process.kill()
    else:
        assert jobs.send(way).status == 0
    assert jobs.send("print turn").values == ([] if way == "quit" else [("turn", "0")])
    assert jobs.states() == ({} if way == "quit" else {"main": "stopped"})


@pytest.mark.parametrize("command", ["wait", "bt"])
def test_an_end_that_nobody_saw_is_kept_with_no_process(project, jobs, command):
    jobs.run("-b", "gated.py:100", "gated.py", timeout=0)
    project.write("go", "")
    jobs.wait_for_no_process()
    assert (jobs.states(), jobs.states()) == ({"gated": "ended"}, {})
    result = jobs.send(command)
    assert (result.of("ended")[0]["status"], printed(result)) == (3, "started\nlast words\n")
    assert (result.status, "job.ended" in result.codes) == ((0, False) if command == "wait" else (1, True))
    assert list(jobs.folder.iterdir()) == []


def test_several_jobs_need_names(jobs):
    for arguments in ([], [], ["--name", "third"]):
        jobs.run(*arguments, "main.py")
    assert jobs.states() == {"main": "stopped", "main-2": "stopped", "third": "stopped"}
    result = jobs.send("quit")
    assert (result.status, "main-2" in result.finding("job.ambiguous")) == (1, True)
    result = jobs.run("--name", "third", "main.py")
    assert (result.status, result.codes) == (125, ["job.name-taken"])
    assert jobs.send("--name", "fourth", "bt").codes == ["job.not-found"]
    jobs.send("--name", "main-2", "quit")
    assert sorted(jobs.states()) == ["main", "third"]


def test_each_client_has_its_own_focus_and_hears_each_stop(jobs):
    jobs.run("-b", at("add"), "main.py")
    jobs.send("--client", "other", "up 2", "display turn")
    assert jobs.send("print right").values == [("right", "40")]
    assert jobs.send("--client", "other", "print turn").values == [("turn", "0")]
    assert jobs.send("break main.py:6", "continue").values == []
    result = jobs.send("--client", "other", "print total")
    assert (user_place(result.stops[0]), result.values) == (("main.py", 6), [("turn", "0"), ("total", "40")])


def test_a_stop_that_is_over_is_marked_and_comes_before_later_output(jobs):
    jobs.run("-b", at("add"), "-c", "import sample\nfor n in 0, 1: sample.add(n, 2)\nsample.spin()")
    jobs.send("--client", "other", "continue", "delete")
    heard = jobs.send("--client", "other", "continue", timeout=0).stdout
    while "spinning" not in heard:
        heard = jobs.send("--client", "other", "wait", timeout=0.1).stdout
    result = jobs.send("wait", timeout=0)
    assert re.search(r"left = 1.*gone on from that stop.*stdout\| spinning.*still running", result.stdout, re.DOTALL)
    assert len(result.of("resumed")) == 1


def test_files_are_taken_from_the_senders_folder(project, jobs):
    jobs.run("-b", at("add"), "main.py")
    folder = project.write("below/commands", "save breakpoints saved\nsave &right@1 right.npy").parent
    assert jobs.call("send", "source commands", cwd=folder).status == 0
    assert {path.name for path in folder.iterdir()} == {"commands", "saved", "right.npy"}


@pytest.mark.parametrize("variable", ["n", "q", "i"])
def test_a_command_that_lost_its_quotes_does_no_harm(jobs, variable):
    jobs.run("-b", at("add"), "main.py")
    result = jobs.send("print", variable)
    assert (result.codes, "quote" in result.stdout) == (["command.bad-arguments", "command.never-ran"], True)
    assert user_place(jobs.send("wait").stops[0]) == line("add")


def test_each_client_keeps_to_its_own_process(jobs):
    jobs.run("-b", at("add"), "-c", "import os, sample\nos.wait() if os.fork() else sample.add(1, 2)")
    parent = jobs.send("process 1").stops[0]["pid"]
    assert jobs.send("--client", "other", "process 2", "print right").values == [("right", "2")]
    assert jobs.send("bt").of("stack")[0]["pid"] == parent
    assert jobs.send("--client", "other", "bt").of("stack")[0]["pid"] != parent


def test_requests_at_the_same_time_each_get_their_own_answer(jobs):
    jobs.run("-b", at("add"), "main.py")
    senders = [jobs.begin_send(f"print right + {number}") for number in range(12)]
    assert [sender.finish().stdout for sender in senders] == [f"right + {n} = {40 + n}\n" for n in range(12)]


def test_each_kind_of_failure_has_its_own_code(project, jobs):
    jobs.run("-b", at("add"), "main.py")
    codes = {
        "frobnicate": "command.unknown",
        "bt sideways": "command.bad-arguments",
        "print nowhere": "command.bad-expression",
        "print *(int*)8": "command.unreadable",
        "frame 900": "command.not-found",
        "delete 9": "command.not-found",
        "detach": "command.not-possible",
        "record": "command.not-possible",
        "break main.py:0": "breakpoint.invalid",
    }
    results = {command: jobs.send(command) for command in codes}
    assert {command: (each.status, *each.codes) for command, each in results.items()} == {
        command: (1, code) for command, code in codes.items()
    }
    (finding,) = project.run("-b", at("add"), "-x", "frame 900", "main.py").of("finding")
    assert (finding["code"], finding["reason"]) == ("command.failed", "command.not-found")


def test_after_a_failure_the_program_is_looked_at_but_not_moved(jobs):
    jobs.run("-b", at("add"), "main.py")
    result = jobs.send("break main.py:0", "print left", "continue", "print right")
    assert (result.status, result.values, result.stops) == (1, [("left", "0")], [])
    assert "`continue`, `print right`" in result.finding("command.never-ran")
    assert (jobs.send("break main.py:0", "next", "quit").status, jobs.list()) == (1, [])


def test_a_block_ends_with_its_request(jobs):
    jobs.run("-b", at("add"), "main.py")
    jobs.send("commands 1", "print left")
    assert jobs.send("continue").values == [("left", "1")]


def test_every_listing_is_data_too(project, jobs):
    pid = jobs.run("-b", f"{at('add')} if left == 0", "main.py").stops[0]["pid"]
    jobs.send("display/x right", "hits 1 >= 2", "commands 1", "bt", "end")
    result = jobs.send("info breakpoints", "list main.py:2,3", "info threads", "info display", "info shared sample")
    file, number = line("add")
    assert result.of("breakpoint") == [
        {"type": "breakpoint", "number": 1, "location": at("add"), "enabled": True, "temporary": False, "bound": True}
        | {"hits": 1, "file": file, "line": number, "condition": "left == 0", "hit_condition": ">= 2"}
        | {"commands": ["bt"]}
    ]
    (source,) = result.of("source")
    assert (source["file"], source["lines"][0]) == (
        str(project.folder / "main.py"),
        {"line": 2, "text": "def work(turn):"},
    )
    (thread,) = result.of("thread")
    assert (thread["tid"], thread["focus"], thread["frame"]["line"]) == (pid, True, number)
    assert result.of("display") == [{"type": "display", "number": 1, "format": "/x", "expression": "right"}]
    assert [(Path(each["file"]).name, each["debug_info"]) for each in result.of("library")] == [("sample.so", True)]
    result = jobs.send("bt full", "save &right@1 right.npy")
    assert [each["frame"]["function"] for each in result.of("frame")][-2:] == ["work", "<module>"]
    assert result.of("saved") == [
        {"type": "saved", "file": str(project.folder / "right.npy"), "shape": [1], "dtype": "int64"}
    ]


def test_a_huge_stop_is_cut_and_the_rest_can_be_asked_for(project, jobs):
    functions = "".join(f"def level_{n}():\n    level_{n + 1}()\n" for n in range(300))
    variables = "".join(f"    name_{n} = 'é' * 150\n" for n in range(200))
    script = f"{functions}def level_300():\n{variables}    breakpoint()\n    pass\n"
    project.write("main.py", script + "for n in range(5000): print('line', n)\nlevel_0()")
    result = jobs.run("-b", "nowhere", "main.py")
    assert len(result.stdout.encode()) < LONGEST_ANSWER
    for kept in ("stdout| line 4999\n", "level_300 at", "<module> at", "breakpoint()", "name_0 =", "name_199 ="):
        assert kept in result.stdout
    assert len(locals_in(result)) == 200
    assert printed(result) == "".join(f"line {n}\n" for n in range(5000))[result.of("output")[0]["omitted"] :]

    cuts = re.findall(r"\[Cut: .* `more (\d+)` to `more (\d+)`", result.stdout)
    for (first, last), wanted in zip(cuts, ("stdout| line 0\n", "level_150 at", "name_100 ="), strict=True):
        pages = [jobs.send(f"more {page}").stdout for page in range(int(first), int(last) + 1)]
        assert (wanted in "".join(pages), max(len(page.encode()) for page in pages) < LONGEST_ANSWER) == (True, True)
    assert jobs.send("more 1000").codes == ["command.bad-arguments"]
    assert "level_150 at" in jobs.send("--all", "bt").stdout


def test_what_the_last_answer_cut_outlasts_the_job(jobs):
    assert "stdout| 0\n" not in jobs.run("-b", "nowhere", "-c", "for n in range(9000): print(n)").stdout
    assert (jobs.send("more").stdout[:10], jobs.list()) == ("stdout| 0\n", [])


def test_attach_leaves_the_program_running(project, jobs):
    program = project.bystander("gated.py")
    program.expect("started")
    assert jobs.start("attach", program.pid).stops[0]["pid"] == program.pid
    assert jobs.send("print sample.__name__").values == [("sample.__name__", "'sample'")]
    assert jobs.send("quit").status == 0
    project.write("go", "")
    assert program.process.wait() == 3


def test_catch_and_then_inspect(project, jobs):
    project.write("gated.py", GATED.replace("sample.add(1, 2)", "sample.crash(0)"))
    assert jobs.start("catch", "gated.py", timeout=0).of("running")
    assert jobs.send("bt").codes == ["command.not-possible"]
    project.write("go", "")
    result = jobs.send("wait")
    (stop,) = result.stops
    assert (user_place(stop), result.of("ended")[0]["signal"]) == (line("segfault"), "SIGSEGV")

    result = jobs.start("inspect", stop["evidence"])
    assert (result.status, len(result.stops), locals_in(result)["kind"]) == (0, 1, "0")
    assert jobs.send("print kind + 1", "continue").codes == ["command.not-possible"]
    assert (jobs.send("quit").status, jobs.processes()) == (0, {})


def test_catch_returns_with_the_report_of_a_hang(jobs):
    result = jobs.start("catch", "--hang", 0.5, "-c", "import threading; threading.Event().wait()", timeout=1e6)
    assert (result.stops[0]["reason"], len(result.of("running")), jobs.send("quit").status) == ("hang", 1, 0)


def test_quit_ends_a_watched_program_that_ignores_sigterm(project, jobs):
    script = "import os, signal\nsignal.signal(15, signal.SIG_IGN)\nos.fork()\nopen('begun', 'w')\nsignal.pause()"
    jobs.start("catch", "-c", script, timeout=0)
    wait_until((project.folder / "begun").exists)
    assert jobs.send("quit").status == 0
    jobs.wait_for_no_process()


def test_restart_keeps_the_job_and_its_output(jobs):
    first = jobs.run("-b", at("add"), "main.py").stops[0]["pid"]
    result = jobs.send("restart", "print left")
    assert (result.values, printed(result), result.of("ended")) == ([("left", "0")], "turn 0\n", [])
    assert first != result.stops[0]["pid"] == jobs.list()[0]["pid"]


@pytest.mark.parametrize("command", ["quit", "interrupt"])
def test_a_job_answers_during_its_build(project, jobs, command):
    project.write("setup.py", "import signal\nsignal.pause()")
    project.write("module.cpp", "")
    assert "still starting" in jobs.run("--build", "main.py", timeout=0).stdout
    assert "still starting" in jobs.send("wait", timeout=0).stdout
    result = jobs.send(command)
    assert (result.codes, len(result.of("ended"))) == ([] if command == "quit" else ["build.interrupted"], 1)
    jobs.wait_for_no_process()


def test_a_program_that_is_killed_at_a_stop_is_told_of(jobs):
    os.kill(jobs.run("-b", at("add"), "main.py").stops[0]["pid"], signal.SIGKILL)
    jobs.wait_for_no_process()
    assert jobs.send("wait").of("ended")[0]["signal"] == "SIGKILL"
