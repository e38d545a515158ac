"""`catch` and `trace` with the real driver."""

import json
import signal
import subprocess

import builds
import pytest
import tools
from builds import at, line
from harness import commands, place, user_frames

pytestmark = pytest.mark.gpu

PRELUDE = """\
import ctypes, torch
library = ctypes.CDLL("./libfaults.so")
library.poke.argtypes = [ctypes.c_void_p, ctypes.c_long, ctypes.c_void_p]
FAR = 1 << 40
x = torch.ones(256, device="cuda", requires_grad=True)

def poke(tensor, offset):
    library.poke(tensor.data_ptr(), offset, torch.cuda.current_stream().cuda_stream)

def carry_on(y=torch.zeros(8, device="cuda").add_(1)):
    for _ in range(1000):
        y.add_(1)
    print(y.sum().item())

def hold_gpu():  # So that the launches that follow are all queued before any runs.
    torch.cuda._sleep(500_000_000)

library.launch_idle(1)
"""
INDEX_ASSERT = "index = torch.tensor([3, 999], device='cuda')\nhold_gpu()\ny = x[index]  # @bad\ncarry_on()"
TRAINING_STEP = """
import json, torch
from torch import nn
model = nn.Sequential(nn.Conv1d(16, 16, 3, padding=1), nn.TransformerEncoderLayer(64, 4, batch_first=True)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
x = torch.randn(8, 16, 64, device="cuda")

def step():
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
    torch.cuda.synchronize()

step()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    torch.cuda.mem_get_info()
    step()
    torch.cuda.mem_get_info()
profile.export_chrome_trace("profile.json")
"""


def script(project, text, flags=("-O2", "-lineinfo"), prelude=PRELUDE):
    project.python = tools.torch_python()
    project.add(builds.kernels(flags, "faults"))
    project.write("main.py", prelude + project.write("main.py", text).read_text())
    return "main.py"


def marked(project, mark):
    return builds.marked(project.folder / "main.py", mark)


def users_places(record):
    return [place(frame) for frame in record["frames"] if frame["user"]]


def caught(project, *arguments):
    result = project.catch(*arguments)
    (project.root / "report.txt").write_text(result.stderr)
    (stop,) = result.stops
    assert (stop["reason"], result.codes) == ("cuda-fault", [])
    return stop


def test_a_fault_in_a_forward_pass(project):
    main = script(project, "hold_gpu()\npoke(x, FAR)  # @bad\ncarry_on()")
    stop = caught(project, main)
    assert users_places(stop) == [line("poke"), ("main.py", 8), marked(project, "bad")]
    assert (stop["proved"], project.inspect("pycudadbg-evidence").stops) == (True, [stop])


def test_a_thread_that_is_still_there_has_its_block_and_variables(project):
    stop = caught(project, script(project, "poke(x, FAR)  # @bad\ncarry_on()", flags=("-g", "-G")))
    assert (users_places(stop)[0], stop["cuda"]["block"], stop["kernel"]["grid"]) == (
        line("poke"),
        [1, 0, 0],
        [4, 1, 1],
    )
    result = project.inspect(*commands("print index", "bt", "info args"), "pycudadbg-evidence")
    (project.root / "inspected.txt").write_text(result.stderr)
    assert result.values[0] == ("index", str(64 + stop["cuda"]["thread"][0]))
    assert users_places(result.of("stack")[0])[-2:] == users_places(stop)[-2:]


def test_a_fault_in_a_backward_pass(project):
    main = script(
        project,
        """
        class Bad(torch.autograd.Function):
            forward = staticmethod(lambda context, value: value.clone())
            @staticmethod
            def backward(context, gradient):
                hold_gpu()
                poke(x, FAR)  # @bad
                return gradient
        Bad.apply(x).sum().backward()  # @backward
        carry_on()
        """,
    )
    stop = caught(project, main)
    assert users_places(stop) == [line("poke"), ("main.py", 8), marked(project, "bad"), marked(project, "backward")]


def test_a_fault_in_a_triton_kernel(project):
    main = script(
        project,
        """
        import triton, triton.language as tl
        @triton.jit
        def fill(values, offset, SIZE: tl.constexpr):
            tl.store(values + offset + tl.arange(0, SIZE), 1.0)  # @store
        fill[(2,)](x, FAR, SIZE=128)  # @bad
        carry_on()
        """,
    )
    assert users_places(caught(project, main)) == [marked(project, "store"), marked(project, "bad")]


def test_a_fault_in_a_cupy_kernel(project):
    main = script(
        project,
        """
        import cupy
        source = '''extern "C" __global__ void fill(float* values, long offset) {
            const int index = threadIdx.x;
            values[index + offset] = 1;
        }'''
        y = cupy.zeros(64, dtype="float32") + 1
        cupy.RawKernel(source, "fill", options=("-lineinfo",))((2,), (32,), (y, cupy.int64(1 << 40)))  # @bad
        for _ in range(1000):
            y = y + 1
        print(y.get())
        """,
        prelude="",
    )
    stop = caught(project, main)
    assert (stop["frames"][0]["function"], place(stop["frames"][0])) == ("fill", ("main.py", 4))
    assert users_places(stop)[-1] == marked(project, "bad")


