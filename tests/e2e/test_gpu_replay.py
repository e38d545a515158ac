"""Capturing one launch and replaying it, with the real driver."""

import shutil
import struct
import subprocess

import builds
import pytest
import tools
from builds import line, marked
from captures import FOLDER, capture, edit, follow, launch_in, printed_command, replay
from dap_client import Editor, mine, where
from harness import commands, place

pytestmark = pytest.mark.gpu

WORK = builds.PROGRAMS / "captured_work.py"


def at(mark):
    return "{}:{}".format(*marked(WORK, mark))


def build_kernels(project, *flags):
    result = project.build("--", *builds.nvcc_command("captured.cu", [*flags, "-o", "libcaptured.so"]))
    assert result.status == 0


def capture_work(project, *arguments, flags=("-O2", "-lineinfo")):
    """The last arguments are the program's."""
    project.python = tools.torch_python()
    project.environment["TRITON_CACHE_DIR"] = project.environment["TORCHINDUCTOR_CACHE_DIR"] = str(
        project.root / "cache"
    )
    project.add(builds.kernels(flags, "captured"))
    project.add(builds.PROGRAMS / "captured.cu")
    project.add(WORK)
    result = capture(project, *arguments)
    assert result.stdout == "True\n"
    return result


def assert_replays_exactly(project, result):
    assert (result.status, result.codes) == (0, [])
    launch = launch_in(project)
    assert any(buffer["changed_chunks"] for buffer in launch["buffers"])
    assert result.of("capture")[0]["bytes"] < 64 << 20  # The program has a tensor of 1 GiB.
    checked = replay(project, "--check")
    assert (checked.status, checked.of("check")[0]["differences"]) == (0, [])
    return launch


@pytest.mark.parametrize(
    ("work", "selector"),
    [
        ("rows", ["--kernel", "add_rows"]),
        ("cluster", ["--kernel", "read_neighbour"]),
        ("overrun", ["--kernel", "shift"]),
        ("triton_scale", ["--kernel", "scale_kernel"]),
        ("tensor_map", ["--kernel", "tile_kernel"]),
        ("softmax", ["--kernel", "softmax*"]),
        ("compiled", ["--kernel", "triton_*"]),
        ("cupy_raw", ["--kernel", "negate"]),
        ("attention", ["--kernel", "*[fs][ld][ap][sa]*", "--from", at("attention")]),
        ("matmul", ["--kernel", "*", "--from", at("matmul")]),
        ("matmul32", ["--kernel", "*", "--from", at("matmul")]),
    ],
)
def test_a_replay_is_identical_bit_for_bit(project, work, selector):
    assert_replays_exactly(project, capture_work(project, *selector, "--hit", 3, WORK.name, work))


@pytest.mark.parametrize(
    ("work", "selector"),
    [
        ("cluster", ["--kernel", "read_neighbour"]),
        ("triton_scale", ["--kernel", "scale_kernel"]),
        ("matmul", ["--kernel", "*", "--from", at("matmul")]),
    ],
)
def test_a_graphs_kernel_is_captured_at_the_chosen_replay(project, work, selector):
    result = capture_work(project, *selector, "--replay", 4, WORK.name, work, "graph")
    launch = assert_replays_exactly(project, result)
    assert launch["replay_number"] == 4
    assert marked(WORK, "replay") in [place(frame) for frame in launch["frames"]]
    first_inputs = struct.pack("4f", 4, 5, 6, 0) if work != "matmul" else bytes.fromhex("8040a040c0400000")
    assert first_inputs in {saved_start_of(project, buffer)[: len(first_inputs)] for buffer in launch["buffers"]}


def saved_start_of(project, wanted):
    buffers = launch_in(project)["buffers"]
    with (project.folder / FOLDER / "memory.bin").open("rb") as memory:
        memory.seek(sum(buffer["size"] for buffer in buffers[: buffers.index(wanted)]))
        return memory.read(16)


@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_other_allocators_replay_too(project, allocator):
    project.environment["PYTORCH_CUDA_ALLOC_CONF"] = allocator
    assert_replays_exactly(project, capture_work(project, "--kernel", "add_rows", "--hit", 2, WORK.name, "rows"))


def test_a_texture_is_refused_and_the_program_runs_on(project):
    result = capture_work(project, "--kernel", "sample", WORK.name, "texture")
    assert "texture" in result.finding("capture.refused")
    assert not list(project.folder.glob("*capture*/"))


@pytest.mark.parametrize(
    ("work", "kernel", "tool", "mark"),
    [("overrun", "shift", "memcheck", "captured-overrun"), ("race", "race", "racecheck", "captured-race")],
)
def test_the_sanitizer_finds_what_never_faults(project, work, kernel, tool, mark):
    capture_work(project, "--kernel", kernel, WORK.name, work)
    result = replay(project, "--sanitize")
    verdict = result.of("sanitizer")[-1]
    assert (result.status, verdict["tool"]) == (1, tool)
    assert "{}:{}".format(*line(mark)) in verdict["report"]


