"""Which launch, which thread and which tensor, with the real driver."""

import random
import subprocess

import builds
import pytest
import tools
from builds import line, marked
from dap_client import Editor
from harness import Project, commands, place

pytestmark = pytest.mark.gpu

RELEASE = ("-O2", "-lineinfo")
MODEL = builds.PROGRAMS / "layered_model.py"
PRELUDE = """\
import ctypes, sys, threading, torch
library = ctypes.CDLL("./liblayers.so")
WILD = 1 << 40
x = torch.ones(4096, device="cuda")  # @x
good = torch.arange(4096, device="cuda")
bad = good.clone()
bad[777] = WILD
y = torch.empty_like(x)

def on_stream(*tensors):
    words = [tensor if isinstance(tensor, int) else tensor.data_ptr() for tensor in tensors]
    return [ctypes.c_void_p(word) for word in [*words, torch.cuda.current_stream().cuda_stream]]

def operands(places, values=x):
    return on_stream(values, places, y, 4096)

library.gather(*operands(good))
torch.cuda.synchronize()
"""


def script(project, text, flags=RELEASE):
    project.python = tools.torch_python()
    project.add(builds.kernels(flags, "layers"))
    project.write("main.py", PRELUDE + project.write("main.py", text).read_text())
    return "main.py"


def python_line(frames):
    return place(next(frame for frame in frames if frame["user"] and frame["language"] == "python"))


def fault_under(project, command, *arguments):
    result = getattr(project, command)(*arguments)
    (project.root / f"{command}.txt").write_text(result.stderr)
    assert result.stops[0]["reason"] == "cuda-fault"
    return result.stops[0], result


def plant(project, kernel, layer, step, thread, mode):
    """Gives what the report claims, and the truth."""
    project.python = tools.torch_python()
    project.add(builds.kernels(RELEASE, "layers"))
    stop, _ = fault_under(project, "catch", project.add(MODEL), kernel, layer, step, thread, mode)
    claims = {key: stop[key] for key in ("module", "launch_number", "replay_number", "access") if key in stop}
    claims["kernel_line"] = place(stop["frames"][0])
    if stop["proved"]:
        claims["line"] = python_line(stop["frames"])
    if "replayed" in stop:
        claims["replayed"] = python_line(stop["replayed"])
    if stop.get("thread_proved"):
        claims["thread"] = stop["cuda"]["block"][0] * 256 + stop["cuda"]["thread"][0]
        claims["offset"] = stop["address"] - stop["allocation"]["start"]
        claims["tensor"] = python_line(stop["allocation"]["allocated"])
    truth = {
        "kernel_line": line(kernel),
        "line": marked(MODEL, kernel),
        "module": f"layers.{layer}.{'attn' if kernel == 'gather' else 'mlp'}",
        "launch_number": layer + 1 + (0 if mode == "graph" else 32 * (step - 1)),
        "access": "read" if kernel == "gather" else "write",
        "thread": thread,
        "offset": 4 << 40,
        "tensor": marked(MODEL, f"{kernel}_values"),
    }
    return claims, truth | ({"replay_number": step, "replayed": marked(MODEL, "step")} if mode == "graph" else {})


def test_faults_planted_in_32_layers_are_proved_and_none_is_wrong(project):
    chance = random.Random(18)
    faults = [
        (kernel, chance.randrange(32), chance.randint(1, 40), chance.randrange(4096), mode)
        for _ in range(5)
        for kernel in ("gather", "scatter")
        for mode in ("eager", "graph")
    ]

    def trial(number):
        (project.root / str(number)).mkdir()
        return plant(Project(project.root / str(number), project.cleanup), *faults[number])

    outcomes = [trial(number) for number in range(len(faults))]
    (project.root / "trial.txt").write_text("".join(f"{a} {b[0]}\n" for a, b in zip(faults, outcomes, strict=True)))
    assert [claims for claims, _ in outcomes] == [{key: truth[key] for key in claims} for claims, truth in outcomes]
    assert sum("line" in claims for claims, _ in outcomes) >= 19
    # In a graph, a write whose whole grid has ended leaves no sign of which node made it. Whether it has is chance.
    node = {"module", "launch_number"}
    for (kernel, *_, mode), (claims, truth) in zip(faults, outcomes, strict=True):
        needed = {"line", "replay_number", "replayed"} | (set() if (kernel, mode) == ("scatter", "graph") else node)
        assert needed & truth.keys() <= claims.keys()


