"""Which launch, which thread and which tensor, with no GPU: a real GPU core file, and a stand-in for the driver."""

import json
import random
import re
import struct

import fake_cuda
import pytest
import tools
from fake_cuda import script, tables_in
from harness import commands

# In the core file, the warp of threads 640 to 671 has read values[index], and lost the low half of each address.
PAGE = 0x6F00_0000_1000  # Far below where libraries are put at random.
VALUES = PAGE - 4 * 650
HELPERS = f'''
import struct, subprocess, sys
driver.pretend_grids_are_numbered()
PAGE, VALUES = {PAGE}, {VALUES}

def last_id():
    return driver.take_hidden_grid_ids(0)

def scale(values=VALUES, stream=0x70):
    runtime.launch_scale(values, 1024, 0.5, stream)
    return last_id(), driver.count_work(), values

def capture(work):
    graph = c_void_p()
    driver.cuStreamBeginCapture_v2(0x70, 0); work(); driver.cuStreamEndCapture(0x70, byref(graph))
    return graph

def instantiate(graph):
    executable = c_void_p()
    driver.cuGraphInstantiateWithFlags(byref(executable), graph, 0)
    return executable

def replay(executable):
    driver.cuGraphLaunch(executable, 0x70)
    return driver.count_work()

def fault_in(grid_id, work, values=VALUES, is_seen_in_time=True):
    """The GPU stands still while the core is written, and then runs on."""
    with open("scale.core", "r+b") as core:
        for place in GRID_IDS:
            core.seek(place); core.write(struct.pack("Q", grid_id))
        core.seek(PARAMETERS); core.write(struct.pack("Q", values))
    name = os.environ["CUDA_COREDUMP_FILE"].replace("%p", str(os.getpid()))
    driver.pretend_gpu_is_in_work(work)
    if is_seen_in_time:
        open(name, "w").close()
        for _ in range(2): subprocess.run([sys.executable, "-c", ""])  # It looks each time that it has answered one.
    driver.pretend_gpu_is_in_work(work + 1)
    os.rename("scale.core", name)
    driver.pretend_fault(700, None)
    synchronize()
'''
MODULES = """
class Module:
    def __init__(self, **parts): self._modules = parts
    def __call__(self): return self.forward()
class Attention(Module):
    def forward(self):
        self.launched = [(lambda: self)(), scale()][1]
class Layer(Module):
    def forward(self): self._modules["attn"]()
class Model(Module):
    def forward(self):
        for layer in self._modules["layers"]._modules.values(): layer()
attentions = [Attention() for _ in range(32)]
model = Model(layers=Module(**{str(n): Layer(attn=each) for n, each in enumerate(attentions)}))
"""


@pytest.fixture(autouse=True)
def core(project):
    fake_cuda.install(project)
    project.debugger = tools.program("cuda-gdb")
    core = use_core(project, fake_cuda.GPU_CORE)
    point_at(core, VALUES)
    return core


def use_core(project, source):
    core = fake_cuda.gpu_core(project, source=source)
    places = [entry for _, entries in tables_in(core.read_bytes(), (12, 13)) for entry in entries]
    ((_, parameters),) = tables_in(core.read_bytes(), [18])
    layout = f"GRID_IDS, PARAMETERS = {places}, {parameters.start}"
    project.write("site-packages/helpers.py", f"from fake import *\n{layout}\n{HELPERS}{MODULES}")
    project.environment["PYTHONPATH"] = str(project.folder / "site-packages")
    return core


def point_at(core, values, indexes=None):
    """Sets the registers from which each thread's address was worked out."""
    image = bytearray(core.read_bytes())
    for _, registers in tables_in(image, [5]):
        (index,) = struct.unpack_from("I", image, registers.start + 16)
        index = (indexes or {}).get(index, index)
        struct.pack_into("3I", image, registers.start + 8, values % 2**32, values >> 32, index)
        struct.pack_into("I", image, registers.start + 28, values + 4 * index >> 32)
    core.write_bytes(image)


def catch(project, program, *options):
    """The program's first line is line 2."""
    main = project.folder / script(project, program)
    main.write_text(main.read_text().replace("from fake", "from helpers"))
    return project.catch(*options, main)


