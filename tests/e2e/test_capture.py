"""`capture` and `replay` with a stand-in driver, whose one kernel runs on the CPU."""

import json
import os
import shutil
import signal
import stat
import struct
import zipfile

import builds
import pytest
import tools
from builds import marked
from captures import FOLDER, capture, edit, follow, launch_in, replay, replay_command
from dap_client import Editor
from harness import Background, place, wait_until

FLAGS = ("--no-compress", "-gencode=arch=compute_90,code=sm_90")
STEPS = """
    from fake_gpu import *
    first, unreached, second = tensor([1, 2, 3]), tensor([7], spare=500 << 20), tensor([10, 20, 30])
    out = tensor([0] * 3)  # @out
    for step in range(5):
        add_rows([first, second], out, 3)  # @first
        add_rows([out], first, 3)  # @second
    print(values_of(first, 3))
"""
GRAPHS = """
    from fake_gpu import *
    x = tensor([1])
    def layers():
        for layer in range(3):
            add_rows([x], x, 1)  # @layer
    layers()
    graphs = [graph_of(layers), graph_of(layers)]
    for step in range(3):
        for graph in graphs:
            driver.cuGraphLaunch(graph, STREAM)  # @replay
    print(values_of(x, 1))
"""


def library_command(source, *flags):
    return [tools.program("nvcc"), "-shared", "-Xcompiler", "-fPIC", *FLAGS, *flags, source]


