"""`trace` and the interposer, against a stand-in for the driver."""

import json
import os
import resource
import signal
import subprocess

import fake_cuda
import pytest
import tools
from builds import line
from fake_cuda import script
from harness import FORBID_PTRACE, Background, commands, place, user_frames, user_place


@pytest.fixture(autouse=True)
def driver(project):
    fake_cuda.install(project)


def counts(result):
    return {record["name"]: record["count"] for record in result.of("call")}


def alone(project):
    return subprocess.run(
        [project.python, "main.py"],
        cwd=project.folder,
        env=project.environment,
        text=True,
        capture_output=True,
        check=True,
    ).stdout


EVERY_WAY = """
address, size, narrow = c_uint64(), c_uint64(), c_uint64(2**40)
print(runtime.allocate_linked(8), runtime.allocate_linked(2**41))
print(driver.cuMemAlloc_v2(byref(address), 8), address.value)
print(look_up(b"cuMemAlloc", flags=2)(byref(address), 8), address.value, look_up(b"cuNothing"))
print(look_up(b"cuDeviceTotalMem", 2000)(byref(narrow), 0), narrow.value)
print(look_up(b"cuDeviceTotalMem")(byref(size), 0), size.value)
print(driver.cuLaunchKernel(OTHER, 1, 1, 1, 1, 1, 1, 0, None, None, c_uint64(77)), synchronize())
driver.cuFutureSum.restype = c_uint64
words = map(c_uint64, range(2**32, 2**32 + 8))
print(driver.cuFutureSum(*words, ctypes.c_double(0.5), ctypes.c_float(3)), ctypes.get_errno())
print(look_up(b"cuGetExportTable")(byref(size), 4), size.value, hasattr(driver, "cuMemFree_v2"))
"""


@pytest.mark.parametrize("binding", [("-Wl,-Bsymbolic",), ()], ids=["bound inside", "bound through us"])
def test_each_way_to_the_driver_is_seen_and_gives_the_same_results(project, binding):
    fake_cuda.install(project, binding)
    result = project.trace(script(project, EVERY_WAY))
    assert (result.status, result.stdout, result.codes) == (0, alone(project), [])
    seen = counts(result)
    assert seen.pop("cuGetProcAddress") == 7
    assert seen == {
        "cuInit": 2,
        "cuMemAlloc": 4,
        "cuDeviceTotalMem": 2,
        "cuLaunchKernel": 1,
        "cuCtxSynchronize": 1,
        "cuFutureSum": 1,
    }
    (allocation,) = [record for record in result.of("call") if record["name"] == "cuMemAlloc"]
    assert allocation["errors"] == 1
    assert 0 < allocation["mean_ns"] <= allocation["max_ns"] <= allocation["total_ns"]


def test_a_process_without_cuda_finds_none_and_is_left_alone(project):
    code = (
        "import ctypes; print(hasattr(ctypes.CDLL(None), 'cuInit'), hasattr(ctypes.CDLL(None, handle=0), 'cuInit'),"
        " 'SYSV' in open('/proc/self/maps').read())"
    )
    result = project.trace("-c", code)
    assert (result.stdout, result.of("trace")[0]["processes"]) == ("False False False\n", 0)
    assert "no call to the CUDA driver" in result.stderr


def test_the_users_own_preload_still_finds_what_is_next(project):
    project.write(
        "hook.c",
        """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        int getppid(void) { return ((int (*)(void))dlsym(RTLD_NEXT, "getppid"))() + 1000000000; }
        int cuInit(unsigned flags) { return ((int (*)(unsigned))dlsym(RTLD_NEXT, "cuInit"))(flags) + 40; }
        """,
    )
    subprocess.run(["gcc", "-shared", "-fPIC", "hook.c", "-o", "hook.so"], cwd=project.folder, check=True)
    main = script(project, "print(os.getppid() > 10**9, runtime.allocate_linked(8))")
    result = project.trace("--env", f"LD_PRELOAD={project.folder}/hook.so", main)
    assert (result.stdout, counts(result)) == ("True 40\n", {"cuInit": 1, "cuMemAlloc": 1})


def test_threads_forks_and_children_are_all_counted(project):
    main = script(
        project,
        """
        import subprocess, sys, threading
        threads = [threading.Thread(target=runtime.launch_many, args=(OTHER, 50_000)) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        if os.fork() == 0:
            launch(SCALE, 1, 0)
            os._exit(0)
        os.wait()
        subprocess.run([sys.executable, "-c", "from fake import *; launch(SCALE, 1, 0)"])
        """,
    )
    result = project.trace(main)
    assert {kernel["name"]: kernel["count"] for kernel in result.of("kernel")} == {
        "other()": 200_000,
        "scale_kernel(float*, int, float)": 2,
    }
    assert result.of("trace") == [{"type": "trace", "processes": 3, "dropped": 0}]