def caught(project, program):
    result = catch(project, program)
    assert (len(result.stops), result.status, result.codes) == (1, 0, [])
    return result.stops[0]


def line_in(frames):
    return next((frame["line"] for frame in frames if frame["user"] and frame["language"] == "python"), None)


def verdict(stop):
    return stop["proved"], line_in(stop["frames"]), stop.get("launch_number")


def test_of_three_lines_the_one_that_had_the_grids_id_is_proved(project):
    program = """
        for turn in range(1, 21):
            scale(); driver.take_hidden_grid_ids(turn % 3)
            launched = scale(); launch(OTHER, 1, 0x70)
            scale(stream=0x80)
            if turn == 14: guilty = launched
        fault_in(*guilty)
    """
    result = catch(project, program)
    assert verdict(result.stops[0]) == (True, 4, 14)
    assert "It was the 14th launch of this kernel from main.py:4." in result.stderr
    assert project.inspect("pycudadbg-evidence").stops == result.stops


def test_launches_that_have_left_the_record_are_still_counted(project):
    stop = caught(
        project, "for turn in range(70_000): scale(); launched = launch(OTHER, 1, 0) or scale()\nfault_in(*launched)"
    )
    assert verdict(stop) == (True, 2, 140_000)


def test_an_id_that_no_launch_of_the_kernel_had_proves_nothing(project):
    stop = caught(project, "scale()\nfault_in(driver.take_hidden_grid_ids(1), 1)")
    assert (verdict(stop), "grid's id" in stop["doubt"]) == ((False, None, None), True)


def test_launches_from_racing_threads_are_never_blamed_wrongly(project):
    program = """
        import threading
        def spam(): runtime.launch_many(OTHER, 20_000)
        thread = threading.Thread(target=spam); thread.start()
        launched = [scale() for _ in range(200)]; thread.join()
        guilty = scale()
        scale()
        fault_in(*guilty)
    """
    assert verdict(caught(project, program)) == (True, 6, 1)


@pytest.mark.usefixtures("each_python")
def test_the_module_is_named(project):
    stop = caught(project, "model(); model()\nfault_in(*attentions[17].launched)")
    assert (verdict(stop), stop["module"]) == ((True, 2, 50), "layers.17.attn")


def test_a_module_that_is_no_longer_in_its_model_is_not_named(project):
    stop = caught(project, "model(); del model._modules['layers']._modules['17']\nfault_in(*attentions[17].launched)")
    assert (verdict(stop), "module" in stop) == ((True, 2, 18), False)


def test_real_pytorch_modules_are_named(project):
    program = """
        from torch import nn
        class Scale(nn.Module):
            def forward(self, x): self.launched = scale()
        net = nn.ModuleDict({"blocks": nn.Sequential(*(nn.Sequential(nn.Identity(), Scale()) for _ in range(3)))})
        net["blocks"](0)
        fault_in(*net["blocks"][1][1].launched)
    """
    project.python = tools.torch_python()
    assert caught(project, program)["module"] == "1.1"


@pytest.mark.parametrize(
    ("before", "selector"),
    [
        ("pass", "--kernel scale_kernel --from ./main.py:3 --hit 14"),
        ("launch(b'_Z12scale_kernelPd', 1, 0x70)", "--kernel _Z12scale_kernelPfif --from ./main.py:3 --hit 14"),
        ("instantiate(capture(scale))", "--kernel scale_kernel --from ./main.py:3 --hit 14 --graph 0"),
    ],
)
def test_the_report_ends_with_the_command_that_captures_just_that_launch(project, before, selector):
    result = catch(
        project, f"{before}\nlaunched = [scale() for _ in range(20)]\nfault_in(*launched[13])", "--env", "A=b c"
    )
    command = f"pycudadbg capture {selector} --python {project.python} --env 'A=b c' {project.folder}/main.py"
    assert result.stderr.endswith(f"To replay it alone: {command}\n")


