"""Python's values: evaluated at a stop in Python, and read from memory at any other."""

import pytest
from builds import at
from harness import commands

LITERALS = [
    "None",
    "True",
    "False",
    "0",
    "-7",
    "-1267650600228229401496703205376",
    "1.0",
    "-2.5e-07",
    "(1.5-2j)",
    "'héllo 桌面 🙂'",
    "'\\udcc3\\udca9\\xa0\\u200b'",
    '"it\'s\\n\\x1b"',
    "b'\\xff\\x00a'",
    "bytearray(b'ab')",
    "[1, [2, (3,)], ()]",
    "{'a': 1, 2: None}",
    "{1, 2}",
    "set()",
    "frozenset({3})",
    "KeyError('k', 2)",
]

OBJECTS = """
import collections, sample
LIMIT = 3
class Point:
    def __init__(self):
        self._hidden, self.id, self.parts = 0, 1, {"a": [5, 6]}
class Slotted:
    __slots__ = ("filled", "empty")
def work(argument, *rest, option=None):
    point, with_dict, slotted = Point(), Point(), Slotted()
    vars(with_dict)["extra"] = slotted.filled = 2
    counter = collections.Counter("aa")
    cycle = [1]; cycle.append(cycle)
    captured = 8
    function = lambda: captured
    sample.crash(0)
    later = 1
work(4, 5)
"""


def test_values_read_from_memory_are_spelled_as_python_spells_them(project, each_python):
    assignments = "".join(f"    value{index} = {text}\n" for index, text in enumerate(LITERALS))
    project.write("main.py", f"import sample\ndef work():\n{assignments}    sample.add(1, 2)\nwork()")
    result = project.run("-b", at("call_add"), *commands("up", "info locals"), "main.py")
    assert [value for _, value in result.values] == LITERALS


def test_objects_and_paths_after_a_crash(project, each_python):
    project.write("main.py", OBJECTS)
    paths = ["point.parts['a'][-1]", "LIMIT", "slotted.filled", "point.y", "len(rest)", "argument + 1"]
    script = commands("up", "info locals", "info args", *[f"print {path}" for path in paths], "up", "info locals")
    result = project.run(*script, "main.py")
    point = "Point(id=1, parts={'a': [5, 6]}, "
    assert result.values[:15] == [
        ("argument", "4"),
        ("option", "None"),
        ("rest", "(5,)"),
        ("point", point + "_hidden=0)"),
        ("with_dict", point + "extra=2, _hidden=0)"),
        ("slotted", "Slotted(filled=2)"),
        ("counter", "Counter({'a': 2})"),
        ("cycle", "[1, ...]"),
        ("function", "<function work.<locals>.<lambda>>"),
        ("captured", "8"),
        *[("argument", "4"), ("option", "None"), ("rest", "(5,)")],
        *[(paths[0], "6"), ("LIMIT", "3")],
    ]
    assert dict(result.values[15:]).items() >= {("sample", "<module 'sample'>"), ("Point", "<class 'Point'>")}
    assert (dict(result.values)["len(rest)"], result.codes) == ("1", ["command.failed", "python.not-running"])


MEANINGS = """
import collections, sample
class Several(dict):
    def __getitem__(self, key): return super().__getitem__(key)[0]
class Scaled:
    def __init__(self, *names):
        for name in names: setattr(self, name, name)
    size = property(lambda self: 2 * vars(self)["size"], lambda self, size: vars(self).update(size=size))
shadowed = inner = "global"
def work():
    moved, long = collections.OrderedDict(a=1, b=2, c=3), collections.OrderedDict.fromkeys(range(999))
    moved.move_to_end("a"); long.move_to_end(998, last=False)
    first, second = Scaled("x", "y", "size"), Scaled("y", "x")
    several, fields = Several(k=[1, 2]), vars(Scaled("y", "x"))
    class Body:
        inner = "class"
        sample.crash(0)
    shadowed = "later"
work()
"""


def test_what_classes_and_scopes_make_of_memory(project, each_python):
    expected = {
        "moved": "collections.OrderedDict({'b': 2, 'c': 3, 'a': 1})",
        "fields": "{'y': 'y', 'x': 'x'}",
        "second": "Scaled(y='y', x='x')",
        "several": "Several(stored as {'k': [1, 2]})",
    }
    prints = [f"print {path}" for path in [*expected, "long", "several['k']", "first.size", "shadowed"]]
    script = commands("up", "print inner", "up", *prints)
    result = project.run(*script, project.write("main.py", MEANINGS))
    assert result.values[:-1] == [("inner", "'class'"), *expected.items()]
    assert result.values[-1][1].startswith("collections.OrderedDict({998: None, 0: None, 1: None")
    assert result.codes == ["python.not-running", "python.not-running", "command.failed"]