@pytest.mark.usefixtures("each_python")
def test_the_runtime_call_and_the_python_line_are_named(project):
    main = script(
        project,
        """
        def 分配():
            for _ in range(3):
                yield runtime.cudaMallocManaged(64)
        class Step:
            def __init__(self):
                list(分配())
                synchronize()
        for _ in range(20): Step()
        """,
    )
    result = project.trace("--only", "cudaMallocManaged", "--only", "cuCtxSync*", main)
    lines = {(row["call"], *row["runtime"], row["function"], place(row), row["count"]) for row in result.of("line")}
    assert {row for row in lines if row[0] != "cuGetProcAddress"} == {
        ("cuMemAllocManaged", "cudaMallocManaged", "分配", ("main.py", 4), 60),
        ("cuCtxSynchronize", "cudaDeviceSynchronize", "__init__", ("main.py", 8), 20),
    }
    assert "cuCtxSynchronize (cudaDeviceSynchronize)" in result.stderr


@pytest.mark.usefixtures("each_python")
def test_code_that_takes_the_address_of_freed_code_has_its_own_lines(project):
    main = script(project, "for n in range(200): exec(compile('\\n' * n + 'driver.cuInit(0)', __file__, 'exec'))")
    assert sorted((row["line"], row["count"]) for row in project.trace(main).of("line")) == [
        (n + 1, 1) for n in range(200)
    ]


def test_the_log_has_arguments_results_and_lines(project):
    main = script(project, "runtime.allocate_linked(2**41)\nlaunch(SCALE, 4, 0x70)\nlaunch(b'\\x1b[2J', 1, 0)")
    result = project.trace("--calls", "--only", "cuMemAlloc", "--only", "cuLaunch*", main)
    assert [(call["name"], call["arguments"], call["result"], call["line"]) for call in result.of("cuda-call")][:2] == [
        ("cuMemAlloc", f"address=0x0, bytes={2**41}", "CUDA_ERROR_OUT_OF_MEMORY", 2),
        (
            "cuLaunchKernel",
            "kernel=scale_kernel, grid=(4,1,1), block=(256,1,1), shared=0, stream=0x70",
            "CUDA_SUCCESS",
            3,
        ),
    ]
    assert "in cudaLaunchKernel, at main.py:3" in result.stderr
    assert "\x1b" not in result.stderr


def test_a_call_is_logged_while_the_program_runs(project):
    main = script(project, "driver.cuInit(0)\ninput()")
    run = Background(project, project.watch_command("trace", "--calls", main), stderr=subprocess.STDOUT)
    run.expect(r"cuInit\(flags=0\) = CUDA_SUCCESS")
    run.process.communicate(b"\n")


def test_the_timeline_is_in_chromes_format(project):
    project.trace("--timeline", "t.json", script(project, "launch(b'a\"b', 1, 0)\nsynchronize()"))
    events = json.loads((project.folder / "t.json").read_text())
    first, second = (event for event in events if event["ph"] == "X" and event["name"] != "cuGetProcAddress")
    assert events[0]["args"] == {"format": 1}
    assert (first["name"], first["args"]["python"]) == ("cuLaunchKernel", f"{project.folder}/main.py:2")
    assert 0 < first["ts"] < first["ts"] + first["dur"] <= second["ts"]


@pytest.mark.parametrize(
    ("failure", "results", "codes"),
    [
        ("cuMemAlloc:2", [0, 2, 0], []),
        ("cuMemAlloc_v2:2+=CUDA_ERROR_INVALID_VALUE", [0, 1, 1], []),
        ("cuMemAlloc=999", [999] * 3, []),
        ("cuMemAlloc:4=not-ready", [0, 0, 0], ["trace.override-unused"]),
    ],
)
def test_a_chosen_call_fails(project, failure, results, codes):
    main = script(
        project,
        """
        address = byref(c_uint64())
        print([runtime.allocate_linked(8), look_up(b"cuMemAlloc")(address, 8), driver.cuMemAlloc_v2(address, 8)])
        """,
    )
    result = project.trace("--fail", failure, main)
    assert (result.stdout, result.codes) == (f"{results}\n", codes)


def test_the_device_answers_as_told(project):
    main = script(
        project,
        """
        def ask(function, *rest, kind=c_uint64):
            answer = kind()
            assert function(byref(answer), *rest) == 0
            return answer.value
        print(ask(driver.cuDeviceGetCount), ask(driver.cuDeviceGetName, 5, 0, kind=ctypes.c_char * 9),
              ask(driver.cuDeviceGetAttribute, 16, 0), ask(driver.cuDeviceGetAttribute, 17, 0),
              ask(driver.cuDeviceTotalMem_v2, 0), ask(driver.cuDeviceTotalMem, 0))
        """,
    )
    answers = [
        "--device-count=0",
        "--device-name=%s GPU",
        "--device-attribute=multiprocessor_count=8",
        "--device-memory=8GiB",
    ]
    assert project.trace(*answers, main).stdout == f"0 b'%s G' 8 17 {8 << 30} {2**32 - 1}\n"
    assert project.trace(main).stdout == "1 b'Test ' 16 17 64 32\n"