@pytest.fixture
def project(package_project):
    compiler = [tools.COMPILER, "-std=c++20", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic"]
    package_project.add(builds.cached("libcuda.so.1", [*compiler, builds.PROGRAMS / "replay_driver.cpp"]))
    package_project.add(builds.cached("libcaptured.so", library_command(builds.PROGRAMS / "captured.cu", "-O2")))
    package_project.add(builds.PROGRAMS / "captured.cu")
    package_project.add(builds.PROGRAMS / "fake_gpu.py")
    package_project.environment["LD_LIBRARY_PATH"] = str(package_project.folder)
    package_project.write("main.py", STEPS)
    return package_project


@pytest.fixture
def captured(project):
    result = capture(project, "--kernel", "add_rows", "--hit", 3, "main.py")
    assert result.status == 0
    return result


def at(project, mark):
    return "{}:{}".format(*marked(project.folder / "main.py", mark))


def alone(project):
    return project.bystander("main.py").expect(r"\[.*\]\n")[0]


def saved_values(project, address, count):
    offset = 0
    for buffer in launch_in(project)["buffers"]:
        if 0 <= address - buffer["start"] < buffer["size"]:
            memory = (project.folder / FOLDER / "memory.bin").read_bytes()
            return list(struct.unpack_from(f"{count}f", memory, offset + address - buffer["start"]))
        offset += buffer["size"]
    raise LookupError(address)


def out_before_launch(project, count):
    return saved_values(project, struct.unpack_from("Q", bytes.fromhex(launch_in(project)["arguments"]), 24)[0], count)


def leftovers(project):
    return [path.name for path in project.folder.iterdir() if "pycudadbg-capture" in path.name]


def rebuild(project):
    assert project.build("--", *library_command("captured.cu", "-o", "libcaptured.so")).status == 0


def test_a_launch_is_saved_with_what_it_can_reach_and_the_program_runs_on(project, captured):
    assert captured.stdout == alone(project)
    (record,) = captured.of("capture")
    assert (record["outcome"], record["folder"]) == ("ended", str(project.folder / FOLDER))
    assert place(record["frames"][-1]) == marked(project.folder / "main.py", "first")
    assert record["bytes"] < 1 << 20
    assert out_before_launch(project, 3) == [24, 46, 68]
    kinds = [buffer["kind"] for buffer in launch_in(project)["buffers"]]
    assert kinds.count("reached") == 4  # The table, the two rows that it points to, and the output.
    assert {path.name for path in (project.folder / FOLDER / "sources").iterdir()} == {
        "1-captured.cu.txt",
        "2-fake_gpu.py.txt",
        "3-main.py.txt",
    }


def test_buffers_from_the_start_and_from_just_before_have_their_lines(project):
    text = """
        from fake_gpu import *
        weights = tensor([1])
        for step in range(1000):
            if step == 400:
                cache = tensor([2])
            add_rows([weights, cache] if step >= 400 else [], tensor([0]), 1)
    """
    capture(project, "--kernel", "add_rows", "--hit", 900, project.write("main.py", text))
    made = [buffer["allocation"]["allocated"] for buffer in launch_in(project)["buffers"] if "allocation" in buffer]
    assert [frames[-1]["line"] if frames else None for frames in made] == [6, 6, 2, None]


def test_only_its_owner_can_read_a_capture(project, captured):
    paths = [project.folder / FOLDER, *(project.folder / FOLDER).rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


def test_a_replay_needs_nothing_of_the_program(project, captured):
    moved = shutil.move(project.folder / FOLDER, project.root / os.fsdecode(b"a 'capture' \xe6\xa0\xb8\xff"))
    for name in ("main.py", "fake_gpu.py", "libcaptured.so", "captured.cu"):
        (project.folder / name).unlink()
    result = replay(project, "--check", folder=moved)
    assert (result.status, result.of("check")[0]["differences"]) == (0, [])
    assert result.of("check")[0]["bytes"] == captured.of("capture")[0]["bytes"]


def test_the_line_that_counts_is_the_users_innermost(project):
    shutil.move(project.folder / "fake_gpu.py", project.write("env/lib/site-packages/x", "").parent)
    project.environment["PYTHONPATH"] = str(project.folder / "env/lib/site-packages")
    assert capture(project, "--kernel", "add_*", "--from", at(project, "second"), "--hit", 2, "main.py").status == 0
    assert out_before_launch(project, 1) == [50]


@pytest.mark.parametrize(
    ("selector", "launches_before", "replay_number"),
    [
        (["--hit", 3], 2, 0),
        (["--hit", 8], 7, 1),
        (["--replay", 2], 9, 2),
        (["--graph", 2, "--replay", 3, "--hit", 3], 20, 3),
        (["--graph", 2, "--hit", 4], 12, 2),
    ],
)
def test_a_graphs_kernel_is_captured_at_the_chosen_replay(project, selector, launches_before, replay_number):
    main = project.write("main.py", GRAPHS)
    result = capture(project, "--kernel", "add_rows", *selector, "main.py")
    assert result.stdout == alone(project)
    assert out_before_launch(project, 1) == [3 * 2**launches_before - 2]
    launch = launch_in(project)
    assert launch["replay_number"] == replay_number
    assert (marked(main, "replay") in map(place, launch["frames"])) == (replay_number != 0)
    assert replay(project, "--check").status == 0


def test_a_graph_that_has_been_changed_is_refused(project):
    project.write(
        "main.py",
        GRAPHS.replace(
            "    for step", "    driver.cuGraphExecKernelNodeSetParams_v2(graphs[0], 0, bytes(80))\n    for step"
        ),
    )
    result = capture(project, "--kernel", "add_rows", "--replay", 1, "main.py")
    assert "has had a node changed" in result.finding("capture.refused")
    assert (result.stdout, leftovers(project)) == (alone(project), [])


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        (["--kernel", "add_row"], "did you mean add_rows?"),
        (["--kernel", "add_rows", "--hit", 11], "--hit is 11, and the launches that match were 10"),
        (["--kernel", "add_rows", "--from", "main.py:1"], "its lines were fake_gpu.py:"),
        (["--kernel", "add_rows", "--replay", 1], "--replay"),
        (["--kernel", "add_rows", "--rank", 1], "--rank"),
    ],
)
def test_a_launch_that_never_comes_is_explained(project, selector, words):
    result = capture(project, *selector, "main.py")
    assert words in result.finding("capture.no-match")
    assert (result.status, result.stdout, leftovers(project)) == (125, alone(project), [])


@pytest.mark.parametrize(
    "selector",
    [
        [],
        ["--kernel=k", "--hit=0"],
        ["--kernel=k", "--hit=-1"],
        ["--kernel=k", "--from=main"],
        ["--kernel=k", "--replay=0"],
    ],
)
def test_a_bad_selector_is_refused_before_the_program_runs(project, selector):
    result = capture(project, *selector, "main.py")
    assert (result.status, result.stdout) == (125, "")
    assert "usage.invalid" in result.stderr