@pytest.mark.parametrize("script", [["up"], ["finish"]], ids=["from memory", "by the agent"])
def test_huge_deep_and_cyclic_values_are_cut_short(project, script):
    project.write(
        "main.py",
        """
        import sample
        long, text, number, deep, cycle = [0] * 10**7, "x" * 10**8, 1 << 10**6, [], {}
        for _ in range(10**4): deep = [deep]
        cycle["self"] = cycle
        sample.add(1, 2)
        """,
    )
    names = ["long", "text", "number", "deep", "cycle"]
    result = project.run("-b", at("call_add"), *commands(*script, *[f"print {name}" for name in names]), "main.py")
    assert [("..." in value or "bits>" in value, len(value) < 21_000) for _, value in result.values] == [
        (True, True)
    ] * 5


def test_expressions_and_assignments(project, each_python):
    project.write(
        "main.py",
        """
        SCALE = 2
        def inner(count):
            captured = 1
            return count * SCALE + (lambda: captured)()
        def outer():
            offset = 100
            return inner(3) + offset
        print(outer())
        """,
    )
    script = [
        *["print [count + each for each in range(2)]", "print count += 2", "print SCALE = 10", "print captured = 4"],
        *["print import math", "print math.floor(count / 2)", "print 1 / 0", "print (", "print exit(3)"],
        *["up", "print offset = 1000", "down", "print count"],
        *["print box = [0]", "print box[0] = 7"],
    ]
    result = project.run("-b", "main.py:4", *commands(*script), "main.py")
    assert [value for _, value in result.values] == ["[3, 4]", "5", "10", "4", "None", "2", "1000", "5", "[0]", "7"]
    assert [record["cause"].partition(":")[0] for record in result.of("finding")] == [
        "ZeroDivisionError",
        "SyntaxError",
        "SystemExit",
    ]
    assert (result.stdout, result.status) == ("1054\n", 0)


def test_an_expression_that_needs_another_thread_gets_it_and_says_so(project):
    project.write(
        "main.py",
        """
        import concurrent.futures, sample
        pool = concurrent.futures.ThreadPoolExecutor(1); pool.submit(int).result()
        print("end")
        """,
    )
    script = commands(f"break {at('add')}", "print pool.submit(sample.add, 1, 2).result()", "next")
    result = project.run("-b", "main.py:3", *script, "main.py")
    assert [value for _, value in result.values] == ["3"]
    assert "Other threads ran meanwhile.\nBreakpoint 2 was passed" in result.stderr
    assert result.stdout == "end\n"


ENDLESS = """
import signal, sys, threading
lock = threading.Lock(); lock.acquire()
def forever():
    print("begun")
    while True: pass
def work():
    print("the", "end")
def miss_one_signal():
    real_time = range(signal.SIGRTMIN, signal.SIGRTMAX + 1)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, real_time)
    print("begun")
    signal.sigwait(real_time)
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    lock.acquire()
work() if sys.argv[1] == "main" else threading.Thread(target=work).start()
"""


@pytest.mark.parametrize(
    ("thread", "expression"),
    [
        ("main", "forever()"),
        ("main", "print('beg' 'un'), lock.acquire()"),
        ("main", "miss_one_signal()"),
        ("other", "forever()"),
    ],
)
def test_ctrl_c_ends_an_expression_that_never_would(project, each_python, thread, expression):
    terminal = project.on_terminal("-b", "work", project.write("main.py", ENDLESS), thread)
    terminal.enter(f"print {expression}")
    terminal.expect("begun")
    terminal.type("\x03")
    terminal.expect("KeyboardInterrupt")
    terminal.enter("print 6 * 7")
    terminal.expect("= 42")
    terminal.enter("continue")
    terminal.expect("the end")
    assert terminal.status() == 0


def test_one_that_cannot_be_ended_is_left_and_the_session_goes_on(project):
    terminal = project.on_terminal("-b", "work", project.write("main.py", ENDLESS), "other")
    terminal.enter("print __import__('os').system('echo beg' 'un; exec sleep infinity')")
    terminal.expect("begun")
    terminal.type("\x03")
    terminal.expect(r"python.expression-unfinished(?s:.*)Interrupted")
    terminal.enter("thread 2")
    terminal.expect(r"work at main.py:7")
    terminal.enter("quit")
    assert terminal.status() == 0


def test_an_expression_that_crashes_stops_at_the_crash(project):
    result = project.run(
        "-b", "main.py:2", "-x", "print sample.crash(0)", project.write("main.py", "import sample\npass")
    )
    assert ([stop["reason"] for stop in result.stops], result.status) == (["breakpoint", "signal"], 139)