def test_an_index_assert_in_stock_pytorch(project):
    main = script(project, INDEX_ASSERT)
    stop = caught(project, main)
    assert (stop["proved"], users_places(stop)) == (True, [marked(project, "bad")])
    assert "index" in stop["kernel"]["name"] or "gather" in stop["kernel"]["name"]


def test_a_release_build_on_two_streams_is_blamed_on_the_right_one(project):
    main = script(
        project,
        """
        poke(x, 0)
        carry_on()
        with torch.cuda.stream(torch.cuda.Stream()):
            poke(x, FAR)  # @bad
        torch.cuda.synchronize()
        """,
        flags=("-O2",),
    )
    stop = caught(project, main)
    assert (stop["proved"], stop["frames"][0]["function"]) == (True, "poke_kernel")
    assert users_places(stop)[-1] == marked(project, "bad")


def test_of_three_lines_whose_kernels_end_at_once_the_right_one_is_proved(project):
    stop = caught(project, script(project, "hold_gpu()\npoke(x, 0)\npoke(x, FAR)  # @bad\npoke(x, 0)\ncarry_on()"))
    assert (stop["proved"], users_places(stop)[-1]) == (True, marked(project, "bad"))


def test_a_fault_in_a_graph_gives_its_capture_and_its_replay(project):
    main = script(
        project,
        """
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            poke(x, FAR)  # @captured
        graph.replay()  # @replayed
        torch.cuda.synchronize()
        """,
    )
    stop = caught(project, main)
    assert (stop["proved"], users_places(stop)) == (True, [line("poke"), ("main.py", 8), marked(project, "captured")])
    assert (users_places({"frames": stop["replayed"]}), stop["replay_number"]) == ([marked(project, "replayed")], 1)


def test_sanitize_finds_an_overrun_that_never_faults(project):
    main = script(project, "poke(x, 0)\npoke(x, 190)  # @bad\nprint(x.sum().item())")
    stop = caught(project, "--sanitize", main)
    assert users_places(stop) == [line("poke"), ("main.py", 8), marked(project, "bad")]
    assert stop["cuda"] == {"block": [1, 0, 0], "thread": [6, 0, 0]}


def test_a_kernel_that_never_ends_is_a_hang(project):
    run = project.start_catch(
        "--hang",
        "3",
        script(project, "print('ready')\ntorch.cuda._sleep(1 << 50)  # @endless\ntorch.cuda.synchronize()"),
        stderr=subprocess.STDOUT,
    )
    run.expect(r"ready[\s\S]*spin_kernel.* is running[\s\S]*Evidence")
    run.process.terminate()
    assert run.process.wait() == 128 + signal.SIGTERM


def test_trace_counts_the_launches_that_the_profiler_does(project):
    result = project.trace(
        "--calls", "--only", "cuLaunch*", "--only", "cuMemGetInfo", script(project, TRAINING_STEP, prelude="")
    )
    names = [call["name"] for call in result.of("cuda-call")]
    *_, start, end = (index for index, name in enumerate(names) if name == "cuMemGetInfo")
    events = json.loads((project.folder / "profile.json").read_text())["traceEvents"]
    kernels = [event for event in events if event.get("cat") == "kernel"]
    (project.root / "report.txt").write_text(f"trace {end - start - 1}, profiler {len(kernels)}\n")
    assert end - start - 1 == len(kernels) > 50
    assert all("line" in call for call in result.of("cuda-call")[start:end])


def test_out_of_memory_can_be_rehearsed(project):
    result = project.trace("--fail", "cuMemAlloc:2+", script(project, "torch.ones(1 << 24, device='cuda')"))
    (project.root / "report.txt").write_text(result.stderr)
    assert (result.status, result.codes) == (1, [])
    assert "OutOfMemoryError" in result.stderr
    assert ["cudaMalloc"] in [call["runtime"] for call in result.of("call")]


def test_run_shows_the_launcher_of_a_launch_that_did_not_block_and_stops_at_an_error(project):
    main = script(
        project,
        "poke(x, 0)\ntorch.cuda.synchronize()\ntorch.empty(1 << 40, device='cuda')  # @huge",
        flags=("-g", "-G"),
    )
    result = project.run(
        "--no-blocking", "--break-on-cuda-error", "-b", at("poke"), *commands("delete", "continue"), main
    )
    (project.root / "report.txt").write_text(result.stderr)
    kernel, error = result.stops[:2]
    assert user_frames(kernel) == [("cuda", "poke_kernel"), ("python", "poke"), ("python", "<module>")]
    assert (error["detail"], users_places(error)) == (
        "cuMemAlloc returned CUDA_ERROR_OUT_OF_MEMORY",
        [marked(project, "huge")],
    )


