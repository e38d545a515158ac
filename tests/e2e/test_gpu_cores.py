"""GPU faults with no GPU: a real GPU core file, which a stand-in for the driver hands to `catch`."""

import random
import signal
import struct
import subprocess

import fake_cuda
import pytest
import tools
from fake_cuda import end_threads, script, set_exception
from harness import commands, place, user_frames

KERNEL_LINE = ("scale.cu", 8)
FAULT = "driver.pretend_fault(700, b'scale.core')"
CORE_NAME = "os.environ['CUDA_COREDUMP_FILE'].replace('%p', str(os.getpid()))"


@pytest.fixture(autouse=True)
def core(project):
    fake_cuda.install(project)
    project.debugger = tools.program("cuda-gdb")
    return fake_cuda.gpu_core(project)


def lines(record):
    return [frame["line"] for frame in record["frames"] if frame["language"] == "python" and frame["user"]]


def caught(project, program):
    result = project.catch(script(project, program))
    (stop,) = result.stops
    assert (stop["reason"], result.status, result.codes) == ("cuda-fault", 0, [])
    return stop


def test_inspect_has_the_kernels_stack_and_variables(project, core):
    questions = commands("print count", "cuda block 3,0,0 thread 7,0,0", "print index", "info threads", "bt")
    result = project.inspect(*questions, core)
    (stop,) = result.stops
    assert (stop["reason"], stop["signal"], place(stop["frames"][0])) == (
        "cuda-fault",
        "CUDA_EXCEPTION_14",
        KERNEL_LINE,
    )
    assert stop["cuda"] == {"block": [2, 0, 0], "thread": [128, 0, 0]}
    assert "block (2,0,0) in the warp of thread (128,0,0)" in result.stderr
    assert "its launch is not proved: its launches were not recorded" in result.stderr
    assert (result.values, result.status, result.codes) == ([("count", "1024"), ("index", "775")], 0, [])


def test_the_launch_is_found_behind_a_thousand_others(project):
    stop = caught(
        project,
        f"""
        def train_step():
            launch(SCALE, 4, 0)
        launch(SCALE, 4, 0); synchronize()
        launch(SCALE, 5, 0)
        launch(b"_Z12scale_kernelPdid", 4, 0)
        train_step()
        runtime.launch_many(OTHER, 1000)
        {FAULT}
        """,
    )
    assert (stop["proved"], place(stop["frames"][0]), lines(stop)) == (True, KERNEL_LINE, [3, 7])
    assert (stop["cuda"]["block"], stop["kernel"]["grid"]) == ([2, 0, 0], [4, 1, 1])

    result = project.inspect(*commands("bt", "frame 0", "print factor", "up", "info locals"), "pycudadbg-evidence")
    assert (result.stops, lines(result.of("stack")[0]), result.values) == ([stop], [3, 7], [("factor", "0.5")])
    assert "without its variables" in result.finding("command.failed")


CAPTURE = "driver.cuStreamBeginCapture_v2(0x70, 0); launch(SCALE, 4, 0x70); driver.cuStreamEndCapture(0x70, 0)"
TURN_THE_RING = "runtime.launch_many(OTHER, 70_000)"
CASES = {
    "one line many times": (["for _ in range(9): launch(SCALE, 4, 0)"], True, [2]),
    "two lines": (["launch(SCALE, 4, 0)", "launch(SCALE, 4, 0)"], False, [2, 3]),
    "a wait on another stream": (
        ["launch(SCALE, 4, 0x70)", "driver.cuStreamSynchronize(0)", "launch(SCALE, 4, 0)"],
        False,
        [2, 4],
    ),
    "a wait on its stream": (
        ["launch(SCALE, 4, 0x70)", "driver.cuStreamSynchronize(0x70)", "launch(SCALE, 4, 0)"],
        True,
        [4],
    ),
    "a wait in another context": (["launch(SCALE, 4, 0x100)", "synchronize()", "launch(SCALE, 4, 0)"], False, [2, 4]),
    "a wait that failed": (["launch(SCALE, 4, 0)", "driver.pretend_fault(999, None); synchronize()"], True, [2]),
    "a launch that was refused": (
        ["launch(SCALE, 4, 0)", "driver.cuLaunchKernel(SCALE, 4, 1, 1, 256, 1, 1, 0, None, None, 1)"],
        True,
        [2],
    ),
    "a capture that never ran": ([CAPTURE, "launch(SCALE, 4, 0)"], True, [3]),
    "a graph": ([CAPTURE, "synchronize()", "driver.cuGraphLaunch(1, 0)"], False, [2, 4]),
    "a graph beside it": (["launch(SCALE, 4, 0)", "driver.cuGraphLaunch(1, 0)"], False, [2, 3]),
    "a configured launch": (
        ["driver.cuLaunchKernelEx((ctypes.c_uint * 12)(4, 1, 1, 256, 1, 1), SCALE, 0, 0)"],
        True,
        [2],
    ),
}