@pytest.mark.parametrize("flags", [RELEASE, ("-g", "-G")], ids=["release", "debug"])
def test_run_catch_and_inspect_give_one_answer(project, flags):
    text = """
        library.gather(*operands(good))
        for places in [good] * 13 + [bad] + [good] * 5:
            library.gather(*operands(places))  # @bad
        library.gather(*operands(good))
        torch.cuda.synchronize()
    """
    main = script(project, text, flags)
    caught, _ = fault_under(project, "catch", main)
    start = caught["allocation"]["start"]
    inspected, result = fault_under(project, "inspect", *commands(f"whose {start + 4}", "bt"), "pycudadbg-evidence")
    assert "4 bytes into a 16 KiB PyTorch allocation made at main.py:4" in result.stderr
    assert (inspected, result.of("stack")[0]["cuda"]) == (caught, caught["cuda"])
    for stop in (caught, fault_under(project, "run", main)[0]):
        assert (python_line(stop["frames"]), stop["launch_number"]) == (marked(project.folder / main, "bad"), 14)
        assert (stop["cuda"], stop["thread_proved"]) == ({"block": [3, 0, 0], "thread": [9, 0, 0]}, True)
        assert (stop["access"], stop["address"] - stop["allocation"]["start"]) == ("read", 4 << 40)
        assert (python_line(stop["allocation"]["allocated"]), stop["arguments"][3]["value"]) == (("main.py", 4), "4096")


def test_a_debug_build_has_the_thread_of_a_write_and_its_variables(project):
    main = script(project, "library.scatter(*operands(bad))\ntorch.cuda.synchronize()", ("-g", "-G"))
    stop, _ = fault_under(project, "catch", main)
    assert (stop["access"], stop["thread_proved"]) == ("write", True)
    assert stop["address"] - stop["allocation"]["start"] == 4 << 40
    assert project.inspect(*commands("print index"), "pycudadbg-evidence").values == [("index", "777")]
    assert project.run(*commands("print index"), main).values == [("index", "777")]


def test_the_editor_gives_it_too(project):
    script(project, "for places in [good, bad, good]: library.gather(*operands(places))\ntorch.cuda.synchronize()")
    editor = Editor(project)
    editor.launch()
    editor.wait_for_stop()
    assert editor.event("gpuFocus") == {"block": [3, 0, 0], "thread": [9, 0, 0]}
    description = editor.request("exceptionInfo", threadId=editor.thread)["description"]
    assert "past the end of a 16 KiB PyTorch allocation made at main.py:4" in description
    assert "It was the 2nd launch" in description
    assert "int = 4096" in editor.output("console")


def test_a_write_that_leaves_the_gpu_empty_is_proved(project):
    text = """
        library.scatter(*operands(good))
        library.scatter(*on_stream(x, bad[777:], y, 1))  # @bad
        library.scatter(*operands(good))
        torch.cuda.synchronize()
    """
    main = script(project, text)
    stop, _ = fault_under(project, "catch", main)
    assert (place(stop["frames"][0]), python_line(stop["frames"])) == (
        line("scatter"),
        marked(project.folder / main, "bad"),
    )


def test_a_write_whose_warp_has_ended_is_blamed_on_no_other(project):
    text = """
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for places in [good] * 5 + [bad] + [good] * 5:
                library.scatter(*operands(places))  # @bad
                library.gather(*operands(good))
        graph.replay()
        torch.cuda.synchronize()
    """
    main = script(project, text)
    for command in ("catch", "run"):
        stop, _ = fault_under(project, command, main)
        assert (place(stop["frames"][0]), python_line(stop["frames"])) == (
            line("scatter"),
            marked(project.folder / main, "bad"),
        )
        assert (stop["access"], stop.get("launch_number", 6)) == ("write", 6)