def test_taken_addresses_are_tried_for_again_under_the_sanitizer(project):
    capture_work(project, "--kernel", "race", WORK.name, "race")
    buffer = next(buffer for buffer in launch_in(project)["buffers"] if buffer["kind"] == "reached")
    taker = builds.cached("libtaker.so", [tools.COMPILER, "-shared", "-fPIC", builds.PROGRAMS / "address_taker.cpp"])
    project.environment.update(LD_PRELOAD=str(taker), TAKEN_ADDRESS=str(buffer["start"]), UNLUCKY_TRIES="1")
    verdicts = replay(project, "--sanitize").of("sanitizer")
    assert [(each["tool"], each["problems"] > 0) for each in verdicts] == [("memcheck", False), ("racecheck", True)]
    project.environment["UNLUCKY_TRIES"] = "100"
    assert "does not give the addresses" in replay(project, "--sanitize").finding("replay.refused")


@pytest.mark.parametrize(
    ("work", "selector"),
    [
        ("rows", ["--kernel", "add_rows"]),
        ("tensor_map", ["--kernel", "tile_kernel"]),
        ("matmul", ["--kernel", "*", "--from", at("matmul")]),
        ("large", ["--kernel", "scale_kernel"]),
    ],
)
def test_the_sanitizer_passes_a_sound_launch(project, work, selector):
    capture_work(project, *selector, WORK.name, work)
    result = replay(project, "--sanitize")
    assert (result.status, [verdict["problems"] for verdict in result.of("sanitizer")]) == (0, [0, 0])


def test_a_release_launch_is_stepped_with_locals_and_restarted(project):
    capture_work(project, "--kernel", "add_rows", "--hit", 2, WORK.name, "rows", flags=("-O2",))
    build_kernels(project)
    project.write(WORK.name, "# It has been edited since.")
    steps = commands(
        "print sum", "stats out@65536", "frame 1", "list", "restart", "print i", "next", "print out[i]", "continue"
    )
    result = replay(project, "--build", "-b", builds.at("captured-store") + " if i == 60000", *steps, "--batch")
    first, again, _ = result.stops
    total = 3 * ((60000 + 2) % 7) + 4
    values = dict(result.values)
    assert (values["sum"], values["i"], values["out[i]"]) == (str(total), "60000", str(2 * total))
    assert first["cuda"] == again["cuda"] == {**first["cuda"], "block": [234, 0, 0], "thread": [96, 0, 0]}
    assert [place(frame) for frame in first["frames"][:2]] == [line("captured-store"), marked(WORK, "launch")]
    assert "recorded" in first["seams"][0]["text"]
    assert "# @launch" in result.stderr
    assert (result.status, result.codes) == (0, [])


def test_an_edit_is_checked_and_changed_parameters_are_refused(project):
    capture_work(project, "--kernel", "add_rows", WORK.name, "rows")
    source = project.folder / "captured.cu"
    edit(source, "(i % 3)", "(i % 3 + (i >= 1000 && i < 1010 ? 0.25F : 0))")
    build_kernels(project)
    (difference,) = replay(project, "--build", "--check").of("check")[0]["differences"]
    claims = [difference[key] for key in ("name", "dtype", "count", "index", "largest")]
    assert claims == ["argument 3 (out)", "float32", 10, 1000, 0.25]

    edit(source, "    int count;", "    int count;\n    long spare;")
    edit(source, "(count), rows}", "(count), 0, rows}")
    build_kernels(project)
    assert replay(project, "--build", "--check").codes == ["replay.parameters-changed"]


def test_the_editor_stops_in_a_replay_and_restarts_it(project):
    capture_work(project, "--kernel", "add_rows", WORK.name, "rows")
    build_kernels(project)
    editor = Editor(project)
    editor.request("launch", **editor.attributes(replay=FOLDER, build=True, debugger=str(tools.program("cuda-gdb"))))
    editor.configure({"captured.cu": [line("captured-store")[1]]})
    frames = editor.wait_for_stop()
    assert [where(frame) for frame in mine(frames)][:2] == [line("captured-store"), marked(WORK, "launch")]
    assert editor.evaluate(frames[0], "rows.count")["result"] == "3"
    editor.request("restart")
    assert where(editor.wait_for_stop()[0]) == line("captured-store")


def test_pytorchs_own_kernel_stops_at_its_start(project):
    capture_work(project, "--kernel", "softmax*", WORK.name, "softmax")
    result = replay(project, "--batch", "-x", "bt")
    assert result.stops[0]["frames"][0]["language"] == "cuda"
    assert marked(WORK, "work") in [place(frame) for frame in result.stops[0]["frames"] if frame["user"]]
    assert (result.status, replay(project, "--build", "--check").codes) == (0, ["replay.cannot-build"])


