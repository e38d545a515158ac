"""`trace --checksums` and `compare`, on the CPU."""

import json

import pytest
import tools
from harness import Background, user_place
from numbers_kit import assert_layouts_are_read_right, mark, prepare, record, record_both


@pytest.fixture(autouse=True)
def _programs(project):
    prepare(project)


def compare(project, *arguments):
    return project.tool("compare", *arguments)


@pytest.mark.parametrize(
    ("case", "kind", "operations"),
    [
        ("seed", "output", ["aten::dropout"] * 2),
        ("after_detour", "output", ["aten::rand_like"] * 2),
        ("optimizer", "output", ["aten::normal_"] * 2),
        ("rewritten", "rewritten", ["aten::gelu", "aten::mul"]),
        ("outside", "input", ["aten::exp"] * 2),
        ("parting", "sequence", ["aten::sin", "aten::sum"]),
    ],
)
def test_the_first_difference_has_its_operation_and_both_stacks(project, case, kind, operations):
    result = compare(project, *record_both(project, case))
    (stop,) = result.stops
    assert (result.status, stop["reason"], stop["kind"], stop["operation"]) == (1, "difference", kind, operations[0])
    found = [(run["operation"], user_place(run)) for run in stop["runs"]]
    assert found == [(operation, mark("differences.py", case)) for operation in operations]


def test_runs_that_agree_do_so_across_what_one_has_added(project):
    result = compare(project, *record_both(project, "detour"))
    (summary,) = result.of("comparison")
    assert (result.status, result.stops, summary["unmatched"]) == (0, [], 2)
    assert user_place(summary["detour"][1]) == mark("differences.py", "detour")


@pytest.mark.parametrize(("case", "kind", "line"), [("moved", "sequence", "moved"), ("repeated", "input", "outside")])
def test_the_rounds_of_a_loop_are_not_taken_for_each_other(project, case, kind, line):
    (stop,) = compare(project, *record_both(project, case)).stops
    assert (stop["kind"], user_place(stop)) == (kind, mark("differences.py", line))


def test_the_size_of_a_difference_is_measured_against_the_tolerance(project):
    files = record_both(project, "custom_operator")
    (stop,) = compare(project, *files).stops
    assert (stop["operation"], user_place(stop)) == ("planted::scale", mark("differences.py", "custom_operator"))
    assert 0.0005 < stop["relative_distance"] < 0.002
    assert [compare(project, "--tolerance", tolerance, *files).status for tolerance in (1e-4, 1e-2)] == [1, 0]
    for tolerance in ("-1", "nan", "1", "much"):
        assert compare(project, "--tolerance", tolerance, *files).status == 2


def test_each_type_and_layout_is_read_right(project):
    assert_layouts_are_read_right(project)


def test_the_rank_where_it_began_is_named(project):
    for seed in (1, 2):
        record(project, f"{seed}.jsonl", "--", *tools.torchrun(3), "ranks.py", seed)
    (stop,) = compare(project, "1.jsonl", "2.jsonl").stops
    assert (stop["rank"], stop["kind"], user_place(stop)) == (1, "output", mark("ranks.py", "drawn"))


def test_a_file_is_read_as_far_as_it_goes_and_as_people_save_it(project):
    first, second = record_both(project, "none")
    whole = compare(project, first, second)
    assert (whole.status, whole.of("comparison")[0]["compared"] > 100) == (0, True)
    content = (project.folder / second).read_bytes()

    def compare_with(changed):
        (project.folder / "changed").write_bytes(changed)
        return compare(project, first, "changed")

    assert compare_with(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n\r\n").rstrip()).stdout == whole.stdout
    cut = compare_with(content[: len(content) // 2])
    assert (cut.status, "checksums.cut-off" in cut.codes) == (0, True)
    assert 10 < cut.of("comparison")[0]["compared"] < whole.of("comparison")[0]["compared"]
    for changed, reason in [
        (content.replace(b'"format":1', b'"format":2'), "it has format 2"),
        (content.replace(b"\n[", b"\n[[", 1), "is damaged"),
        (content + content, "is damaged"),
        (b"", "does not start as a checksum file"),
    ]:
        result = compare_with(changed)
        assert (result.status, reason in result.finding("checksums.unreadable")) == (2, True)
    assert compare(project, first, "missing").status == 2


def test_a_file_that_is_not_ours_is_left_alone(project):
    before = (project.folder / "kit.py").read_text()
    result = project.trace("--checksums", "kit.py", "differences.py", "none", 1)
    assert (result.codes, result.stdout, (project.folder / "kit.py").read_text()) == (["output.not-ours"], "", before)


def test_a_program_that_is_killed_leaves_what_it_had_done(project):
    project.write("killed.py", "import os, torch\ntorch.ones(3).exp()\nos.kill(os.getpid(), 9)\n")
    result = project.trace("--checksums", "sums", "killed.py")
    assert (result.status, result.of("checksums")[0]["operations"]) == (137, 2)
    assert json.loads((project.folder / "sums").read_text().splitlines()[-1]) == {"type": "end"}


CHANGES = """
    import sys, torch
    torch.manual_seed(0)
    x = torch.randn(64, 512)
    y = x.clone()
    if sys.argv[1] == "noise": y += torch.randn(64, 512) / 100
    if sys.argv[1] == "column": y[:, 7] *= -1
    if sys.argv[1] == "element": y[5, 300] += 0.5
    if sys.argv[1] == "swaps": y[:, [2, 3]] = y[:, [3, 2]]
    print((x - y).norm().item())
    y.numpy().tofile(sys.argv[1])
"""


def test_the_estimated_size_is_near_the_true_one(project):
    project.write("change.py", CHANGES)
    project.write("read.py", "import sys, numpy, torch\ntorch.from_numpy(numpy.fromfile(sys.argv[1], 'float32')).neg()")
    for change in ("none", "noise", "column", "element", "swaps"):
        true_size = float(Background(project, [project.python, "change.py", change]).finish().stdout)
        record(project, f"{change}.jsonl", "read.py", change)
        sizes = [stop["distance"] for stop in compare(project, "none.jsonl", f"{change}.jsonl").stops]
        assert [true_size / 2 < size < true_size * 2 for size in sizes] == [True] * (change != "none")
