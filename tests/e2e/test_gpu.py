"""Kernels, on a real GPU."""

import subprocess

import builds
import pytest
import tools
from builds import at, line
from harness import commands, place, user_frames, user_place
from jobs import locals_in, printed

pytestmark = pytest.mark.gpu

SCRIPT = """
import ctypes, sys

def launch(mode):
    print("result", ctypes.CDLL("./libkernels.so").transform(mode, None))

launch(int(sys.argv[1]))
"""
SPINNING = """
import ctypes, mmap, threading
flag = ctypes.c_int.from_buffer(mmap.mmap(-1, 4096))
def announce():
    while not flag.value: pass
    print("spinning")
threading.Thread(target=announce).start()
ctypes.CDLL("./libkernels.so").transform(3, ctypes.byref(flag))
"""
STACK = [("cuda", "transform_kernel"), ("native", "transform"), ("python", "launch"), ("python", "<module>")]


@pytest.fixture(autouse=True)
def kernels(project):
    project.add(builds.kernels())
    project.write("main.py", SCRIPT)


def own_frames(record):
    return [frame for frame in record["frames"] if frame["user"]]


def test_a_kernel_stop_has_all_three_languages_and_their_values(project):
    script = commands("cuda block 2,0,0 thread 7,0,0", "info locals", "up", "print count", "down", "print index")
    result = project.run("-b", at("kernel"), *script, "main.py", "0")
    (stop,) = result.stops
    assert user_frames(stop) == STACK
    assert [place(frame) for frame in own_frames(stop)][:2] == [line("kernel"), line("launch")]
    assert result.of("focus")[0]["cuda"] == {"block": [2, 0, 0], "thread": [7, 0, 0]}
    assert ("value", "135") in result.values
    assert result.values[-2:] == [("count", "256"), ("index", "135")]
    assert (result.status, result.stdout, result.codes) == (0, "result 0\n", [])
    assert project.log.read_text().count("attaches to process") == 1  # The driver forks a helper.


def test_a_condition_picks_one_gpu_thread(project):
    where = f"{at('kernel')} if blockIdx.x == 3 && threadIdx.x == 7"
    result = project.run("-b", where, *commands("print index", "continue"), "main.py", "0")
    (stop,) = result.stops
    assert stop["cuda"] == {"block": [3, 0, 0], "thread": [7, 0, 0]}
    assert (result.values, result.codes) == ([("index", "199")], [])


@pytest.mark.parametrize(
    ("where", "function"), [("transform_kernel", "transform_kernel"), ("square", "square"), (at("halve"), "halve")]
)
def test_the_first_stop_is_on_the_gpu_not_in_a_host_stand_in(project, where, function):
    result = project.run("-b", where, "main.py", "0")
    (stop,) = result.stops
    assert user_frames(stop)[0] == ("cuda", function)
    assert user_frames(stop)[-4:] == STACK
    assert result.codes == []


def test_a_wrong_condition_in_a_kernel_is_reported(project):
    result = project.run("-b", f"{at('kernel')} if indx == 3", "main.py", "0")
    assert (result.stops, result.codes) == ([], ["breakpoint.bad-condition", "breakpoint.never-hit"])


def test_a_condition_in_a_header_that_has_only_device_code(project):
    project.write("only.cuh", "__device__ __forceinline__ int next(int n) {\n    return n + 1;\n}")
    source = project.write(
        "user.cu",
        """
        #include <initializer_list>
        #include "only.cuh"
        __global__ void kernel(int* out) { if (next(threadIdx.x) == 99) *out = 1; }
        extern "C" void launch() { for (int i : {1, 2}) kernel<<<1, 8>>>(nullptr); cudaDeviceSynchronize(); }
        """,
    )
    subprocess.run([*builds.nvcc_command(source, ("-g", "-G")), "-o", project.folder / "libuser.so"], check=True)
    code = "from ctypes import CDLL; CDLL('./libkernels.so').transform(0, None); CDLL('./libuser.so').launch()"
    result = project.run("-b", "only.cuh:2 if n == 5", *commands("continue", "print n"), "-c", code)
    assert user_frames(result.stops[0])[:3] == [("cuda", "next"), ("cuda", "kernel"), ("native", "launch")]
    assert (result.values, result.codes) == ([("n", "5")], [])


def test_stepping_off_the_end_of_one_thread_of_many_leads_to_the_launcher(project):
    result = project.run("-b", at("kernel_end"), *commands("delete", "next", "next"), "main.py", "0")
    assert (user_place(result.stops[2]), result.stdout, result.codes) == (line("after_launch"), "result 0\n", [])


def test_a_program_that_finds_no_gpu_goes_on_as_it_does_alone(project):
    project.debugger = "cuda-gdb"
    result = project.run("--env", "CUDA_VISIBLE_DEVICES=", "main.py", "0")
    assert (result.status, result.stdout, result.codes) == (0, "result -1\n", [])