PLACES = {
    "among threads and streams": """
        def work(wild_turn):
            with torch.cuda.stream(torch.cuda.Stream()):
                for turn in range(300):
                    library.gather(*operands(good))
                    library.gather(*operands(bad if turn == wild_turn else good)) if wild_turn else None  # @bad
                    y.copy_(x), y.zero_(), x.view(64, 64) @ x.view(64, 64)
        threads = [threading.Thread(target=work, args=[turn]) for turn in (None, None, 200)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    """,
    "in backward": """
        class Permute(torch.autograd.Function):
            @staticmethod
            def forward(context, value, places):
                context.places = places
                return value.clone()
            @staticmethod
            def backward(context, gradient):
                library.gather(*operands(good))
                library.gather(*operands(context.places))  # @bad
                return gradient, None
        value = x.clone().requires_grad_()
        for places in [good] * 3 + [bad] + [good] * 200:
            value = Permute.apply(value, places)
        value.sum().backward()
    """,
    "in a graph with branches": """
        other, graph, side = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        with torch.cuda.graph(other):
            library.gather(*operands(good))
        with torch.cuda.graph(graph):
            library.gather(*operands(good))
            side.wait_stream(torch.cuda.current_stream())
            for turn in range(3):
                with torch.cuda.stream(side):
                    library.gather(*operands(bad if turn == 1 else good))  # @bad
                library.gather(*operands(good))
                y.copy_(x)
            torch.cuda.current_stream().wait_stream(side)
            library.gather(*operands(good))
        other.replay(), graph.replay(), other.replay()
    """,
    "in an updated graph": """
        driver, executable = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        def capture(places):
            graph = torch.cuda.CUDAGraph(keep_graph=True)
            with torch.cuda.graph(graph):
                library.gather(*operands(good))
                library.gather(*operands(places))  # @bad
                library.gather(*operands(good))
            return graph, ctypes.c_void_p(graph.raw_cuda_graph())
        first, second = capture(good), capture(bad)
        assert driver.cuGraphInstantiateWithFlags(ctypes.byref(executable), first[1], 0) == 0
        assert driver.cuGraphLaunch(executable, None) == 0
        assert driver.cuGraphExecUpdate_v2(executable, second[1], ctypes.create_string_buffer(64)) == 0
        driver.cuGraphLaunch(executable, None)
    """,
    "in a compiled graph": """
        @torch.library.custom_op("tests::gather", mutates_args=())
        def gather(values: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
            result = torch.empty_like(values)
            library.gather(*on_stream(values, places, result, 4096))  # @bad
            return result
        gather.register_fake(lambda values, places: torch.empty_like(values))
        @torch.compile(mode="reduce-overhead")
        def step(values, places):
            return gather(gather(values.sin(), good).cos(), places) + 1
        fine = good.clone()
        for places in [fine] * 6 + [bad] + [fine] * 3:
            step(x, places)
    """,
}
NUMBERS = {
    "among threads and streams": (201, None),
    "in backward": (201, None),
    "in a graph with branches": (2, 1),
    "in an updated graph": (1, 2),
    "in a compiled graph": (2, 6),
}


@pytest.mark.parametrize("case", PLACES)
def test_the_launch_is_proved(project, case):
    main = script(project, PLACES[case].rstrip(" ") + "        torch.cuda.synchronize()")
    stop, result = fault_under(project, "catch", main)
    assert (stop["proved"], python_line(stop["frames"])) == (True, marked(project.folder / main, "bad"))
    assert ((stop["launch_number"], stop.get("replay_number")), result.codes) == (NUMBERS[case], [])


