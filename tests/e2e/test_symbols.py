"""Which symbols are read, and from where."""

import json
import re
import struct
import subprocess

import builds
import pytest
import tools
from builds import at, line
from harness import commands, place, user_frames, user_place

ADDS = "import sample; sample.add(1, 2)"
OTHER_BUILD = ("-g", "-O1")


def files_read_in_full(project):
    log = project.log.read_text(errors="replace")
    paths = re.findall(r'> .*"add-symbol-file (\S+) -s ', log)
    paths += re.findall(r'add symbol table from file \\"(\S+)\\"', log.split(" attaches to ")[0])  # Read ahead.
    names = {path.rsplit("/", 1)[1] for path in paths}
    return {name for name in names if not name.startswith(("unwind-", "libcuda.so"))}


def strip(project):
    """Strips the sample, and returns a file of its debug info alone."""
    library, debug = project.folder / "sample.so", project.root / "sample.so.debug"
    subprocess.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", library, debug], check=True)
    subprocess.run(["strip", library], check=True)
    return debug


def check_stops_with_symbols(project, *options):
    result = project.run(*options, "-b", at("add"), *commands("print right", "finish"), "-c", ADDS)
    assert [user_place(stop) for stop in result.stops] == [line("add"), line("call_add")]
    assert (result.values, result.codes) == ([("right", "2")], [])


def test_a_ctypes_library_stops_even_in_its_constructor(project):
    project.add(builds.plain())
    code = "import ctypes; ctypes.CDLL('./libplain.so').triple(2)"
    result = project.run("-b", at("constructor"), "-b", at("triple"), "-x", "continue", "-c", code)
    assert [user_place(stop) for stop in result.stops] == [line("constructor"), line("triple")]
    assert user_frames(result.stops[0])[-1] == ("python", "<module>")


def test_a_library_loaded_only_as_a_dependency(project):
    project.add(builds.plain(), "deep/libplain.so")
    link = ["-Wl,--no-as-needed,-rpath,$ORIGIN/deep", "-Ldeep", "-lplain"]
    subprocess.run(["g++", "-shared", *link, "-o", "libouter.so"], cwd=project.folder, check=True)
    result = project.run(
        "-b", at("triple"), "-x", "p tripled", "-c", "import ctypes; ctypes.CDLL('./libouter.so').triple(2)"
    )
    assert result.values == [("tripled", "6")]


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize("name", ["libplain.so", "桌 面/libplain.so"])
def test_a_library_that_is_closed_and_opened_again(project, name):
    project.add(builds.plain(), name)
    project.write(
        "main.py",
        f"""
        import _ctypes, ctypes
        for value in (1, 2):
            library = ctypes.CDLL("./{name}")
            library.triple(value)
            _ctypes.dlclose(library._handle)
            import ssl
        """,
    )
    result = project.run("-b", at("triple"), *commands("p tripled", "c", "p tripled", "c"), "main.py")
    assert (result.values, result.status, result.codes) == ([("tripled", "3"), ("tripled", "6")], 0, [])


def test_nothing_is_read_for_a_program_that_never_stops(project):
    assert project.run("-c", ADDS).status == 0
    assert files_read_in_full(project) == set()


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize("where", ["option", "debug link", "build folder"])
def test_a_stripped_library_gets_its_twins_symbols(project, where):
    debug = strip(project)
    if where == "debug link":
        linked = project.add(debug, ".debug/sample.dbg")
        subprocess.run(["objcopy", f"--add-gnu-debuglink={linked}", project.folder / "sample.so"], check=True)
    if where == "build folder":
        project.add(builds.sample(), "build/lib.linux/sample.so")
    check_stops_with_symbols(project, *(["--symbols", debug] if where == "option" else []))


def test_a_twin_with_no_build_id_is_matched_by_its_code(project):
    twin = builds.sample((*builds.DEBUG, "-Wl,--build-id=none"))
    project.add(twin)
    strip(project)
    check_stops_with_symbols(project, "--symbols", twin)