def test_the_template_for_an_override_works(project):
    subprocess.run([tools.PYCUDADBG, "new", "cuda-override", project.folder], check=True, capture_output=True)
    compiler = ["gcc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "override.c"]
    subprocess.run([*compiler, "-o", "override.so"], cwd=project.folder, check=True)
    main = script(
        project,
        """
        address = c_uint64()
        print(runtime.allocate_linked(2**31), look_up(b"cuMemAlloc", flags=2)(byref(address), 8), address.value)
        """,
    )
    assert project.trace("--override", "override.so", main).stdout == "2 0 8192\n"

    project.write("lacking.c", "void lacking(void); void use(void) { lacking(); }")
    subprocess.run([*compiler, "lacking.c", "-o", "override.so"], cwd=project.folder, check=True)
    result = project.trace("--override", "override.so", main)
    assert result.stdout == "0 0 8192\n"
    assert "lacking" in result.finding("trace.override-failed")


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [
        ("--fail", "cudaMalloc:1", "cuMemAlloc for cudaMalloc"),
        ("--fail", "cuMemAlloc:0", "the first call is 1"),
        ("--fail", "cuMemAlloc:1=OUT_OF_MEMROY", "did you mean OUT_OF_MEMORY"),
        ("--device-memory", "99999999999T", "such as 8G"),
        ("--device-count", "many", "from 0 up"),
        ("--device-attribute", "WARP_SIZE", "NAME=NUMBER"),
        ("--override", "libcuda.so.1", "exports pycudadbg_override"),
    ],
)
def test_a_bad_override_is_refused_before_the_program_starts(project, option, value, advice):
    result = project.trace(option, value, "-c", "print('ran')")
    assert (result.status, result.stdout) == (125, "")
    assert advice in result.finding("usage.invalid")


def test_a_full_disk_does_not_end_the_program(project):
    main = script(project, "runtime.launch_many(OTHER, 100_000)\nraise SystemExit(3)")
    limit = (resource.RLIMIT_FSIZE, (50_000, 50_000))
    result = project.trace("--timeline", "t.json", main, preexec_fn=lambda: resource.setrlimit(*limit))
    assert (result.status, result.codes, counts(result)["cuLaunchKernel"]) == (3, ["output.cannot-write"], 100_000)


def test_calls_are_dropped_and_counted_while_the_launcher_is_held_up(project):
    main = script(
        project, "launch(OTHER, 1, 0)\nprint('ready')\ninput()\nruntime.launch_many(OTHER, 99_999)\nprint('done')"
    )
    run = Background(project, project.watch_command("trace", main))
    run.expect("ready")
    run.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, run.pid, os.WSTOPPED)
    os.write(run.process.stdin.fileno(), b"\n")
    run.expect("done")
    run.process.send_signal(signal.SIGCONT)
    result = run.finish()
    dropped = result.of("trace")[0]["dropped"]
    assert dropped > 0
    assert (counts(result)["cuLaunchKernel"] + dropped, result.codes) == (100_000, ["trace.incomplete"])


@pytest.mark.parametrize("command", ["trace", "catch"])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_schedulers_signals_reach_the_program_once(project, command, send):
    project.write(
        "main.py",
        """
        import signal
        awaited = {signal.SIGUSR1, signal.SIGTERM}
        signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        print("ready")
        while (number := signal.sigwait(awaited)) != signal.SIGTERM:
            print(number.name)
        raise SystemExit(7)
        """,
    )
    run = Background(project, project.watch_command(command, "main.py"))
    run.expect("ready")
    send(run.pid, signal.SIGUSR1)
    run.expect("SIGUSR1")
    send(run.pid, signal.SIGTERM)
    result = run.finish()
    assert (result.status, result.stdout) == (7, "ready\nSIGUSR1\n")


def test_it_needs_no_ptrace_and_sums_up_a_program_that_is_killed(project):
    command = project.watch_command("trace", script(project, "synchronize()\nos.kill(os.getpid(), 9)"))
    result = Background(project, [project.python, "-c", FORBID_PTRACE, *command]).finish()
    assert (result.status, counts(result)["cuCtxSynchronize"]) == (137, 1)


def test_run_stops_at_a_call_that_fails_and_not_at_a_routine_result(project):
    main = script(
        project,
        "driver.cuEventQuery(0)\nlook_up(b'cuNothing')\nprint(runtime.allocate_linked(2**41))\ndriver.cuInit(1)",
    )
    result = project.run("--break-on-cuda-error", *commands("print bytes", "next"), main)
    failure, step = result.stops
    assert (failure["reason"], failure["detail"]) == ("cuda-error", "cuMemAlloc returned CUDA_ERROR_OUT_OF_MEMORY")
    assert user_frames(failure) == [("native", "allocate_linked"), ("python", "<module>")]
    assert (user_place(failure), user_place(step)) == (line("linked_call"), line("after_linked_call"))
    assert (result.values, result.stdout, result.status, result.codes) == ([("bytes", str(2**41))], "2\n", 0, [])