def test_in_a_graph_the_node_the_capture_and_the_replay_are_given(project):
    program = """
        other = instantiate(capture(model))
        graph = instantiate(capture(model)); node_18 = last_id() - 14
        runtime.launch_many(OTHER, 70_000); replay(other)
        replays = [replay(graph) for _ in range(9)]
        replay(graph)
        fault_in(node_18, replays[6])
    """
    result = catch(project, program)
    (stop,) = result.stops
    assert (verdict(stop), stop["module"], stop["graph"]["node"]) == ((True, 3, 18), "layers.17.attn", 18)
    assert (line_in(stop["replayed"]), stop["replay_number"], stop["arguments"][1]["value"]) == (5, 7, "1024")
    assert "It ran as kernel 18 of 32 in the 7th replay of its graph" in result.stderr
    assert "--kernel scale_kernel --from ./main.py:3 --hit 18 --graph 2 --replay 7 " in stop["capture_command"]
    assert project.inspect("pycudadbg-evidence").stops == [stop]


@pytest.mark.parametrize(("values", "expected"), [(0x30, (True, 3, 3)), (0x70, (False, None, None))])
def test_arguments_tell_apart_the_nodes_that_an_id_does_not(project, values, expected):
    program = f"""
        driver.pretend_graphs_have_joins(4)
        graph = instantiate(capture(lambda: [scale(0x10 * n) for n in range(1, 9)]))
        fault_in(last_id() - 7, replay(graph), {values})
    """
    assert verdict(caught(project, program)) == expected


def test_a_replay_is_not_numbered_from_where_the_gpu_came_to_afterwards(project):
    program = "graph = instantiate(capture(scale))\nreplays = [replay(graph) for _ in range(9)]"
    stop = caught(project, f"{program}\nfault_in(last_id(), replays[3], is_seen_in_time=False)")
    assert (stop["proved"], stop["graph"]["replays"], "replay_number" in stop) == (True, [1, 5], False)


@pytest.mark.parametrize(("guilty", "line", "values"), [("before", 2, "0x10"), ("after", 4, "0x20")])
def test_an_updated_graph_is_blamed_as_it_was_at_the_replay(project, guilty, line, values):
    program = f"""
        graph = instantiate(capture(lambda: scale(0x10))); node = last_id()
        before = replay(graph)
        driver.cuGraphExecUpdate_v2(graph, capture(lambda: scale(0x20)), None)
        after = replay(graph)
        fault_in(node, {guilty}, {values})
    """
    stop = caught(project, program)
    assert (verdict(stop), stop["arguments"][0]["value"]) == ((True, line, 1), values)
    assert line_in(stop["replayed"]) == line + 1


def test_a_kernel_that_had_ended_is_found_by_how_far_its_stream_had_come(project, core):
    fake_cuda.end_threads(core)
    stop = caught(project, "scale()\nlaunched = [scale() for _ in range(20)]\nscale()\nfault_in(*launched[13])")
    assert (verdict(stop), stop["access"], "address" in stop) == ((True, 3, 14), "read", False)


def test_a_write_is_not_blamed_on_the_kernel_that_took_its_warps_place(project):
    """In this core the GPU blames a warp of the gather that came after the scatter that faulted."""
    use_core(project, fake_cuda.GPU_CORE.with_name("ended-warp-gpu.core.gz"))
    program = """
        def step():
            launch(b"_Z14scatter_kernelPKfPKlPfi", 4, 0x70)
            launch(b"_Z13gather_kernelPKfPKlPfi", 4, 0x70)
        graph = instantiate(capture(lambda: [step() for _ in range(10)]))
        replays = [replay(graph) for _ in range(3)]
        fault_in(last_id() - 8, replays[1])
    """
    result = catch(project, program)
    (stop,) = result.stops
    assert (verdict(stop), stop["frames"][0]["function"], "cuda" in stop) == ((True, 3, None), "scatter_kernel", False)
    assert (stop["candidates"][0]["count"], stop["last_launch"]["launch_number"], stop["replay_number"]) == (6, 6, 2)
    assert (
        "It was one of 6 launches of this kernel from main.py:3. The last of them to run was the 6th." in result.stderr
    )


ALLOCATE = "driver.cuMemMap(PAGE - 4096, 4096)\nruntime.report_block(VALUES, 2600)\n"