@pytest.mark.parametrize("where", ["option", "build folder", "another name"])
def test_a_twin_from_another_build_is_refused(project, where):
    strip(project)
    name = {"option": "old/sample.so", "build folder": "build/sample.so", "another name": "old/other.so"}[where]
    twin = project.add(builds.sample(OTHER_BUILD), name)
    result = project.run(*([] if where == "build folder" else ["--symbols", twin]), "-b", at("add"), "-c", ADDS)
    assert str(twin) in result.finding("module.symbols-mismatch")
    assert result.stops == []


def test_a_library_rebuilt_during_the_run_keeps_the_symbols_it_was_loaded_with(project):
    project.add(builds.sample(OTHER_BUILD), "new.so")
    result = project.run("-c", "import os, sample; os.replace('new.so', 'sample.so'); sample.crash(0)")
    assert user_place(result.stops[0]) == line("segfault")


class TestInstalledPackages:
    @pytest.fixture
    def site(self, project):
        (project.folder / "sample.so").unlink()
        site = project.folder / ".venv/lib/python3.12/site-packages"
        project.environment["PYTHONPATH"] = str(site)
        project.write(site / "mine/__init__.py", "from . import sample\ndef work(): sample.add(1, 2)")
        project.write(site / "theirs.py", "def call(function): function()")
        project.write("main.py", "import mine, theirs\ntheirs.call(mine.work)")
        return site

    def python_functions(self, result):
        return [function for language, function in user_frames(result.stops[0]) if language == "python"]

    def test_one_built_here_is_the_users_with_its_python(self, project, site):
        project.add(builds.sample(), site / "mine/sample.so")
        assert self.python_functions(project.run("-b", at("add"), "main.py")) == ["work", "<module>"]

    def test_another_can_be_named_as_the_users(self, project, site):
        project.add(builds.sample(), site / "mine/sample.so")
        result = project.run("--user-code", "their*.py", "-b", at("add"), "main.py")
        assert self.python_functions(result) == ["work", "call", "<module>"]

    def test_a_release_build_from_a_local_folder_is_named_when_it_lacks_debug_info(self, project, site):
        library = project.add(builds.sample(("-O2", "-s")), site / "mine/sample.so")
        project.write(site / "mine-1.dist-info/direct_url.json", json.dumps({"url": project.folder.as_uri()}))
        project.write(site / "mine-1.dist-info/RECORD", "mine/__init__.py,sha256=x,1\r\nmine/sample.so,,\r\n")
        assert f"{library} has no debug info" in project.run("-b", at("add"), "main.py").finding("breakpoint.never-hit")


class TestPyTorch:
    @pytest.fixture(autouse=True)
    def operator(self, project):
        project.python = tools.torch_python()
        project.add(builds.torch_op())

    def test_only_the_users_library_is_read(self, project):
        project.write(
            "train.py",
            """
            import torch
            torch.ops.load_library("libtorch_op.so")
            torch.ops.sample.twice(torch.ones(3, requires_grad=True)).sum().backward()
            """,
        )
        result = project.run("-b", at("doubled"), *commands("print count", "up", "info args", "continue"), "train.py")
        assert [[place(frame) for frame in stop["frames"] if frame["user"]][1] for stop in result.stops] == [
            line("forward"),
            line("backward"),
        ]
        assert [user_frames(stop)[-1] for stop in result.stops] == [("python", "<module>")] * 2
        assert (result.values[0], result.codes) == (("count", "3"), [])
        assert files_read_in_full(project) == {"libtorch_op.so"}

    def test_an_autograd_thread_leads_to_the_caller_of_backward(self, project):
        # Past 60 nested passes PyTorch uses a thread of its own, as it always does for a GPU.
        project.write(
            "train.py",
            """
            import torch
            torch.ops.load_library("libtorch_op.so")
            def nest(depth):
                with torch.enable_grad():
                    x = torch.ops.sample.twice(torch.ones(1, requires_grad=True))
                    x.register_hook(lambda _: nest(depth - 1) if depth else None)
                    x.sum().backward()
            nest(61)
            """,
        )
        (stop,) = project.run("-b", at("backward"), "train.py").stops
        assert stop["tid"] != stop["pid"]
        assert "backward pass that thread 1" in stop["seams"][0]["text"]
        places = [place(frame) for frame in stop["frames"] if frame["user"]]
        assert (places[:2], places[-1]) == ([line("backward"), ("train.py", 7)], ("train.py", 8))