@pytest.mark.parametrize(
    ("work", "kernel", "variables", "words"),
    [
        ("launch(SAMPLE)", "sample", {}, "texture"),
        ("launch(b'ncclDevKernel_AllReduce')", "nccl*", {}, "other ranks"),
        ("add_rows([], x, 1)", "add_rows", {"FAKE_CUDA_VERSION": "12040"}, "CUDA 12.4"),
        (
            "add_rows([8], x, 1), launch(SAMPLE)",
            "sample",
            {},
            "earlier work had failed with CUDA_ERROR_ILLEGAL_ADDRESS",
        ),
    ],
)
def test_what_cannot_be_replayed_is_refused_with_the_cause(project, work, kernel, variables, words):
    project.write("main.py", f"from fake_gpu import *\nx = tensor([0])\nprint([{work}])")
    project.environment |= variables
    result = capture(project, "--kernel", kernel, "main.py")
    assert words in result.finding("capture.refused")
    assert (result.status, result.stdout, leftovers(project)) == (125, alone(project), [])


def test_a_capture_is_never_written_over(project, captured):
    before = (project.folder / FOLDER / "capture.json").read_bytes()
    result = capture(project, "--kernel", "add_rows", "main.py")
    assert (result.codes, result.stdout) == (["capture.exists"], "")

    project.write("main.py", "\n    import os; os.makedirs('late/mine')" + STEPS)
    assert capture(project, "--kernel", "add_rows", "--out", "late/", "main.py").codes == ["capture.exists"]
    assert [path.name for path in (project.folder / "late").iterdir()] == ["mine"]
    assert (leftovers(project), (project.folder / FOLDER / "capture.json").read_bytes()) == ([FOLDER], before)


def test_without_room_nothing_is_left_and_the_program_runs_on(project):
    size = shutil.disk_usage(project.folder).free + (8 << 30)
    text = f"""
        from fake_gpu import *
        vast = ask("cuMemAlloc_v2", c_uint64({size})).value
        add_rows([tensor([1])], vast, 1)
        print(values_of(vast, 1))
    """
    result = capture(project, "--kernel", "add_rows", project.write("main.py", text))
    assert (result.codes, result.stdout, leftovers(project)) == (["capture.no-room"], "[4.0]\n", [])


def start_hanging_capture(project):
    project.write("main.py", "from fake_gpu import *\nadd_rows([], tensor([0]), 1, count=-1)")
    running = Background(project, project.watch_command("capture", "--kernel", "add_rows", "main.py"))
    wait_until((project.folder / "hung").exists)
    return running


def test_a_launcher_that_is_killed_leaves_no_part_of_a_capture(project):
    running = start_hanging_capture(project)
    assert leftovers(project)
    running.process.kill()
    wait_until(lambda: not leftovers(project))


def test_a_launch_that_hangs_is_saved_when_its_program_is_ended(project):
    running = start_hanging_capture(project)
    running.process.send_signal(signal.SIGTERM)
    assert running.finish().of("capture")[0]["outcome"] == "unfinished"
    assert replay(project, "--check").codes == ["replay.no-output"]


def test_a_launch_that_faults_is_captured_and_faults_again(project):
    project.write(
        "main.py", "from fake_gpu import *\nadd_rows([8], tensor([0]), 1)\nexit(driver.cuCtxSynchronize() // 100)"
    )
    result = capture(project, "--kernel", "add_rows", "main.py")
    assert (result.status, result.of("capture")[0]["result"]) == (7, "CUDA_ERROR_ILLEGAL_ADDRESS")
    assert "--build --sanitize pycudadbg-capture" in result.stderr
    again = replay(project, "--batch")
    assert again.status == 1
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in again.finding("replay.fault")


def test_a_read_just_past_a_buffer_replays_and_one_far_past_it_differs(project):
    text = """
        from fake_gpu import *
        out, row, beside = tensor([0], spare=1 << 20), tensor([1]), tensor([5] * 100_000)
        add_rows([row], out, 200)
        add_rows([row], out, 20_000)
    """
    project.write("main.py", text)
    capture(project, "--kernel", "add_rows", "--out", "near", "main.py")
    capture(project, "--kernel", "add_rows", "--hit", 2, "main.py")
    assert replay(project, "--check", folder="near").status == 0
    (difference,) = replay(project, "--check").of("check")[0]["differences"]
    lost = 20_000 - 128 - (64 << 10) // 4
    assert [difference[key] for key in ("count", "not_finite", "captured", "replayed")] == [lost, lost, "12", "nan"]