def test_the_thread_its_address_and_its_tensor_are_found(project):
    result = catch(project, ALLOCATE + "launched = scale()\nruntime.report_block(VALUES, -2600)\nfault_in(*launched)")
    (stop,) = result.stops
    assert (stop["cuda"], stop["thread_proved"]) == ({"block": [2, 0, 0], "thread": [138, 0, 0]}, True)
    allocation = stop["allocation"]
    assert (stop["access"], stop["address"], allocation["start"], allocation["size"]) == ("read", PAGE, VALUES, 2600)
    assert (line_in(allocation["allocated"]), "freed" in allocation) == (3, False)
    assert (
        f"It read {PAGE:#x}, just past the end of a 2,600-byte PyTorch allocation made at main.py:3." in result.stderr
    )
    assert [(each["type"], each["value"]) for each in stop["arguments"]] == [
        ("float*", hex(VALUES)),
        ("int", "1024"),
        ("float", "0.5"),
    ]
    assert stop["arguments"][0]["pointers"][0]["allocation"] == allocation

    questions = commands(
        "bt", f"whose {VALUES + 8}", f"whose {PAGE + 4096:#x}", "frame 0", "whose values", "whose factor"
    )
    result = project.inspect(*questions, "pycudadbg-evidence")
    assert result.of("stack")[0]["cuda"] == stop["cuda"]
    assert "8 bytes into a 2,600-byte PyTorch allocation made at main.py:3 and freed at main.py:5." in result.stderr
    assert "4,096 bytes past the end of a 4 KiB mapping made at main.py:2." in result.stderr
    assert "`factor` is not an address" in result.finding("command.failed")


def test_one_wild_index_is_told_from_its_warp(project, core):
    point_at(core, PAGE, {661: 1 << 28})
    stop = caught(project, "driver.cuMemMap(PAGE, 4096)\ndriver.cuMemMap(PAGE + 2**29, 4096)\nfault_in(*scale(PAGE))")
    assert (stop["cuda"]["thread"], stop["address"]) == ([149, 0, 0], PAGE + (4 << 28))
    assert line_in(stop["allocation"]["allocated"]) == 2


def test_half_of_an_address_names_the_thread_if_none_of_that_range_is_memory(project, core):
    point_at(core, PAGE, {661: 1 << 31})
    image = core.read_bytes()
    add = bytes.fromhex("1072060206000000")
    assert add in image
    core.write_bytes(image.replace(add, b"\x12" + add[1:]))  # Into a LOP3, which is not worked out again.
    stop = caught(project, "ctypes.CDLL(None).mmap(c_void_p(PAGE), 4096, 0, 0x32, -1, 0)\nfault_in(*scale(PAGE))")
    assert (stop["cuda"]["thread"], stop["thread_proved"], "address" in stop) == ([149, 0, 0], True, False)


def test_no_thread_is_named_while_two_may_be_in_memory_that_is_not_known(project, core):
    reserved = 0x6000_0000_0000
    point_at(core, reserved, {661: 1 << 20})
    program = f"ctypes.CDLL(None).mmap(c_void_p({reserved}), 1 << 30, 0, 0x32, -1, 0)\nfault_in(*scale())"
    result = catch(project, program)
    assert (result.stops[0]["thread_proved"], "address" in result.stops[0]) == (False, False)
    assert "in the warp of thread (128,0,0)" in result.stderr


def test_a_misaligned_address_is_found(project, core):
    fake_cuda.set_exception(core, 6)
    point_at(core, PAGE + 1)
    assert caught(project, "driver.cuMemMap(PAGE, 4096)\nfault_in(*scale())")["address"] == PAGE + 2561


def test_memory_that_was_freed_says_where(project, core):
    point_at(core, PAGE)
    program = """
        driver.cuMemMap(PAGE - 4096, 4096); driver.cuMemMap(PAGE, 4096)
        runtime.report_block(PAGE, 4096)
        runtime.report_block(PAGE, -4096)
        driver.cuMemUnmap(PAGE - 4096, 8192)
        fault_in(*scale(PAGE))
    """
    allocation = caught(project, program)["allocation"]
    assert (line_in(allocation["allocated"]), line_in(allocation["freed"])) == (3, 4)


