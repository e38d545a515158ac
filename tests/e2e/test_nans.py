"""`catch --nan` and `run --break-on-nan`, on the CPU."""

import fake_cuda
import pytest
import tools
from dap_client import Editor, mine, where
from harness import Background, commands, user_place
from numbers_kit import by_case, mark, prepare

AT_POISON = 3 * 64 + 9
PLANTED = {
    "forward": ("aten::log", AT_POISON, 1),
    "module": ("aten::sqrt", AT_POISON, 1),
    "in_place": ("aten::sqrt_", 9 * 8 + 3, 1),
    "out_argument": ("aten::acos", AT_POISON, 1),
    "overflow": ("aten::div", 3 * 63 + 8, 1),
    "masked_row": ("aten::softmax", 3 * 64, 64),
    "float8": ("aten::to", AT_POISON, 1),
    "complex_numbers": ("aten::div", AT_POISON, 1),
    "beside_padding": ("aten::log", AT_POISON, 129),
    "backward": ("aten::div", AT_POISON, 1),
    "own_backward": ("aten::div", AT_POISON, 1),
    "optimizer": ("aten::addcdiv_", AT_POISON, 1),
    "fused_optimizer": ("aten::_fused_adamw_", AT_POISON, 1),
    "thread": ("aten::rsqrt", AT_POISON, 1),
    "custom_operator": ("planted::log", AT_POISON, 1),
}
HARMLESS = ["unwritten", "padding", "masks", "masked_gradients", "scaler", "other_tensors"]


@pytest.fixture(autouse=True)
def _programs(project):
    prepare(project)


def messages(result):
    return "".join(each["text"] for each in result.of("message"))


def test_each_planted_nan_gets_its_operation_line_and_element(project):
    result = project.catch("--nan", "nans.py", *PLANTED)
    assert (result.status, result.codes) == (0, [])
    stops = {name: stop for name, (_, stop) in by_case(result).items()}
    found = {
        name: (stop["reason"], user_place(stop), stop["launch_number"], stop["operation"], stop["index"], stop["count"])
        for name, stop in stops.items()
    }
    assert found == {name: ("bad-number", mark("nans.py", name), 5, *rest) for name, rest in PLANTED.items()}
    assert {printed for printed, _ in by_case(result).values()} == {"True"}

    assert stops["module"]["module"] == "1.1"
    assert stops["beside_padding"]["least_made"] == 1
    assert stops["forward"]["output"] == {"dtype": "float32", "shape": [8, 64], "device": "cpu", "nans": 1}
    assert stops["in_place"]["inputs"][0]["least"] == "-1"
    assert "in SqrtBackward0, the gradient of this line" in [seam["text"] for seam in stops["backward"]["seams"]]
    for name, operation, way in [("overflow", "aten::exp", "made"), ("masked_row", "aten::masked_fill", "given")]:
        (source,) = stops[name]["infinities"]
        assert (source["operation"], source["way"]) == (operation, way)
        assert user_place(source) == mark("nans.py", f"{name}_source")


def test_a_kernel_of_torch_compile_is_checked(project):
    (stop,) = project.catch("--nan", "nans.py", "compiled").stops
    assert (stop["is_kernel"], stop["index"], user_place(stop)) == (True, AT_POISON, mark("nans.py", "compiled"))


def test_harmless_nans_raise_no_alarm_and_change_no_result(project):
    result = project.catch("--nan", "harmless.py", *HARMLESS)
    bare = Background(project, [project.python, "harmless.py", *HARMLESS]).finish()
    bare.records.clear()
    assert (by_case(result), result.codes) == (by_case(bare), [])
    assert "failed" not in result.stdout
    assert "none was seen to make a NaN, but for the overflow that GradScaler had" in messages(result)
    assert not (project.folder / "pycudadbg-evidence").exists()


def test_nans_that_came_from_outside_are_no_alarm_but_are_mentioned(project):
    project.write("data.py", "import torch\nx = torch.tensor([torch.nan])\nx.exp()\n")
    result = project.catch("--nan", "data.py")
    assert result.stops == []
    assert "The first was aten::exp at data.py:3" in messages(result)


SCALED = """
    import sys, torch
    weights = torch.nn.Parameter(torch.zeros(4))
    optimizer, scaler = torch.optim.SGD([weights], 0.1), torch.amp.GradScaler("cpu", init_scale=8)
    for step in range(6):
        print(step)
        optimizer.zero_grad()
        loss = (weights.to(getattr(torch, sys.argv[1])).sqrt() * 0).float().sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
"""


@pytest.mark.parametrize(("dtype", "number", "has_outlasted"), [("float32", 1, None), ("float16", 4, True)])
def test_a_nan_that_is_not_the_scales_fault_is_reported(project, dtype, number, has_outlasted):
    project.write("scaled.py", SCALED)
    (stop,) = project.catch("--nan", "scaled.py", dtype).stops
    assert (user_place(stop), stop["launch_number"]) == (("scaled.py", 7), number)
    assert stop.get("outlasted_scaling") == has_outlasted


ON_PURPOSE = """
    import torch
    def safe_log(x):
        return torch.where(x > 0, x.log(), 0)
    x = torch.tensor([-1.0, 1e30])
    safe_log(x).sum() + x.masked_fill(x < 0, -torch.inf)
    x.square()
    x.sqrt()
    x.acos()
"""


