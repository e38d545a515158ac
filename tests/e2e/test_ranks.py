"""Jobs under real torchrun, with gloo, and real Open MPI."""

import signal
import socket
import subprocess

import builds
import pytest
import tools
from builds import at, line
from harness import Background, children, commands, ending, place, user_place

JOB = (builds.PROGRAMS / "job.py").read_text()


def job_line(mark):
    return "job.py", next(number for number, text in enumerate(JOB.splitlines(), 1) if text.endswith(f"# @{mark}"))


def python_place(record):
    return next(place(frame) for frame in record["frames"] if frame["user"] and frame["function"] == "step")


@pytest.fixture(autouse=True)
def job(project):
    project.write("job.py", JOB)
    project.environment |= {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}


def torchrun(project, *options, ranks=2):
    project.python = tools.torch_python()
    return [*tools.torchrun(ranks, *options), "--no-python"]


def mpirun(_project, ranks=3):
    transport = ["--mca", "btl", "self,vader", "--mca", "mpi_yield_when_idle", "1"]
    return [tools.program("mpirun"), "--allow-run-as-root", "--oversubscribe", *transport, "-n", str(ranks)]


def caught(project, *options):
    return [tools.PYCUDADBG, "catch", "--python", project.python, "--out", "out", *options, "job.py"]


def groups(result):
    return [(stop["ranks"], stop["reason"], python_place(stop)) for stop in result.stops]


@pytest.mark.parametrize("launcher", [torchrun, mpirun])
def test_one_rank_stops_in_python_and_in_cpp(project, launcher):
    places = ["-b", "{}:{}".format(*job_line("loss")), "-b", at("add")]
    script = commands("print RANK", "continue", "print left", "info processes", "continue")
    result = project.run(
        "--rank", "1", *places, *script, "--", *launcher(project), project.python, "job.py", "none", "0"
    )
    assert [(stop["rank"], user_place(stop)) for stop in result.stops] == [(1, job_line("loss")), (1, line("add"))]
    assert (result.values, result.status, result.codes) == ([("RANK", "1"), ("left", "1")], 0, [])
    assert [each["rank"] for each in result.of("process") if "rank" in each] == [1]
    assert result.stderr.count("init_process_group(timeout=") == 1


def test_every_rank_stops_and_can_be_moved_to(project):
    script = commands("continue", "continue", "process rank 0", "process rank 9", "delete", "continue")
    result = project.run("-b", at("add"), *script, "--", *mpirun(project), project.python, "job.py", "none", "0")
    assert sorted(stop["rank"] for stop in result.stops if stop["reason"] == "breakpoint") == [0, 1, 2]
    assert (result.stdout, result.codes) == ("total 303\n" * 3, ["command.failed"])


def test_a_rank_that_does_not_exist_and_a_list_that_is_none(project):
    assert project.run("--rank", "2-3", "--env", "SLURM_PROCID=1", "-c", "").codes == ["launch.no-such-rank"]
    assert project.run("--rank", "3-", "-c", "").codes == ["usage.invalid"]


def test_quit_ends_every_rank(project):
    terminal = project.on_terminal(
        "--rank", "0", "-b", at("add"), "--", *torchrun(project), project.python, "job.py", "none", "0"
    )
    terminal.expect("rank 0")
    terminal.enter("print left")
    terminal.expect("left = 0")
    (launcher,) = [pid for pid in children(terminal.pid) if len(children(pid)) == 2]
    with ending(launcher, *children(launcher)):
        terminal.enter("quit")


@pytest.mark.parametrize(
    ("fate", "reason", "mark"), [("segfault", "signal", "crash"), ("exception", "exception", "raise")]
)
def test_under_mpirun_the_rank_that_failed_is_first_and_the_rest_are_folded(project, fate, reason, mark):
    Background(project, [*mpirun(project, 4), *caught(project), fate, "2"]).finish()
    result = project.inspect("out")
    assert groups(result) == [([2], reason, job_line(mark)), ([0, 1, 3], "terminated", job_line("collective"))]
    assert result.of("job") == [{"type": "job", "silent_ranks": [], "first_failure": 2}]
    assert "Ranks 0-1, 3 were ended by SIGTERM" in result.stderr


def test_two_torchrun_nodes_share_a_folder(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = ["--nnodes", "2", "--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
    nodes = [
        Background(
            project, [*torchrun(project, *meeting, "--node-rank", node, ranks=1), *caught(project), "segfault", "1"]
        )
        for node in "01"
    ]
    assert [node.finish().status for node in nodes] == [1, 1]
    result = project.inspect("-x", "print kind", "out")
    assert groups(result) == [([1], "signal", job_line("crash")), ([0], "exception", job_line("collective"))]
    assert result.values == [("kind", "0")]


def test_the_rank_that_skipped_a_collective_stands_out(project):
    command = [*torchrun(project, ranks=3), project.python, "job.py", "skip", "1"]
    run = project.start_catch("--out", "out", "--hang", "4", "--", *command, stderr=subprocess.STDOUT)
    run.expect(r"Rank 1 differs from the rest.\nRank 1 waits in .*\nRanks 0, 2 wait in all_reduce")
    for _ in range(3):
        run.expect(r"step at job.py[\s\S]*?idle threads of libraries.*\s+Evidence")
    live = Background(project, [tools.PYCUDADBG, "stacks", "--tree", run.pid]).finish().stdout
    run.process.terminate()
    run.process.communicate()
    result = project.inspect("out")
    assert groups(result) == [([1], "hang", job_line("skip")), ([0, 2], "hang", job_line("collective"))]
    assert "Ranks 0, 2 wait in all_reduce at job.py:" in result.stderr
    assert live.index("(rank 1)") < live.index("(ranks 0, 2) are all here")


def as_slurm_task(project, rank, code, *options):
    variables = ["--env", f"SLURM_PROCID={rank}", "--env", "SLURM_NTASKS=5"]
    return project.start_catch("--out", "out", *variables, *options, "-c", code)


def test_slurms_variables_a_handler_of_the_ranks_own_and_ranks_that_leave_nothing(project):
    code = "import signal, sys; signal.signal(15, lambda *_: sys.exit(0)); print('ready')\nwhile True: abs(0)"
    waiting = as_slurm_task(project, 0, code)
    waiting.expect("ready")
    assert as_slurm_task(project, 3, "import os; os.kill(os.getpid(), 9)").finish().status == 128 + signal.SIGKILL
    assert as_slurm_task(project, 1, "import multiprocessing; multiprocessing.Pool(1).terminate()").finish().status == 0
    waiting.process.terminate()
    assert waiting.finish().status == 0
    result = project.inspect("out")
    assert [(stop["ranks"], stop["reason"]) for stop in result.stops] == [([3], "exit"), ([0], "terminated")]
    assert (result.stops[0]["detail"], result.of("job")[0]["silent_ranks"]) == ("was killed by SIGKILL", [1, 2, 4])


def test_a_folder_that_is_used_again_tells_of_the_latest_run(project):
    for rank, error in [(2, "OSError"), (0, "KeyError"), (0, "ValueError")]:
        as_slurm_task(project, rank, f"raise {error}(1)").finish()
    result = project.inspect("out")
    assert [(stop["ranks"], stop["detail"]) for stop in result.stops] == [([0], "ValueError: 1")]
    assert "Left out: 2" in result.stderr
