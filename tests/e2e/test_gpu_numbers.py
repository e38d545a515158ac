"""Where a NaN is made and where two runs part, on a real GPU."""

import re
from concurrent.futures import ThreadPoolExecutor

import builds
import pytest
import tools
from captures import follow, replay
from harness import Background, commands, user_place
from numbers_kit import assert_layouts_are_read_right, by_case, mark, prepare, record_both

pytestmark = pytest.mark.gpu

# The operation, and the index of the first NaN.
AT_POISON = 3 * 64 + 9
PLANTED_NANS = {
    "forward": ("aten::log", AT_POISON),
    "module": ("aten::sqrt", AT_POISON),
    "in_place": ("aten::sqrt_", 9 * 8 + 3),
    "out_argument": ("aten::acos", AT_POISON),
    "overflow": ("aten::div", 3 * 63 + 8),
    "masked_row": ("aten::softmax", 3 * 64),
    "float8": ("aten::to", AT_POISON),
    "complex_numbers": ("aten::div", AT_POISON),
    "beside_padding": ("aten::log", AT_POISON),
    "backward": ("aten::div", AT_POISON),
    "own_backward": ("aten::div", AT_POISON),
    "optimizer": ("aten::_foreach_addcdiv_", AT_POISON),
    "fused_optimizer": ("aten::_fused_adamw_", AT_POISON),
    "thread": ("aten::rsqrt", AT_POISON),
    "side_stream": ("aten::log10", AT_POISON),
    "extension": ("root_kernel", AT_POISON),
    "extension_in_place": ("halve_ratio_kernel", AT_POISON),
    "structure": ("log_kernel", None),
    "own_memory": ("root_kernel", AT_POISON),
    "triton": ("normalize_kernel", 3 * 64),
    "compiled": ("triton_poi_fused.*", AT_POISON),
    "compiled_backward": ("triton_poi_fused.*", AT_POISON),
    "compiled_graph": ("triton_poi_fused.*", AT_POISON),
    "graph": ("aten::sqrt", AT_POISON),
    "graph_extension": ("root_kernel", AT_POISON),
    "graph_backward": ("aten::div", AT_POISON),
}
PLANTED_DIFFERENCES = {
    "seed": "aten::dropout",
    "after_detour": "aten::rand_like",
    "rewritten": "aten::gelu",
    "custom_operator": "planted::scale",
    "optimizer": "aten::normal_",
    "precision": "aten::matmul",
    "precision_backward": "aten::mm",
    "attention": "aten::scaled_dot_product_attention",
    "atomics": "aten::index_add_",
    "atomics_backward": "aten::gather_backward",
    "extension_atomics": "sum_kernel",
    "race": "racy_sum_kernel",
    "one_element": "scale_kernel",
    "another_kernel": "third_kernel",
    "triton_atomics": "total_kernel",
    "triton_version": "softmax_kernel",
    "compiled_atomics": "triton_poi_fused.*",
    "compiled_version": "triton_poi_fused.*",
    "graph_atomics": "aten::index_add_",
    "graph_race": "racy_sum_kernel",
}
HARMLESS = [
    "unwritten",
    "padding",
    "masks",
    "masked_gradients",
    "scaler",
    "other_tensors",
    "partly_written",
    "padded_graph",
]


@pytest.fixture(autouse=True)
def _programs(project):
    prepare(project, "cuda")


def bare(project, *arguments):
    return Background(project, [project.python, *arguments]).finish()


def test_each_planted_nan_gets_its_operation_and_line(project):
    result = project.catch("--nan", "nans.py", *PLANTED_NANS)
    found = by_case(result)
    wrong = {}
    for name, (operation, index) in PLANTED_NANS.items():
        printed, stop = found[name]
        is_right = (
            (printed, stop is not None) == ("True", True)
            and re.fullmatch(operation, stop["operation"])
            and user_place(stop) == mark("nans.py", name)
            and index in (None, stop["index"])
            and "capture_command" in stop
        )
        if not is_right:
            wrong[name] = (
                printed,
                stop and (stop["operation"], user_place(stop), stop["index"], "capture_command" in stop),
            )
    assert (wrong, result.codes) == ({}, [])
    assert [found[name][1]["launch_number"] for name in ("forward", "extension", "triton", "compiled")] == [5] * 4
    assert [found[name][1]["replay_number"] for name in ("graph", "graph_extension", "graph_backward")] == [5] * 3
    assert found["module"][1]["module"] == "1.1"
    assert user_place(found["overflow"][1]["infinities"][0]) == mark("nans.py", "overflow_source")