@pytest.mark.parametrize(
    ("options", "line"),
    [([], 3), (["--allow-nan", "purpose.py:3"], 7), (["--allow-nan", "purpose.py:5", "--inf"], 6)],
)
def test_a_line_can_be_allowed_and_an_infinity_asked_for(project, options, line):
    project.write("purpose.py", ON_PURPOSE)
    (stop,) = project.catch("--nan", *options, "purpose.py").stops
    assert (user_place(stop), stop["value"]) == (("purpose.py", line), "inf" if "--inf" in options else "nan")


@pytest.mark.parametrize("options", [["--inf"], ["--nan", "--allow-nan", "safe_log"], ["--nan", "--sanitize"]])
def test_options_that_mean_nothing_are_refused(project, options):
    result = project.catch(*options, "-c", "print(1)")
    assert (result.status, result.stdout, "[usage.invalid]" in result.stderr) == (125, "", True)


def test_the_evidence_reads_as_the_report_did_and_a_later_crash_is_reported_too(project):
    project.write("late.py", "import os, torch\nx = torch.tensor([100.0]).exp()\nx - x\nos.abort()\n")
    result = project.catch("--nan", "late.py")
    assert [stop["reason"] for stop in result.stops] == ["bad-number", "signal"]
    shown = project.inspect("--batch", result.stops[0]["evidence"])
    assert shown.stops == result.stops[:1]
    assert shown.stderr.strip() in result.stderr


LONG = """
    import torch
    x = torch.ones(2)
    for step in range(150_000):
        (x - (2 if step == 140_000 else 0)).log()
"""


def test_the_count_holds_past_the_end_of_every_ring(project):
    project.write("long.py", LONG)
    (stop,) = project.catch("--nan", "long.py").stops
    assert stop["launch_number"] == 140_001


@pytest.mark.parametrize(("what", "line"), [("nan", "nan"), ("inf", "ratio")])
def test_the_rank_where_it_began_is_reported_and_no_other(project, what, line):
    result = project.catch("--nan", "--", *tools.torchrun(3), "ranks.py", what)
    (stop,) = result.stops
    assert (result.status, stop["rank"], user_place(stop)) == (0, 1, mark("ranks.py", line))
    assert [user_place(each) for each in stop.get("infinities", [])] == [mark("ranks.py", "inf")] * (what == "inf")


def test_a_stop_comes_after_each_operation_that_makes_one_and_has_live_frames(project):
    script = commands(
        "print x[3, 9].item()", "print x.log().isnan().sum().item()", "continue", "up", "print number", "quit"
    )
    result = project.run("--break-on-nan", *script, "nans.py", "forward")
    assert [(stop["reason"], user_place(stop), stop["launch_number"]) for stop in result.stops] == [
        ("bad-number", mark("nans.py", "forward"), number) for number in (5, 6)
    ]
    assert ([value for _, value in result.values], result.codes) == (["-1", "1", "6"], [])


def test_what_could_not_be_checked_is_told_of(project):
    project.write("strided.py", "import torch\ntorch.zeros([3] * 7)[(slice(2),) * 7].add_(1)\n")
    results = project.catch("--nan", "strided.py"), project.run("--break-on-nan", "strided.py")
    assert [result.codes for result in results] == [["numbers.incomplete"]] * 2


def test_a_stop_in_a_backward_pass_names_the_line_that_the_gradient_is_for(project):
    result = project.run("--break-on-nan", "-x", "quit", "nans.py", "backward")
    (stop,) = result.stops
    file, line = mark("nans.py", "backward")
    assert (user_place(stop), user_place(stop["origin"])) == ((file, line + 1), (file, line))
    assert "It has come from here" in result.stderr


def test_the_editor_has_a_filter_for_it(project):
    project.write("purpose.py", ON_PURPOSE)
    editor = Editor(project)
    editor.request("setExceptionBreakpoints", filters=["nan"])
    editor.launch(program="purpose.py", allowNan=["purpose.py:3"])
    frame = mine(editor.wait_for_stop())[0]
    assert where(frame) == ("purpose.py", 7)
    exception = editor.request("exceptionInfo", threadId=editor.thread)
    assert (exception["exceptionId"], "has 1 NaN, at [0]" in exception["description"]) == (
        "NaN made by aten::sqrt",
        True,
    )
    editor.request("setExceptionBreakpoints", filters=[])
    editor.request("continue", threadId=editor.thread)
    assert editor.exit_code() == 0


def test_a_rank_with_a_catch_of_its_own_says_that_it_has_received_the_infinity(project):
    each = [tools.PYCUDADBG, "catch", "--nan", "--python", project.python, "ranks.py", "inf"]
    result = Background(project, [*tools.torchrun(2), "--no-python", *each]).finish()
    assert result.stderr.count("came from another rank, through c10d::allreduce_") == 1
    assert result.stderr.count("An infinity in its inputs was made by aten::exp") == 1


def test_a_gpu_that_cannot_be_checked_is_told_of_and_its_program_runs_on(project):
    fake_cuda.install(project)
    program = """
        driver.pretend_grids_are_numbered()
        runtime.report_block(1 << 40, 4096)
        print(runtime.launch_scale(1 << 40, 4, 2.0, 0), synchronize())
    """
    result = project.catch("--nan", fake_cuda.script(project, program))
    assert (result.status, result.stdout, result.stops) == (0, "0 0\n", [])
    assert "nothing on the GPU can be checked" in result.finding("numbers.not-checked")