def test_the_wheel_checks_a_replay(project, captured, monkeypatch):
    """Built for an older glibc, it closes a child's descriptors in another way."""
    zipfile.ZipFile(tools.wheel()).extractall(project.root / "wheel")
    (program,) = project.root.glob("wheel/*.data/data/bin/pycudadbg")
    program.chmod(0o755)
    monkeypatch.setattr(tools, "PYCUDADBG", program)
    result = replay(project, "--check")
    assert (result.status, [check["differences"] for check in result.of("check")]) == (0, [[]])


def test_an_edit_is_checked_against_the_captured_output(project, captured):
    assert "pycudadbg build -- COMMAND" in follow(project, captured, "To check it").finding("replay.cannot-build")
    rebuild(project)
    assert follow(project, captured, "To check it").status == 0

    edit(project.folder / "captured.cu", "gain = 2", "gain = 2.5")
    assert follow(project, captured, "To check it").codes == ["replay.cannot-build"]
    rebuild(project)
    result = follow(project, captured, "To check it")
    (difference,) = result.of("check")[0]["differences"]
    assert {key: difference[key] for key in ("name", "dtype", "count", "index", "captured", "replayed", "largest")} == {
        "name": "argument 3 (out)",
        "dtype": "float32",
        "count": 3,
        "index": 0,
        "captured": "122",
        "replayed": "152.5",
        "largest": 84.5,
    }
    assert "3 of 128 float32 elements differ. The first, [0], was 122 and is now 152.5." in result.stderr
    assert (result.status, replay(project, "--check").status) == (1, 0)


SETUP = """
    import os, subprocess
    from setuptools import Extension, setup
    from setuptools.command.build_ext import build_ext

    class Build(build_ext):
        def build_extension(self, extension):
            os.makedirs(self.build_lib, exist_ok=True)
            {generating}
            nvcc = [*{nvcc}, "-I" + os.path.abspath("include")]
            subprocess.run([*nvcc, "-c", "captured.cu", "-o", "captured.o"], check=True)
            subprocess.run([*nvcc, "-shared", "captured.o", "-o", self.get_ext_fullpath("captured")], check=True)

    extension = Extension("captured", ["captured.cu"])
    setup(name="captured", py_modules=[], ext_modules=[extension], cmdclass={{"build_ext": Build}})
"""


@pytest.mark.parametrize("is_generated", [False, True])
def test_after_an_edit_only_the_kernels_file_is_compiled_unless_the_build_has_a_hand_in_it(
    project, captured, is_generated
):
    generating = "open('include/gain.h', 'w').write(open('include/edited.h').read())" if is_generated else ""
    project.write(
        "setup.py", SETUP.format(generating=generating, nvcc=[str(tools.program("nvcc")), *FLAGS, "-Xcompiler=-fPIC"])
    )
    header = project.write("include/edited.h" if is_generated else "include/gain.h", "#define GAIN 2\n")
    edit(
        project.folder / "captured.cu",
        "__constant__ float gain = 2",
        "#include <gain.h>\n__constant__ float gain = GAIN",
    )

    def check():
        result = follow(project, captured, "To check it")
        (record,) = result.of("check")
        return [each["replayed"] for each in record["differences"]], result.stderr.split()[0]

    assert (check(), check()) == (([], "Building"), ([], "Replaying"))
    edit(header, "2", "3")
    assert (check(), check()) == ((["183"], "The" if is_generated else "Compiling"), (["183"], "Replaying"))
    edit(project.folder / "captured.cu", "= GAIN", "= GAIN + 1")
    assert check() == (["244"], "The" if is_generated else "Compiling")
    edit(project.folder / "setup.py", '"-c",', '"-Dgain=other", "-Dother=gain", "-c",')
    assert check() == (["244"], "The")
    assert not list(project.folder.glob(".pycudadbg/**/memory.bin"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "float* out, int n) {\n    extern",
            "float* out, long n) {\n    extern",
            "and is now add_rows(Rows, float const*, float*, long)",
        ),
        (
            "const float* offset, float* out, int n",
            "const float* out, float* offset, int n",
            "are now (rows, out, offset, n)",
        ),
    ],
)
def test_changed_parameters_are_refused(project, captured, old, new, words):
    edit(project.folder / "captured.cu", old, new)
    if "long" in new:
        rebuild(project)
    assert words in replay(project, "--build", "--check").finding("replay.parameters-changed")