@pytest.mark.parametrize(("program", "is_proved", "expected"), CASES.values(), ids=CASES)
def test_a_line_is_named_only_if_it_is_proved(project, program, is_proved, expected):
    stop = caught(project, "\n".join([*program, FAULT]))
    assert [lines(candidate)[0] for candidate in stop.get("candidates", [])] == expected
    assert (stop["proved"], lines(stop)) == (is_proved, expected if is_proved else [])


@pytest.mark.parametrize("case", [case for case in CASES if case != "a graph"])
def test_the_answer_is_the_same_however_many_launches_come_between(project, case):
    program, is_proved, expected = CASES[case]
    stop = caught(project, "\n".join([*(f"{line}\n{TURN_THE_RING}" for line in program), FAULT]))
    found = [lines(candidate)[0] // 2 + 1 for candidate in stop.get("candidates", [])]
    assert (stop["proved"], found) == (is_proved, expected)


def test_a_line_that_is_never_waited_for_stays_proved(project):
    stop = caught(project, f"for _ in range(140_000): launch(SCALE, 4, 0)\n{FAULT}")
    assert (stop["proved"], lines(stop)) == (True, [2])


@pytest.mark.parametrize(("wait", "is_proved"), [("", False), ("synchronize()", True)])
def test_nothing_is_proved_once_a_launch_that_may_be_running_is_forgotten(project, wait, is_proved):
    program = f"""
        for blocks in range(40_000): launch(OTHER, blocks, 0x70)
        {wait}
        {TURN_THE_RING}
        launch(SCALE, 4, 0)
        {FAULT}
        """
    stop = caught(project, program)
    assert (stop["proved"], [lines(candidate) for candidate in stop["candidates"]]) == (is_proved, [[5]])


@pytest.mark.parametrize(("is_autograd", "expected"), [(1, [3]), (0, [])])
def test_a_launch_on_an_autograd_thread_leads_to_backward(project, is_autograd, expected):
    project.write("site-packages/graph.py", "def _engine_run_backward(run, *arguments): run(*arguments)")
    program = "import sys; sys.path.append('site-packages'); from graph import _engine_run_backward as backward"
    assert (
        lines(caught(project, f"{program}\nbackward(runtime.run_backward, SCALE, {is_autograd})\n{FAULT}")) == expected
    )


def test_a_kernel_that_had_ended_has_its_line_and_no_thread(project, core):
    end_threads(core)
    stop = caught(project, f"launch(OTHER, 1, 0)\nlaunch(SCALE, 4, 0)\n{FAULT}; synchronize()")
    assert (stop["proved"], place(stop["frames"][0]), lines(stop), "cuda" in stop) == (True, KERNEL_LINE, [3], False)
    assert place(project.inspect(core).stops[0]["frames"][0]) == KERNEL_LINE
    assert project.inspect(*commands("up", "print SCALE"), "pycudadbg-evidence").values == [
        ("SCALE", "b'_Z12scale_kernelPfif'")
    ]


def test_a_thread_that_hears_of_the_fault_waits_for_the_core(project):
    stop = caught(
        project,
        """
        import threading
        launch(SCALE, 4, 0)
        driver.pretend_fault(700, None)
        def write_core_once_main_is_held():
            while not open(f"/proc/self/task/{os.getpid()}/syscall").read().startswith("0 "): pass  # read
            driver.pretend_fault(700, b"scale.core")
        threading.Thread(target=write_core_once_main_is_held).start()
        synchronize()
        os._exit(0)
        """,
    )
    assert (lines(stop), lines(stop["noticed"])) == ([3], [9])


def test_a_core_that_is_still_empty_is_waited_for(project):
    stop = caught(
        project,
        f"""
        import shutil, subprocess, sys
        launch(SCALE, 4, 0)
        open({CORE_NAME}, "w").close()
        for _ in range(2): subprocess.run([sys.executable, "-c", ""])  # It looks each time that it has answered one.
        shutil.copy("scale.core", {CORE_NAME})
        """,
    )
    assert (stop["proved"], lines(stop)) == (True, [3])


@pytest.mark.parametrize(("ending", "more"), [("os.abort()", []), ("ctypes.string_at(1)", ["signal"])])
def test_an_abort_after_a_fault_is_no_second_crash_but_a_segfault_is(project, ending, more):
    result = project.catch(script(project, f"launch(SCALE, 4, 0)\n{FAULT}; synchronize()\n{ending}"))
    assert [stop["reason"] for stop in result.stops] == ["cuda-fault", *more]


WAITS = [
    "synchronize()",
    "driver.cuStreamSynchronize(0)",
    "driver.cuStreamQuery(0)",
    "driver.cuEventSynchronize(0)",
    "driver.cuMemcpyDtoH_v2(0, 0, 0)",
]


@pytest.mark.parametrize("wait", WAITS)
def test_the_program_gets_its_error_at_its_first_wait_and_keeps_its_status(project, wait):
    result = project.catch(script(project, f"launch(SCALE, 4, 0)\n{FAULT}\nprint({wait})\nraise SystemExit(3)"))
    (stop,) = result.stops
    assert (result.stdout, result.status, lines(stop), lines(stop["noticed"])) == ("700\n", 3, [2], [4])


def test_a_user_who_has_asked_the_driver_for_cores_gets_its_abort(project):
    project.environment["CUDA_ENABLE_COREDUMP_ON_EXCEPTION"] = "1"
    result = project.catch(script(project, f"launch(SCALE, 4, 0)\n{FAULT}"))
    assert (result.status, [lines(stop) for stop in result.stops]) == (128 + signal.SIGABRT, [[2]])


def test_a_failed_assert_keeps_its_own_error_code(project, core):
    """The real driver gives 719 for it once it has written a core."""
    set_exception(core, 12)
    program = "launch(SCALE, 4, 0)\ndriver.pretend_fault(719, b'scale.core')\nprint(synchronize(), launch(SCALE, 4, 0))"
    result = project.catch(script(project, program))
    assert (result.stdout, result.stops[0]["thread_proved"]) == ("710 710\n", True)


@pytest.mark.parametrize(
    ("number", "name"),
    [(21, "Warp Tensor Memory Leak"), (34, "Warp Block Not Present"), (36, "Warp TMA Syscall Error")],
)
def test_the_faults_of_new_gpus_have_their_names(project, core, number, name):
    set_exception(core, number)
    stop = caught(project, FAULT)
    assert (stop["detail"], stop["thread_proved"]) == (name, False)


@pytest.mark.parametrize(("result", "name"), [(810, "MPS_CLIENT_TERMINATED"), (911, "EXTERNAL_DEVICE")])
def test_every_error_that_loses_the_context_is_reported(project, result, name):
    (stop,) = project.catch(script(project, f"driver.pretend_fault({result}, None); synchronize()")).stops
    assert stop["detail"] == f"CUDA_ERROR_{name}"


def test_a_core_that_the_user_has_compressed_is_read(project, core):
    core.write_bytes(fake_cuda.GPU_CORE.read_bytes())
    project.environment["CUDA_COREDUMP_GENERATION_FLAGS"] = "skip_global_memory,gzip_compress"
    result = project.catch(script(project, f"launch(SCALE, 4, 0)\n{FAULT}\nprint(synchronize())"))
    assert (result.stdout, result.codes, place(result.stops[0]["frames"][0])) == ("700\n", [], KERNEL_LINE)
    assert project.inspect(*commands("frame 0", "print factor"), "pycudadbg-evidence").values == [("factor", "0.5")]


def test_an_old_driver_is_asked_for_no_core(project):
    program = f"driver.pretend_version(12040)\nlaunch(SCALE, 4, 0)\n{FAULT}\nprint(synchronize())"
    result = project.catch(script(project, program))
    assert (result.stdout, [lines(each) for each in result.stops[0]["candidates"]]) == ("700\n", [[3]])
    assert "CUDA 12.4" in result.finding("catch.no-gpu-core")
    assert "driver 555" in result.finding("catch.no-gpu-core")
    assert not list(project.folder.glob("pycudadbg-evidence/*/gpu.core"))


@pytest.mark.parametrize("blocks", ["0", "1"])
def test_a_recent_wait_does_not_clear_a_kernel_that_had_ended(project, core, blocks):
    """The real driver lets such a wait succeed, though the kernel has faulted."""
    end_threads(core)
    project.environment["CUDA_LAUNCH_BLOCKING"] = blocks
    stop = caught(project, f"launch(SCALE, 4, 0)\nsynchronize()\n{FAULT}")
    assert (stop["proved"], lines(stop)) == (True, [2])
    stop = caught(project, f"launch(SCALE, 4, 0)\nsynchronize()\nlaunch(SCALE, 4, 0)\n{FAULT}")
    assert (stop["proved"], [lines(each) for each in stop["candidates"]]) == (False, [[2], [4]])


def test_an_old_wait_clears_it(project, core):
    end_threads(core)
    work = "import time; time.sleep(2.1)"
    stop = caught(project, f"launch(SCALE, 4, 0); synchronize()\n{work}\nlaunch(SCALE, 4, 0)\n{FAULT}")
    assert (stop["proved"], lines(stop)) == (True, [4])


def test_with_no_core_the_unfinished_launches_are_listed_and_the_program_goes_on(project):
    program = """
    launch(OTHER, 1, 0); synchronize()
    launch(SCALE, 4, 0)
    driver.pretend_fault(710, None)
    print(synchronize())
    input()
    """
    run = project.start_catch(script(project, program), stderr=subprocess.STDOUT)
    run.expect(r"GPU fault \(CUDA_ERROR_ASSERT\)[\s\S]*- scale_kernel[\s\S]*Evidence")
    run.process.communicate(b"\n")
    (stop,) = [record for record in project.records() if record["type"] == "stop"]
    assert ([lines(each) for each in stop["candidates"]], lines(stop["noticed"]), stop["proved"]) == ([[3]], [5], False)
    assert run.process.returncode == 0


def test_a_cut_off_core_is_named_as_such(project, core):
    core.write_bytes(core.read_bytes()[:100_000])
    result = project.inspect(core)
    assert (result.status, result.codes) == (1, ["core.truncated", "core.unreadable"])
    result = project.catch(script(project, f"launch(SCALE, 4, 0)\n{FAULT}"))
    assert (result.codes, lines(result.stops[0]["candidates"][0])) == (["core.unreadable"], [2])


def test_a_damaged_core_never_crashes_catch(project, core):
    whole = core.read_bytes()
    chance = random.Random(8)
    (table,) = struct.unpack_from("Q", whole, 40)
    for _ in range(10):
        damaged = bytearray(whole)
        for _ in range(3000):
            damaged[chance.choice([chance.randrange(table, len(whole)), chance.randrange(64, 300_000)])] = (
                chance.randrange(256)
            )
        core.write_bytes(damaged)
        assert caught(project, FAULT)["pid"] > 0


def test_sanitize_reads_the_sanitizers_log(project):
    project.write(
        "bin/compute-sanitizer",
        """
        #!/bin/sh
        while [ "${1#--}" != "$1" ]; do [ "$1" = --log-file ] && log=$2; shift 2; done
        sed 's/^/========= /' >"$log" <<END
        COMPUTE-SANITIZER
        Invalid __global__ write of size 4 bytes
            at _Z12scale_kernelPfif+0x100 in $PWD/scale.cu:9
            by thread (6,0,0) in block (1,0,0)
            Access to 0x7f4452800410 is out of bounds
            and is 17 bytes after the nearest allocation at 0x7f4452800000 of size 1,024 bytes
            Saved host backtrace up to driver entry point at kernel launch time
                Host Frame: <module> in main.py:3

        ERROR SUMMARY: 1 error
        END
        exec "$@"
        """,
        executable=True,
    )
    project.environment["PATH"] = f"{project.folder}/bin:{project.environment['PATH']}"
    program = """
    launch(SCALE, 4, 0)
    driver.pretend_fault(719, None); launch(SCALE, 4, 0)
    print(os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"])
    """
    result = project.catch("--sanitize", script(project, program))
    (stop,) = result.stops
    assert (user_frames(stop)[0], stop["frames"][0]["line"], lines(stop)) == (("cuda", "scale_kernel"), 9, [3])
    assert (stop["cuda"], result.stdout) == ({"block": [1, 0, 0], "thread": [6, 0, 0]}, "1\n")
    assert "17 bytes after" in stop["detail"]


def test_cuda_calls_that_return_are_progress_and_polls_are_not(project):
    program = "import _thread\n_thread.start_new_thread(runtime.{}, ())\ninput()"
    run = project.start_catch(
        "--hang",
        "0.3",
        script(project, "launch(SCALE, 4, 0)\n" + program.format("poll_for_ever")),
        stderr=subprocess.STDOUT,
    )
    run.expect(r"Hang[\s\S]*not been seen to end:\s+- scale_kernel")
    run.process.communicate(b"\n")  # Or it could still write to the next one's JSON.
    result = project.catch("--hang", "0.5", script(project, "runtime.synchronize_for_seconds(2)"))
    assert (result.stops, result.status) == ([], 0)