def test_without_blocks_the_report_says_so(project):
    result = catch(project, ALLOCATE + "print(runtime.report_block(0, 0))\nfault_in(*scale())", "--no-allocations")
    assert (result.stops[0]["allocation"]["kind"], result.stdout) == ("mapped", "2600\n")
    assert "With --no-allocations" in result.stderr


def test_pytorchs_profiler_still_hears_of_memory(project):
    program = """
        import torch
        with torch.profiler.profile(profile_memory=True) as profile: x = torch.empty(1000)
        print(max(event.cpu_memory_usage for event in profile.events()))
    """
    project.python = tools.torch_python()
    assert project.catch(project.write("main.py", program)).stdout == "4000\n"


def test_whose_knows_each_block_through_many_frees(project):
    chance = random.Random(18)
    live, steps = set(), []
    for block in (chance.randrange(3000) for _ in range(30_000)):
        live ^= {block}
        steps.append((PAGE + 512 * block, 512 if block in live else -512))
    project.write("steps.json", json.dumps(steps))
    main = script(project, "import json\nfor step in json.load(open('steps.json')): runtime.report_block(*step)\npass")
    asked = chance.sample(sorted(live), 20) + chance.sample(
        sorted({(start - PAGE) // 512 for start, _ in steps[-200:]} - live), 20
    )
    result = project.run("-b", "main.py:4", *commands(*(f"whose {PAGE} + 512 * {block}" for block in asked)), main)
    answers = [record["text"] for record in result.of("message") if " is the start of " in record["text"]]
    assert ["freed at main.py:3" not in answer for answer in answers] == [block in live for block in asked]


@pytest.mark.parametrize("command", ["catch", "run"])
def test_a_graph_that_is_replayed_after_its_input_was_freed_is_warned_of_once(project, command):
    program = """
        from helpers import *
        runtime.report_block(PAGE, 512); runtime.report_block(PAGE + 512, 512)
        def step():
            runtime.report_block(PAGE + 1024, 512); scale(PAGE + 1024); runtime.report_block(PAGE + 1024, -512)
            scale(PAGE + 8)
        graph = instantiate(capture(step))
        runtime.report_block(PAGE + 512, -512); replay(graph)
        runtime.report_block(PAGE, -512)
        replay(graph); replay(graph)
    """
    result = getattr(project, command)(project.write("main.py", program))
    assert result.finding("cuda.graph-input-freed").startswith(
        "a CUDA graph is replayed at main.py:9 with freed memory: scale_kernel, captured at main.py:5, was given "
        "a 512-byte PyTorch allocation made at main.py:2 and freed at main.py:8\n"
    )


def test_run_gives_the_launch_if_cuda_gdb_dies_of_the_fault(project):
    dying = f"""
        #!/bin/sh
        case " $* " in *" -p "*) kill -ABRT $$;; esac
        exec {project.debugger} "$@"
    """
    project.debugger = project.write("bin/cuda-gdb", dying, executable=True)
    program = """
        from helpers import *
        driver.cuInit(0); scale()
        _, work, _ = scale()
        scale()
        driver.pretend_gpu_is_in_work(work); driver.pretend_gpu_waits_for_debugger()
    """
    result = project.run(project.write("main.py", program))
    assert ("catch" in result.finding("cuda.fault-unseen"), "runs on" in result.stderr) == (True, False)
    assert re.findall(r"<module> at main.py:(\d)", result.stderr) == ["3"]


def test_damaged_allocations_leave_the_report_whole(project):
    stop = caught(project, ALLOCATE + "fault_in(*scale())")
    (saved,) = project.folder.glob("pycudadbg-evidence/*/allocations.json")
    for text, cause in ((saved.read_text()[:-40], "cut off"), ('{"format": 2}', "it has format 2")):
        saved.write_text(text)
        result = project.inspect(*commands("whose 1"), "pycudadbg-evidence")
        assert (result.stops, cause in result.finding("evidence.unreadable")) == ([stop], True)
        assert "were not recorded" in result.finding("command.failed")