SAYS_IF_BLOCKED = """
    import os
    def say_if_blocked():
        hold_gpu()
        os.write(1, b"%d" % torch.cuda.current_stream().query())
        torch.cuda.synchronize()

    say_if_blocked()
    say_if_blocked()  # @second
    say_if_blocked()
    poke(x, 0)
    say_if_blocked()
"""


def test_launches_do_not_block_for_stops_on_the_host(project):
    main = script(project, SAYS_IF_BLOCKED, flags=("-g", "-G"))
    second = "{}:{}".format(*marked(project, "second"))
    result = project.run("-b", second, *commands("next", "break poke", "continue", "delete", "continue"), main)
    assert (result.stdout, result.codes, len(result.stops)) == ("0000", [], 3)


def test_a_fault_is_live_though_the_program_has_launched_far_ahead(project):
    main = script(project, "hold_gpu()\npoke(x, FAR)\nfor _ in range(5000):\n    x.data.add_(1)", flags=("-g", "-G"))
    (stop,) = project.run(main).stops
    assert user_frames(stop) == [("cuda", "poke_kernel"), ("python", "poke"), ("python", "<module>")]


def test_a_fault_is_live_though_the_program_has_replayed_far_ahead(project):
    text = """
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(300):
                x.data.add_(1)
        hold_gpu()
        poke(x, FAR)
        for _ in range(5000):
            graph.replay()
    """
    (stop,) = project.run(script(project, text, flags=("-g", "-G"))).stops
    assert user_frames(stop)[0] == ("cuda", "poke_kernel")


def test_run_names_the_line_of_an_index_assert_in_stock_pytorch(project):
    main = script(project, INDEX_ASSERT)
    stop = project.run(main).stops[0]
    assert (stop["reason"], users_places(stop)) == ("cuda-fault", [marked(project, "bad")])


def test_reading_the_gpus_memory_in_cpp_says_that_a_kernel_has_not_ended(project):
    main = script(project, "poke(x, 0)\ntorch.cuda._sleep(2 * 10**10)\npoke(x, 0)", flags=("-g", "-G"))
    result = project.run("--no-blocking", "-b", at("poke_launch"), *commands("continue", "print *values"), main)
    assert (len(result.stops), result.stderr.count("A kernel has not ended")) == (2, 1)


def test_of_two_ranks_on_one_card_a_kernel_stops_in_rank_1_only(project):
    main = script(
        project,
        "import torch.distributed as dist\ndist.init_process_group('gloo')\npoke(x, 0)\ndist.barrier()",
        flags=("-g", "-G"),
    )
    project.environment["GLOO_SOCKET_IFNAME"] = "lo"
    result = project.run(
        "--rank",
        "1",
        "-b",
        at("poke"),
        *commands("print index", "up", "print offset", "delete", "continue"),
        "--",
        *tools.torchrun(2),
        main,
    )
    (project.root / "report.txt").write_text(result.stderr)
    (stop,) = result.stops
    assert (stop["rank"], user_frames(stop)[:3]) == (
        1,
        [("cuda", "poke_kernel"), ("native", "poke"), ("python", "poke")],
    )
    assert (result.values, result.status, result.codes) == ([("index", "0"), ("offset", "0")], 0, [])


def test_a_launch_of_nccls_is_not_held_until_the_other_rank_has_joined(project):
    main = script(
        project,
        """
        import os, torch.distributed as dist
        os.environ["NCCL_HOSTID"] = os.environ["RANK"]  # NCCL refuses two ranks of one host on one card.
        dist.init_process_group("nccl")
        on_cpu, total = dist.new_group(backend="gloo"), torch.ones(1, device="cuda")
        dist.all_reduce(total)
        poke(x, 0)
        if dist.get_rank() == 0: dist.barrier(on_cpu)
        work = dist.all_reduce(total, async_op=True)
        if dist.get_rank() == 1: dist.barrier(on_cpu)
        work.wait()
        os.write(1, b"%d\\n" % total.item())
        dist.destroy_process_group()
        """,
        flags=("-g", "-G"),
    )
    project.environment |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
    project.environment.pop("NCCL_DEBUG", None)
    ranks = ["--rank", "1", "-b", at("poke"), *commands("delete", "continue"), "--", *tools.torchrun(2)]
    result = project.run(*ranks, main)
    (project.root / "report.txt").write_text(result.stderr)
    (stop,) = result.stops
    assert (stop["rank"], user_frames(stop)[0]) == (1, ("cuda", "poke_kernel"))
    assert (result.stdout, result.status) == ("4\n4\n", 0)


def test_a_worker_that_is_forked_beside_the_gpu_stops_in_cpp(project):
    main = script(
        project,
        """
        import sample
        print(*torch.utils.data.DataLoader([1], num_workers=1, collate_fn=lambda batch: sample.add(1, 2)))
        carry_on()
        """,
    )
    result = project.run("-b", at("add"), "-x", "print right", main)
    assert (result.stops[0]["process"] > 1, result.values, result.stdout, result.codes) == (
        True,
        [("right", "2")],
        "3\n8008.0\n",
        [],
    )
