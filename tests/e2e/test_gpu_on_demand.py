"""cuda-gdb takes a real GPU only when a stop needs it, and gives it back."""

import builds
import freedom
import pytest
import tools
from builds import at, line
from harness import commands, user_frames, user_place
from test_gpu_conditions import indices, script

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def library(project):
    builds.conditions_in(project)


def test_breakpoints_that_are_not_reached_bring_no_debugger(project):
    main = script(project, "k.launch(); k.capture(); k.replay()\nif not k:\n    pass\nprint(tracer())", threads=256)
    result = project.run("-b", "main.py:5", "-b", at("idle_kernel"), "-b", f"{at('weigh')} if i < 0", main)
    assert (result.stdout, freedom.count_attaches(project)) == ("0\n", 0)


def test_a_host_breakpoint_leaves_the_gpu_alone_until_its_memory_is_read(project):
    text = """
        k.launch(); k.launch_idle(); print(gpu_is_debugged())
        k.report(); wait_while(gpu_is_debugged); k.launch_idle()
    """
    script_lines = commands("print count", "continue", "print values[100]", "print result", "continue", "continue")
    result = project.run(
        "-b", at("launch_idle_kernel"), "-b", at("report"), *script_lines, script(project, text, threads=256)
    )
    assert [user_place(stop) for stop in result.stops] == [
        *map(line, ["launch_idle_kernel", "report", "launch_idle_kernel"])
    ]
    assert result.values == [("count", "256"), ("values[100]", "201"), ("result", "0")]
    assert (result.stdout.splitlines()[0], result.status, result.codes) == ("False", 0, [])


def test_from_a_late_python_stop_into_the_kernel_and_free_again(project):
    text = """
        for step in range(40001):
            k.launch()
            if step == 39999: print(tracer(), gpu_is_debugged())
        wait_while(tracer); print(gpu_is_debugged()); k.report()
    """
    script_lines = commands("step", "step", "delete", "continue")
    result = project.run("-b", "main.py:4 if step == 40000", *script_lines, script(project, text, threads=256))
    assert [language for language, _ in user_frames(result.stops[2])] == ["cuda", "native", "python"]
    assert result.stdout.splitlines()[:2] == ["0 False", "False"]
    assert ("40001 launches" in result.stdout, result.codes) == (True, [])


@pytest.mark.parametrize("launch", ["k.launch()", "k.replay()"])
def test_a_kernel_breakpoint_is_hit_each_time_that_the_debugger_comes_back(project, launch):
    text = f"""
        k.capture(); k.launch_idle()
        for turn in range(3):
            wait_while(tracer); {launch}
        k.report()
    """
    result = project.run("-b", at("count_call"), *commands(*["continue"] * 3), script(project, text, threads=256))
    assert (indices(result), freedom.count_attaches(project), result.codes) == ([0] * 3, 3, [])
    assert "3 launches" in result.stdout


def test_no_thread_passes_a_host_breakpoint_while_the_debugger_changes(project):
    text = """
        import threading, time
        done, calls = False, 0
        def call():
            global calls
            while not done:
                k.launch_idle(); calls += 1; time.sleep(0.005)
        thread = threading.Thread(target=call); thread.start()
        for turn in range(3):
            k.launch(); wait_while(gpu_is_debugged)
        done = True; thread.join(); k.launch_idle(); print(calls + 1, flush=True); k.report()
    """
    hits = ["ignore 1 1000000", "continue", *["continue"] * 3, "info breakpoints"]
    places = ["-b", at("launch_idle_kernel"), "-b", f"{at('count_call')} if threadIdx.x == 0", "-b", at("report")]
    result = project.run(*places, *commands(*hits), script(project, text, threads=256))
    assert (indices(result), result.status) == ([0] * 3, 0)
    last = project.log.read_text().rsplit('ignore="', 1)[1]
    assert 1000000 - int(last[: last.index('"')]) == int(result.stdout.split()[0]) - 1