def test_stepping_in_a_kernel(project):
    script = commands("delete", "next", "step", "finish", "finish")
    result = project.run("-b", at("kernel"), *script, "main.py", "0")
    assert [user_place(stop) for stop in result.stops[:3]] == [line("kernel"), line("kernel_call"), line("square")]
    assert user_frames(result.stops[3]) == STACK
    assert (user_place(result.stops[4]), result.stdout) == (line("after_launch"), "result 0\n")


def test_a_breakpoint_set_at_a_host_stop_binds_in_the_kernel(project):
    script = commands(f"break {at('kernel_end')} if index == 3", "continue", "thread 1", "print count", "continue")
    result = project.run("-b", at("launch"), *script, "main.py", "0")
    assert [user_place(stop) for stop in result.stops] == [line("launch"), line("kernel_end")]
    assert (result.values, result.codes, result.status) == ([("count", "256")], [], 0)


def test_a_fault_stops_at_its_true_line(project):
    result = project.run("main.py", "1")
    (stop,) = result.stops
    assert (stop["reason"], stop["detail"]) == ("cuda-fault", "Warp Illegal Address")
    assert user_place(stop) == line("fault")
    assert user_frames(stop) == STACK
    assert result.status != 0


def test_cuda_gdb_leaves_nothing_in_the_temporary_folder(project):
    scratch = project.root / "scratch"
    scratch.mkdir()
    project.environment["TMPDIR"] = str(scratch)
    assert len(project.run("-b", at("fault"), "main.py", "0").stops) == 1
    assert set(scratch.rglob("*")) <= {scratch / "cuda-dbg"}  # All cuda-gdbs share that.


def test_a_fault_keeps_its_line_while_the_host_is_looked_at(project):
    result = project.run(*commands("up", "print count", "output count", "bt"), "main.py", "1")
    assert (result.values, own_frames(result.of("stack")[0])) == ([("count", "256")], own_frames(result.stops[0]))


def test_a_failed_assert_stops_in_the_thread_that_failed(project):
    result = project.run("main.py", "2")
    assert result.stops[0]["reason"] == "cuda-fault"
    assert result.stops[0]["cuda"] == {"block": [1, 0, 0], "thread": [6, 0, 0]}
    assert user_place(result.stops[0]) == line("assert")
    assert user_frames(result.stops[0]) == STACK


def test_without_blocking_the_launcher_is_from_the_record(project):
    result = project.run("--no-blocking", "-b", at("kernel"), "-x", "finish", "main.py", "0")
    assert "is not waiting for it" in result.finding("command.failed")
    (stop,) = result.stops
    assert user_frames(stop) == [frame for frame in STACK if frame[0] != "native"]
    assert "launched as transform_kernel<<<(4,1,1), (64,1,1)>>>" in stop["seams"][0]["text"]


def test_a_kernel_built_without_device_debug_is_explained(project):
    project.add(builds.kernels(("-g",)))
    result = project.run("-b", at("kernel"), "-b", at("halve"), "main.py", "0")
    assert result.stops == []
    assert [record["cause"].endswith("without -G") for record in result.of("finding")] == [True, True]


@pytest.mark.parametrize("name", ["桌面/核.cu", "a b/it is.cu"])
def test_kernel_sources_under_any_name(project, name):
    source = project.add(builds.PROGRAMS / "kernels.cu", name)
    subprocess.run([*builds.nvcc_command(source, ("-g", "-G")), "-o", project.folder / "libkernels.so"], check=True)
    result = project.run("-b", f"{name}:{line('kernel')[1]}", *commands("delete", "continue"), "main.py", "1")
    assert [(stop["frames"][0]["language"], stop["frames"][0]["file"]) for stop in result.stops] == [
        ("cuda", str(source))
    ] * 2
    assert "halve(value);" in result.stderr


def test_ctrl_c_finds_a_spinning_kernel(project):
    project.write("spin.py", SPINNING)
    terminal = project.on_terminal("spin.py")
    terminal.enter("continue")
    terminal.expect("spinning")
    terminal.type("\x03")
    terminal.expect(rf"cuda +transform_kernel at .*{at('endless')}")
    terminal.expect(r"python <module> at spin.py:7")
    terminal.enter("quit")
    assert terminal.status() == 0