@pytest.mark.parametrize("allocator", ["", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_memory_that_was_freed_is_named(project, allocator):
    text = """
        large = torch.empty(1 << 28, device="cuda")  # @made
        address = large.data_ptr() + (1 << 29)
        del large  # @freed
        torch.cuda.synchronize(), torch.cuda.empty_cache()
        library.gather(*operands(good, address))
        torch.cuda.synchronize()
    """
    project.environment["PYTORCH_CUDA_ALLOC_CONF"] = allocator
    main = script(project, text)
    allocation = fault_under(project, "catch", main)[0]["allocation"]
    assert [allocation["size"], python_line(allocation["allocated"]), python_line(allocation["freed"])] == [
        1 << 30,
        marked(project.folder / main, "made"),
        marked(project.folder / main, "freed"),
    ]


def test_only_a_graph_whose_input_was_freed_is_warned_of(project):
    text = """
        model = torch.nn.TransformerEncoderLayer(64, 4, batch_first=True).cuda()
        optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
        batch = torch.randn(8, 16, 64, device="cuda")  # @made
        def step():
            optimizer.zero_grad()
            loss = (model(batch) - batch).square().mean()
            loss.backward()
            optimizer.step()
            return loss.detach()
        with torch.cuda.stream(torch.cuda.Stream()):
            losses = [step() for _ in range(3)]
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        del losses
        graph.replay()
        batch = torch.randn(8, 16, 64, device="cuda")  # @freed
        for _ in range(3):
            graph.replay()  # @replayed
    """
    main = script(project, text)
    result = project.catch(main)
    (project.root / "catch.txt").write_text(result.stderr)
    lines = [marked(project.folder / main, mark)[1] for mark in ("replayed", "made", "freed")]
    assert f"replayed at main.py:{lines[0]} " in result.finding("cuda.graph-input-freed")
    assert "made at main.py:{1} and freed at main.py:{2}".format(*lines) in result.finding("cuda.graph-input-freed")


HANG = """
flag = torch.zeros(1, dtype=torch.int32).pin_memory()
calm, done = flag.clone().pin_memory(), torch.zeros(2, dtype=torch.int32, device="cuda")
threading.Thread(target=lambda: (sys.stdin.readline(), flag.zero_()), daemon=True).start()
x.add_(1), flag.fill_(1)
{}
torch.cuda.synchronize()
print("went on", x[0].item())
"""
THREE_LINES = """
library.{0}(*on_stream(calm, done)), done.zero_()
library.{0}(*on_stream(flag, done))  # @stuck
library.{0}(*on_stream(calm, done))
"""
IN_GRAPH = """
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    library.barrier(*on_stream(calm, done))
    library.barrier(*on_stream(flag, done))  # @stuck
    library.barrier(*on_stream(calm, done))
graph.replay()
"""
IN_TRITON = """
import triton, triton.language as tl
@triton.jit
def wait_kernel(flag):
    while tl.load(flag, volatile=True) != 0: pass  # @loop
wait_kernel[(1,)](calm, num_warps=1)
wait_kernel[(1,)](flag, num_warps=1)  # @stuck
"""
AT_BARRIER = [("flag_wait", 1, False), ("barrier", 3, True)]
HANGS = {
    "a loop before a barrier": (THREE_LINES.format("barrier"), "barrier_kernel", AT_BARRIER),
    "a lock": (THREE_LINES.format("lock"), "lock_kernel", [("lock", 4, False)]),
    "blocks that wait for each other": (THREE_LINES.format("grid_wait"), "grid_wait_kernel", None),
    "in a graph": (IN_GRAPH, "barrier_kernel", AT_BARRIER),
    "in triton": (IN_TRITON, "wait_kernel", [("loop", 1, False)]),
    "far behind the host": (
        THREE_LINES.format("barrier") + "for _ in range(5000): y.add_(1)",
        "barrier_kernel",
        AT_BARRIER,
    ),
}


def let_go_on(run):
    run.process.stdin.write(b"\n")
    run.process.stdin.flush()
    run.expect("went on 2.0")
    assert run.process.wait() == 0


def check_verdict(project, kernels, name, groups):
    (kernel,) = kernels
    assert (kernel["name"], python_line(kernel["frames"])) == (name, marked(project.folder / "main.py", "stuck"))
    warps = [(place(group), group["count"], group["barrier"]) for group in kernel["warps"]]
    if groups is None:
        blocks = warps[0][1]
        groups = [("grid_wait", blocks, False), ("grid_barrier", 7 * blocks, True)]
    where = (lambda mark: marked(project.folder / "main.py", mark)) if name == "wait_kernel" else line
    assert warps == [(where(mark), count, is_at_barrier) for mark, count, is_at_barrier in groups]


@pytest.mark.parametrize(("program", "name", "groups"), HANGS.values(), ids=HANGS)
def test_a_hang_gets_its_kernel_and_line_and_the_program_goes_on(project, program, name, groups):
    run = project.start_catch("--hang", "4", script(project, HANG.format(program)), stderr=subprocess.STDOUT)
    run.expect("Evidence")
    (project.root / "catch.txt").write_text(run.text)
    let_go_on(run)
    (stop,) = [record for record in project.records() if record["type"] == "stop"]
    check_verdict(project, stop["kernels"], name, groups)
    assert (
        f"--kernel {name} --from ./main.py:{python_line(stop['kernels'][0]['frames'])[1]} --hit 1 "
        in stop["capture_command"]
    )
    assert project.inspect("pycudadbg-evidence").stops == [stop]


def test_stacks_gives_the_same_verdict(project):
    main = script(project, HANG.format(THREE_LINES.format("barrier") + "import os; print('pid', os.getpid())"))
    run = project.start_catch(main)
    result = project.stacks("--gpu", run.expect(r"pid (\d+)\n")[1])
    (project.root / "stacks.txt").write_text(result.stdout + result.stderr)
    check_verdict(project, result.of("kernels")[0]["kernels"], "barrier_kernel", AT_BARRIER)
    (frames,) = [stack["frames"] for stack in result.of("stack") if "cuda" in stack]
    assert (place(frames[0]), python_line(frames)) == (line("flag_wait"), marked(project.folder / main, "stuck"))
    let_go_on(run)