def test_another_architecture_is_refused(project, captured):
    project.environment["FAKE_MAJOR"] = "8"
    for result in (replay(project, "--check"), replay(project, "--batch")):
        assert "captured on sm_90, and this machine has sm_80" in result.finding("replay.refused")
        assert result.status == 125


def test_taken_addresses_are_tried_for_in_a_new_process_and_then_refused(project, captured):
    project.environment["FAKE_UNLUCKY_TRIES"] = "2"
    assert (replay(project, "--check").status, replay(project, "--batch").status) == (0, 0)
    project.environment["FAKE_UNLUCKY_TRIES"] = "100"
    assert "does not give the addresses from 0x700000000000" in replay(project, "--check").finding("replay.refused")


def flip_last_byte(content):
    return content[:-1] + bytes([content[-1] ^ 1])


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("memory.bin", flip_last_byte, "has been changed"),
        ("changes.bin", flip_last_byte, "has been changed"),
        ("module.bin", flip_last_byte, "has been changed"),
        ("memory.bin", lambda content: content[:-1], "bytes, not"),
        ("capture.json", lambda content: content[:500], "cut off"),
        ("capture.json", lambda content: content.replace(b'"grid":[1', b'"grid":[2'), "has been changed"),
        ("capture.json", lambda content: content.replace(b'"format":1', b'"format":2'), "upgrade pycudadbg"),
        ("capture.json", lambda _: b"[" * 100_000, "cut off"),
        ("capture.json", lambda _: b"[]", "does not describe a launch"),
    ],
)
def test_a_damaged_capture_is_refused(project, captured, name, damage, words):
    file = project.folder / FOLDER / name
    file.write_bytes(damage(file.read_bytes()))
    result = replay(project, "--check")
    assert words in result.finding("capture.unreadable")
    assert result.status == 125


def test_a_manifest_that_an_editor_has_saved_again_is_read(project, captured):
    file = project.folder / FOLDER / "capture.json"
    file.write_text(json.dumps(json.loads(file.read_text()), indent=2, sort_keys=True), "utf-8-sig", newline="\r\n")
    assert replay(project, "--check").status == 0


def test_a_folder_that_is_no_capture_is_refused(project):
    assert replay(project, "--batch", folder=".").codes == ["capture.none"]
    assert Background(project, replay_command(project, "--check", "-b", "x.cu:1")).finish().status == 125


def test_a_breakpoint_that_the_kernel_lacks_is_explained(project, captured):
    result = replay(project, "--batch", "-b", builds.at("captured-store"))
    assert "--build" in result.finding("breakpoint.never-hit")
    assert "The launch has ended. To compare its output: pycudadbg replay --check pycudadbg-capture" in result.stderr


def test_a_replay_can_be_a_background_job(project, captured, jobs):
    """This driver's kernel is a function on the host, so that is where the start of the kernel is."""
    (stop,) = Background(project, replay_command(project, "--background")).finish().stops
    assert stop["frames"][0]["function"].endswith("add_rows")
    assert "The launch has ended" in jobs.call("send", "continue").stdout


def test_the_editor_launches_a_replay(project, captured):
    editor = Editor(project)
    editor.request("launch", replay=FOLDER, python=project.python, debugger=str(tools.program("cuda-gdb")))
    editor.configure()
    assert editor.exit_code() == 0
    assert "Replaying add_rows<<<(1,1,1), (1,1,1)>>>" in editor.output("console")


def test_a_triton_kernel_is_defined_without_running_its_program(project):
    project.write("package/helpers.py", "def jit(function): return function")
    source = """
        from __future__ import annotations
        import json, not_installed
        from .helpers import jit
        BASE = 40
        if json:
            LIMIT = BASE + 1
        x = not_installed.load_model()

        @jit
        def helper(x): return x + LIMIT

        @not_installed.autotune(configs=x)
        @jit
        def kernel(x): return helper(x)

        if __name__ == "__main__":
            BASE = kernel(x)
    """
    file = project.write("package/kernels.py", source)
    script = f"""
        import pathlib, sys
        sys.path.append({str(tools.ROOT / "core/replay")!r})
        from pycudadbg_replayer.kernel_source import define_kernel
        print(define_kernel(pathlib.Path({str(file)!r}), "package.kernels", "kernel", []).kernel(1))
    """
    assert tools.output(project.python, "-B", project.write("elsewhere/define.py", script)) == "42"
