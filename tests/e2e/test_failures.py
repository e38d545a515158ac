"""Tests that fail, and exceptions."""

import pytest
from dap_client import Editor, where
from harness import commands, user_place

PYTEST = """
import pytest
def test_expected():
    with pytest.raises(KeyError):
        {}["absent"]
@pytest.mark.xfail
def test_known():
    assert False
def test_skipped():
    pytest.skip()
def test_wrong():
    width = 3
    assert width * 2 == 7
def test_broken():
    return 1 / 0
"""

UNITTEST = """
import unittest
class Sums(unittest.TestCase):
    def test_expected(self):
        self.assertRaises(KeyError, lambda: {}["absent"])
    @unittest.expectedFailure
    def test_known(self):
        self.fail()
    def test_parts(self):
        for part in range(3):
            with self.subTest(part):
                self.assertNotEqual(part, 1)
    def test_wrong(self):
        width = 3
        self.assertEqual(width * 2, 7)
unittest.main()
"""


def run_pytest(project, *arguments):
    return project.run(*arguments, "-m", "pytest", "-q", "-p", "no:cacheprovider", project.write("test_it.py", PYTEST))


def test_pytest_stops_at_each_failure_and_at_no_expected_one(project):
    result = run_pytest(project, *commands("info locals"))
    assert [(stop["reason"], user_place(stop)[1]) for stop in result.stops] == [
        ("test-failure", 12),
        ("test-failure", 14),
    ]
    assert result.stops[0]["detail"] == "AssertionError: assert (3 * 2) == 7"
    assert (result.values, result.status) == ([("width", "3")], 1)
    assert "2 failed, 1 passed, 1 skipped, 1 xfailed" in result.stdout


def test_what_an_expression_prints_is_not_captured(project):
    result = run_pytest(project, "-b", "test_it.py:12", "-x", "print print('seen', width)")
    assert ([message["text"] for message in result.of("message")], "seen" in result.stdout) == (["seen 3\n"], False)


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        (["-b", "test_it.py:11"], [11]),
        (["-b", "test_it.py:11", *commands("catch failure", "continue")], [11, 12, 14]),
        (commands("catch failure off"), [12]),
    ],
)
def test_the_switch(project, arguments, lines):
    assert [user_place(stop)[1] for stop in run_pytest(project, *arguments).stops] == lines


@pytest.mark.usefixtures("each_python")
def test_unittest(project):
    result = project.run(*commands("print part", "continue", "print width"), project.write("main.py", UNITTEST))
    assert [(stop["reason"], user_place(stop)[1]) for stop in result.stops] == [
        ("test-failure", 11),
        ("test-failure", 14),
    ]
    assert (result.values, result.status) == ([("part", "1"), ("width", "3")], 1)


def test_in_the_editor(project):
    project.write("main.py", UNITTEST)
    editor = Editor(project)
    chosen = [each["filter"] for each in editor.capabilities["exceptionBreakpointFilters"] if each["default"]]
    editor.request("setExceptionBreakpoints", filters=chosen)
    editor.launch()
    assert ("main.py", 11) in [where(frame) for frame in editor.wait_for_stop() if "source" in frame]
    assert editor.request("exceptionInfo", threadId=editor.thread)["exceptionId"] == "AssertionError"


RAISER = """
def look_up(table):
    key = "absent"
    return table[key]
def load():
    try:
        look_up({})
    except KeyError as problem:
        raise ValueError("no setting") from problem
"""


@pytest.mark.usefixtures("each_python")
def test_next_over_a_line_that_raises_says_so(project):
    script = project.write("main.py", RAISER + "try:\n    load()\nexcept ValueError:\n    pass\n")
    result = project.run("-b", "main.py:2", *commands("next", "next", "next", "next"), script)
    details = [stop.get("detail") for stop in result.stops]
    assert details == [None, None, "raised KeyError: 'absent'", None, "raised ValueError: no setting"]


@pytest.mark.usefixtures("each_python")
def test_the_frames_of_a_cause_are_reached_with_up(project):
    result = project.run(*commands("up 2", "print key.upper()"), project.write("main.py", RAISER + "load()\n"))
    (stop,) = result.stops
    assert [frame["function"] for frame in stop["frames"]] == ["load", "<module>", "look_up", "load"]
    assert stop["seams"] == [{"before": 2, "gap": False, "text": "caused by KeyError: 'absent'"}]
    assert result.values == [("key.upper()", "'ABSENT'")]


def test_break_on_raise_in_a_batch(project):
    script = project.write("main.py", RAISER + "try:\n    load()\nexcept ValueError:\n    pass\n")
    result = project.run("--break-on-raise", *commands("continue", "next"), script)
    assert [(stop["reason"], user_place(stop)[1]) for stop in result.stops[:2]] == [("exception", 3), ("exception", 8)]
    assert (result.stops[2]["reason"], result.codes, result.status) == ("step", [], 0)