@pytest.mark.usefixtures("each_debugger")
def test_a_library_of_the_users_that_is_not_on_the_stack_is_read_only_for_a_name_in_it(project):
    project.add(builds.plain())
    code = f"import ctypes; ctypes.CDLL('./libplain.so'); {ADDS}"
    assert project.run("-b", at("add"), *commands("info locals", "print left", "next"), "-c", code).status == 0
    assert files_read_in_full(project) == {"sample.so"}
    ((_, function),) = project.run("-b", at("add"), *commands("print triple"), "-c", code).values
    assert "int (int)" in function


@pytest.mark.usefixtures("each_debugger")
def test_a_step_enters_a_library_that_has_not_been_read(project):
    project.add(builds.plain())
    source = project.write("caller.cpp", 'extern "C" int triple(int);\nextern "C" int call() {\nreturn triple(2);\n}')
    library = ["-shared", "-fPIC", *builds.DEBUG, source, project.folder / "libplain.so"]
    tools.output(tools.COMPILER, *library, "-o", project.folder / "caller.so")
    result = project.run("-b", "caller.cpp:3", "-x", "step", "-c", "import ctypes; ctypes.CDLL('./caller.so').call()")
    assert user_place(result.stops[1]) == line("triple_entry")


def spoil_symbol_table(library):
    """The loader never looks at the size of its entries, but gdb does."""
    image = bytearray(library.read_bytes())
    table, count = struct.unpack_from("<Q12xH", image, 40)
    for header in range(table, table + 64 * count, 64):
        if struct.unpack_from("<I", image, header + 4) == (2,):  # SHT_SYMTAB
            struct.pack_into("<Q", image, header + 56, 7)
    library.write_bytes(image)


@pytest.mark.usefixtures("each_debugger")
def test_a_library_that_the_debugger_rejects_costs_no_breakpoint(project):
    spoil_symbol_table(project.compile("odd.cpp", 'extern "C" int odd() { return 1; }'))
    project.write("main.py", "import ctypes; ctypes.CDLL('./libodd.so')\nimport sample\nsample.add(1, 2)\n")
    result = project.run("-b", f"{at('add')} if left == 1", "-b", at("add_return"), *commands("c", "c"), "main.py")
    assert [user_place(stop) for stop in result.stops] == [line("add"), line("add_return")]
    assert (result.codes, result.status) == (["module.unreadable"], 0)
    assert "libodd.so" in result.finding("module.unreadable")


def test_a_stack_goes_through_a_library_that_the_debugger_rejects(project):
    spoil_symbol_table(project.compile("odd.cpp", 'extern "C" int odd(int (*back)()) { return back() + 1; }'))
    call = "ctypes.CDLL('./libodd.so').odd(ctypes.CFUNCTYPE(ctypes.c_int)(back))"
    project.write("main.py", f"import ctypes, sample\ndef back(): return sample.add(1, 2)\nprint({call})\n")
    result = project.run("-b", at("add"), *commands("print left"), "main.py")
    assert user_frames(result.stops[0])[-2:] == [("native", "odd"), ("python", "<module>")]
    assert (result.values, result.stdout, result.codes) == ([("left", "1")], "4\n", ["module.unreadable"])