def test_a_backward_pass_leads_from_the_kernel_to_its_python_caller(project):
    project.python = tools.torch_python()
    project.add(builds.torch_op())
    project.write(
        "train.py",
        """
        import ctypes, torch
        ctypes.CDLL("./libkernels.so", ctypes.RTLD_GLOBAL)
        torch.ops.load_library("libtorch_op.so")
        def train_step(x):
            loss = torch.ops.sample.twice(x).sum()
            loss.backward()
        train_step(torch.ones(4, device="cuda", requires_grad=True))
        """,
    )
    result = project.run(
        "-b", f"{at('kernel')} if index == 0", *commands("continue", "up", "info args", "bt"), "train.py"
    )
    forward, backward = result.stops
    # The debugger's own frames, which it lists for `info args`, are those of the outline.
    assert own_frames(result.of("stack")[0]) == own_frames(backward)
    assert [place(frame) for frame in own_frames(forward)][-2:] == [("train.py", 5), ("train.py", 7)]
    assert [place(frame) for frame in own_frames(backward)] == [
        *map(line, ["kernel", "launch", "doubled", "backward"]),
        ("train.py", 6),
        ("train.py", 7),
    ]
    assert (result.status, result.codes) == (0, [])


def test_the_bundled_example_from_a_chinese_folder(project):
    folder = project.root / "桌面"
    builds.example_in(folder, project.python)
    script = commands("cuda block 3,0,0 thread 7,0,0", "print value")
    result = project.run("--cwd", folder, "-b", "scale.cu:9", *script, "example.py")
    assert result.stops[0]["frames"][0]["file"] == str(folder / "scale.cu")
    assert [function for _, function in user_frames(result.stops[0])] == [
        "scale_kernel",
        "scale_on_gpu",
        "scale",
        "train_step",
        "main",
        "<module>",
    ]
    assert result.values == [("value", "775")]
    assert "from the GPU" in result.stdout


def test_a_launch_that_fails_only_with_device_debug_info_is_explained(project):
    # On sm_90 this takes 14 registers when optimised, and 92 with -G.
    loads = "".join(f"const double value{number} = out[{number}];\n" for number in range(40))
    stores = "".join(f"*out = value{number};\n" for number in range(40))
    launch = 'extern "C" int launch() { kernel<<<1, 1024>>>(nullptr); return cudaGetLastError(); }'
    project.write("large.cu", f"__global__ void kernel(double* out) {{\n{loads}{stores}}}\n{launch}\n")
    project.build("--", *builds.nvcc_command("large.cu", ["-O3", "-o", "large.so"]))
    result = project.run("-c", "import ctypes; print(ctypes.CDLL('./large.so').launch())")
    assert (result.stdout, result.codes) == ("701\n", ["module.too-many-resources"])


def test_the_pytorch_template_stops_in_its_kernel(project):
    project.python = tools.torch_python()
    subprocess.run([tools.PYCUDADBG, "new", "torch-cuda", project.folder], check=True)
    result = project.run("--build", "-b", "scale.cu:8 if index == 775", "-x", "print value", "example.py")
    assert [function for _, function in user_frames(result.stops[0])[:3]] == ["scale_kernel", "scale_on_gpu", "scale"]
    assert (result.values, result.codes) == ([("value", "775")], [])


STUCK = """
import ctypes, threading, time, torch
is_running = ctypes.c_int(0)
def announce():
    while not is_running.value:
        time.sleep(0.01)
    print("spinning")
    print(input())
threading.Thread(target=announce).start()
torch.ones(1, device="cuda")
ctypes.CDLL("./libkernels.so").transform(3, ctypes.byref(is_running))
"""


@pytest.mark.parametrize("command", ["attach", "stacks"])
def test_a_program_that_is_stuck_in_a_kernel_shows_both_lines_and_lives_on(project, command):
    project.python = tools.torch_python()
    program = project.bystander(project.write("stuck.py", STUCK))
    program.expect("spinning")
    result = project.attach(program.pid) if command == "attach" else project.stacks("--gpu", program.pid)
    (kernel,) = [record for record in result.records if "cuda" in record]
    places = [place(frame) for frame in own_frames(kernel)]
    assert (places, result.codes) == ([line("endless"), line("after_launch"), ("stuck.py", 10)], [])
    program.say("alive")
    program.expect("alive")


def test_two_clients_of_a_background_job_keep_their_own_gpu_threads(jobs):
    result = jobs.run("-b", at("kernel"), "main.py", "0")
    assert (user_frames(result.stops[0]), locals_in(result)["index"]) == (STACK, "0")
    jobs.send("cuda block 2 thread 7")
    jobs.send("--client", "other", "cuda block 1 thread 1")
    assert jobs.send("print index").values == [("index", "135")]
    assert jobs.send("--client", "other", "print index").values == [("index", "65")]
    assert printed(jobs.send("delete", "continue")) == "result 0\n"


def test_send_interrupts_a_spinning_kernel(project, jobs):
    project.write("spin.py", SPINNING)
    heard = printed(jobs.run("-b", "nowhere", "spin.py", timeout=0))
    while "spinning" not in heard:
        heard += printed(jobs.send("wait", timeout=0.2))
    assert user_frames(jobs.send("interrupt").stops[0])[0] == STACK[0]
    assert (jobs.send("quit").status, jobs.list()) == (0, [])
    jobs.wait_for_no_process()