def test_each_planted_difference_gets_its_operation_and_line(project):
    with ThreadPoolExecutor(4) as pool:
        files = list(pool.map(lambda case: record_both(project, case), PLANTED_DIFFERENCES))
    wrong = {}
    for (name, operation), pair in zip(PLANTED_DIFFERENCES.items(), files, strict=True):
        result = project.tool("compare", *pair)
        print(result.stdout)
        found = [(stop["operation"], user_place(stop)) for stop in result.stops]
        if not (found and re.fullmatch(operation, found[0][0]) and found[0][1] == mark("differences.py", name)):
            wrong[name] = found
    assert wrong == {}
    assert project.tool("compare", *record_both(project, "none")).status == 0


def test_harmless_nans_raise_no_alarm_and_change_no_result(project):
    result = project.catch("--nan", "harmless.py", *HARMLESS)
    assert (by_case(result), result.codes) == (by_case(bare(project, "harmless.py", *HARMLESS)), [])
    assert "failed" not in result.stdout
    assert result.stops == []


@pytest.mark.parametrize("model", ["gpt2", "bert", "llama"])
def test_a_healthy_model_raises_no_alarm_and_has_the_same_losses(project, model):
    result = project.catch("--nan", "models.py", model)
    assert (result.status, result.stops, result.codes) == (0, [], [])
    assert int(re.search(r"Of ([\d,]+) operations", result.stderr)[1].replace(",", "")) > 5000
    assert result.stdout == bare(project, "models.py", model).stdout


@pytest.mark.parametrize("case", ["extension", "graph_extension"])
def test_the_printed_command_captures_the_launch_that_made_it(project, case):
    project.add(builds.kernels(("-g", "-G"), "numbers"))
    captured = follow(project, project.catch("--nan", "nans.py", case), "To replay it alone")
    assert user_place(captured.of("capture")[0]) == mark("nans.py", case)
    result = replay(project, "-b", builds.at("root"), *commands("print values[201]", "quit"))
    assert result.values == [("values[201]", "-1")]


@pytest.mark.parametrize("case", ["forward", "graph", "backward"])
def test_a_stop_has_live_frames(project, case):
    project.debugger = tools.program("cuda-gdb")
    script = commands(*["up"] * (case == "graph"), "print x[3, 9]", "quit")
    result = project.run("--break-on-nan", *script, "nans.py", case)
    (stop,) = result.stops
    assert (stop["reason"], user_place(stop["origin"])) == ("bad-number", mark("nans.py", case))
    assert "capture_command" in stop
    assert ("0" if case == "backward" else "-1") in result.values[0][1]


@pytest.mark.parametrize(
    ("case", "store", "block"),
    [("extension", builds.line("root"), 0), ("triton", mark("triton_kernels.py", "normalize"), 3)],
)
def test_a_stop_leads_on_to_the_kernels_line_and_thread(project, case, store, block):
    project.debugger = tools.program("cuda-gdb")
    project.add(builds.PROGRAMS / "numbers.cu")
    assert project.build("--", *builds.nvcc_command("numbers.cu", ["-o", "libnumbers.so"])).status == 0
    script = commands(*["up"] * (case == "extension"), "print x.min().item()", "quit")
    result = project.run("--break-on-nan", *script, "nans.py", case)
    assert (user_place(result.stops[0]["origin"]), float(result.values[0][1]) <= 0) == (mark("nans.py", case), True)
    (condition,) = result.stops[0]["conditions"]
    (stop,) = project.run("-b", condition, "-x", "quit", "nans.py", case).stops
    assert (user_place(stop), stop["cuda"]["block"][0]) == (store, block)
    assert stop["cuda"]["thread"][0] == AT_POISON or case == "triton"


def test_the_gpu_reads_each_type_and_layout_as_the_cpu_does(project):
    on_gpu = assert_layouts_are_read_right(project)
    project.environment["DEVICE"] = "cpu"
    on_cpu = assert_layouts_are_read_right(project)
    assert on_gpu == [(checksum, pytest.approx(sketch, abs=1e-6)) for checksum, sketch in on_cpu]