def test_a_crash_that_came_with_no_debugger_has_the_gpus_memory(project):
    source = """
        __global__ void fill(float* values) { values[threadIdx.x] = threadIdx.x; }
        extern "C" void work(int* nowhere) {
            float* values;
            cudaMalloc(&values, 32);
            fill<<<1, 8>>>(values);
            *nowhere = 1;
        }
    """
    project.write("crash.cu", source)
    project.build("--", *builds.nvcc_command("crash.cu", ["-o", "libcrash.so"]))
    result = project.run(
        *commands("print values@3", "bt", "continue"), "-c", "import ctypes; ctypes.CDLL('./libcrash.so').work(None)"
    )
    assert ([user_place(stop) for stop in result.stops], result.values) == (
        [("crash.cu", 6)],
        [("values@3", "{0, 1, 2}")],
    )
    assert result.status == 139


def test_a_fault_is_live_after_the_debugger_has_come_and_gone(project):
    project.add(builds.kernels())
    main = script(
        project, "k.launch(); wait_while(tracer)\nctypes.CDLL('./libkernels.so').transform(1, None)", threads=256
    )
    result = project.run("-b", at("count_call"), *commands("continue", "print count", "print values[3]"), main)
    assert (result.stops[1]["reason"], user_place(result.stops[1])) == ("cuda-fault", line("fault"))
    assert (result.values[0], "WAITS_ON_EXCEPTION" in result.stderr) == (("count", "256"), False)


def fault_after_a_stop(project, fault):
    project.add(builds.kernels(source="floods"))
    text = f"""
        import time
        floods = ctypes.CDLL('./libfloods.so'); floods.warm_up()
        k.launch(); {fault}
    """
    result = project.run("-b", at("count_call"), "-x", "continue", script(project, text, threads=256))
    assert [user_place(stop) for stop in result.stops] == [line("count_call"), line("slow_fault")]


def test_the_debugger_stays_beside_a_kernel_that_may_yet_fault(project):
    fault_after_a_stop(project, "floods.fault_after(110)")
    assert freedom.count_attaches(project) == 1


@pytest.mark.parametrize("milliseconds", [10, 60, 110])
def test_a_launch_that_comes_as_the_debugger_leaves_is_made_and_its_fault_is_live(project, milliseconds):
    fault_after_a_stop(project, f"time.sleep({milliseconds} / 1000); floods.fault_after(0)")


def test_the_debugger_leaves_a_gpu_that_is_kept_busy(project):
    project.python = tools.torch_python()
    text = """
        import torch
        x = torch.ones(4096, 4096, device="cuda"); k.launch()
        while tracer(): y = x @ x
        print(y[0, 0].item())
    """
    result = project.run("-b", at("count_call"), "-x", "continue", script(project, text, threads=256))
    assert (len(result.stops), result.stdout, result.status) == (1, "4096.0\n", 0)


def test_a_child_that_is_not_followed_does_not_wait_at_a_fault(project):
    text = "import subprocess; k.launch(); subprocess.run('echo $CUDA_DEVICE_WAITS_ON_EXCEPTION', shell=True)"
    assert project.run(script(project, text, threads=256)).stdout == "0\n"


def test_python_can_still_stop_after_a_failed_assert(project):
    project.add(builds.kernels())
    main = script(
        project, "result = ctypes.CDLL('./libkernels.so').transform(2, None)\nraise OSError(result)", threads=256
    )
    result = project.run(*commands("continue", "print result", "continue"), main)
    assert ([stop["reason"] for stop in result.stops], result.values) == (
        ["cuda-fault", "exception"],
        [("result", "710")],
    )


@pytest.mark.parametrize(
    ("work", "blocking"),
    [
        ("launches", "1"),
        ("launches", "0"),
        ("launches_from_threads", "0"),
        ("large_arguments", "0"),
        ("copies", "0"),
        ("fills", "0"),
    ],
)
def test_a_fault_is_live_however_much_work_is_behind_it(project, work, blocking):
    project.add(builds.kernels(source="floods"))
    project.environment["CUDA_LAUNCH_BLOCKING"] = blocking
    result = project.run("-x", "print nowhere", "-c", f"import ctypes; ctypes.CDLL('./libfloods.so').{work}()")
    assert [(stop["reason"], user_place(stop)) for stop in result.stops] == [("cuda-fault", line("slow_fault"))]
    assert (result.values[0][1].endswith("0x0"), result.codes) == (True, [])