def test_a_triton_kernel_is_rebuilt_from_todays_source(project):
    captured = capture_work(project, "--kernel", "scale_kernel", WORK.name, "triton_scale")
    assert follow(project, captured, "To check it").status == 0
    stopped = replay(
        project, "--build", "-b", at("store") + " if offsets == 1001", *commands("print x", "print bias"), "--batch"
    )
    assert stopped.values[1] == ("bias", "0.5")
    assert [place(frame) for frame in stopped.stops[0]["frames"] if frame["user"]][:2] == [
        marked(WORK, "store"),
        marked(WORK, "scale"),
    ]

    edit(project.folder / WORK.name, "x * 2  # @doubled", "x * 3")
    (difference,) = follow(project, captured, "To check it").of("check")[0]["differences"]
    assert (difference["name"], difference["largest"]) == ("argument 2 (target)", 6)
    edit(project.folder / WORK.name, "(source, target, n, bias,", "(source, target, bias, n,")
    assert follow(project, captured, "To check it").codes == ["replay.parameters-changed"]


def test_an_extension_from_load_is_rebuilt(package_project):
    project = package_project
    project.python = tools.torch_python()
    project.environment["TORCH_EXTENSIONS_DIR"] = str(project.root / "extensions")
    project.add(builds.PROGRAMS / "replayed/lookup.cu")
    loading = 'from torch.utils.cpp_extension import load; lookup = load("lookup", ["lookup.cu"])'
    project.write("train.py", (builds.PROGRAMS / "replayed/train.py").read_text().replace("import lookup", loading))
    captured = capture(project, "--kernel", "look_up", "train.py")
    assert follow(project, captured, "To check it").status == 0
    edit(project.folder / "lookup.cu", "table[row];", "table[row] + (i == 5);")
    (difference,) = follow(project, captured, "To check it").of("check")[0]["differences"]
    assert (difference["count"], difference["index"]) == (1, 5)


def test_the_printed_command_finds_a_launch_among_an_autotuners(project):
    text = """
        import torch, triton, triton.language as tl

        @triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2, 4)], key=[])
        @triton.jit
        def gather(table, places, out):
            offsets = tl.arange(0, 128)
            tl.store(out + offsets, tl.load(table + tl.load(places + offsets)))

        table, places = torch.ones(128, device="cuda"), torch.arange(128, device="cuda")
        for step in range(1, 10):
            places[5] = 1 << 40 if step == 7 else 5
            gather[(1,)](table, places, torch.empty_like(table))
            torch.cuda.synchronize()
    """
    project.python = tools.torch_python()
    caught = project.catch(project.write("main.py", text))
    assert caught.stops[0]["launch_number"] > 7
    assert " --hit 7 " in caught.stops[0]["capture_command"]
    assert follow(project, caught, "To replay it alone").of("capture")[0]["outcome"] == "faulted"


@pytest.mark.parametrize("mode", [[], ["graph"]], ids=["eager", "graph"])
def test_a_fault_at_step_500_is_fixed_with_only_the_printed_commands(package_project, mode):
    project = package_project
    project.python = tools.torch_python()
    shutil.copytree(builds.PROGRAMS / "replayed", project.folder, dirs_exist_ok=True)
    subprocess.run([project.python, "setup.py", "-q", "build_ext", "--inplace"], cwd=project.folder, check=True)

    caught = project.catch("train.py", *mode)
    assert "500" in printed_command(caught, "To replay it alone")
    captured = follow(project, caught, "To replay it alone")
    assert captured.of("capture")[0]["outcome"] == "faulted"

    stopped = follow(project, captured, "To debug it", "--batch", *commands("print i", "print row", "whose tokens"))
    assert stopped.values == [("i", str(12 * 64 + 9)), ("row", str(1 << 40))]
    frames = [place(frame) for frame in stopped.stops[0]["frames"] if frame["user"]]
    assert frames[:2] == [("lookup.cu", 7), marked(project.folder / "train.py", "look-up")]
    assert place(stopped.of("allocation")[0]["allocation"]["allocated"][0])[0] == "train.py"
    assert follow(project, captured, "To check it").status == 1

    edit(project.folder / "lookup.cu", "table[row];", "row < rows ? table[row] : 0;")
    checked = follow(project, captured, "To check it")
    assert (checked.status, [verdict["problems"] for verdict in checked.of("sanitizer")]) == (0, [0, 0])
    assert "Building" not in checked.stderr
    stopped = follow(project, captured, "To debug it", "--batch", "-b", "lookup.cu:7 if row >= rows", "-x", "print i")
    assert (stopped.values, stopped.codes) == ([("i", str(12 * 64 + 9))], [])
