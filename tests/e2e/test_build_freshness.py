"""`run --build` runs today's code, and does no more than it must."""

import os
import shutil
import tempfile

import packages
import pytest
import tools
from packages import CALL, DEBUG_OUTPUT, compiled, edit
from project_shapes import before_setup, shell, use_static_library

QUADRUPLED = "28 False hello\n"


@pytest.fixture
def project(package_project):
    packages.write(package_project)
    return package_project


def rebuilt(project, *options):
    return project.run("--build", *options, "-c", CALL)


def factor_from(project, expression):
    project.write("src/factor.h", "")
    edit(project, "setup.py", "extra_link_args", f"define_macros=[('FACTOR', {expression})], extra_link_args")
    before_setup(project, "import glob")


def test_what_the_build_did_not_use_can_change(project):
    project.write("main.py", "")
    project.build()
    project.write("main.py", CALL)
    project.write("logs/first.log", "")
    project.write("results.txt", "")
    edit(project, "python/resist/__init__.py", "hello", "edited")
    shell(project, f"touch src/*; {project.python} setup.py -q build_ext --inplace")
    project.environment |= {"TERM": "screen", "SSH_TTY": "/dev/pts/9"}
    result = project.run("--build", "main.py")
    assert (result.stdout, result.stderr) == ("21 False edited\n", "Using the debug build of resist._core\n")


@pytest.mark.parametrize(
    ("expression", "change", "is_source"),
    [
        ("open('k.txt').read()", "printf 4 > k.txt", True),
        ("os.popen('cat k.txt').read()", "touch -r k.txt old; printf 4 > k.txt; touch -r old k.txt", True),
        ("'4' if os.path.exists('FAST') else '3'", "touch FAST", True),
        ("'3' if os.path.exists('k.txt') else '4'", "rm k.txt", True),
        ("__import__('runpy').run_path('python/resist/k.py')['K']", "echo K = 4 > python/resist/k.py", True),
        ("'4' if __import__('importlib.util').util.find_spec('local') else '3'", "touch local.py", True),
        ("str(2 + len(glob.glob('*.txt')))", "touch more.txt", False),
        ("open('ROOT/outside').read()", "printf 4 > ../outside", False),
    ],
)
def test_what_setup_py_has_used(project, expression, change, is_source):
    shell(project, "printf 3 > k.txt; printf 3 > ../outside; echo K = 3 > python/resist/k.py")
    factor_from(project, expression.replace("ROOT", str(project.root)))
    assert rebuilt(project).stdout == DEBUG_OUTPUT
    shell(project, change)
    assert project.run("-c", "pass").codes == ["module.stale"] * is_source
    assert rebuilt(project).stdout == QUADRUPLED


def test_a_build_that_lists_the_temporary_folder_stays_up_to_date(project):
    before_setup(project, "import os; os.listdir('/tmp')")
    project.build()
    with tempfile.NamedTemporaryFile(dir="/tmp"):
        assert rebuilt(project).stderr == "Using the debug build of resist._core\n"


def test_a_source_that_comes_and_goes(project):
    edit(
        project, "setup.py", "['src/module.c', 'src/triple.c']", "__import__('glob').glob('src/**/*.c', recursive=True)"
    )
    project.build()
    project.write(
        "src/more/new.c", '#include <unistd.h>\n__attribute__((constructor)) int f() { return write(1, "!", 1); }'
    )
    assert "src/more changed" in project.run("-c", "pass").finding("module.stale")
    result = rebuilt(project)
    assert (result.stdout, compiled(result)) == (f"!{DEBUG_OUTPUT}", ["src/more/new.c"])
    shutil.rmtree(project.folder / "src/more")
    assert rebuilt(project).stdout == DEBUG_OUTPUT


def test_an_edit_that_keeps_size_and_time(project):
    project.build()
    header = project.folder / "src/factor.h"
    before = header.stat()
    edit(project, "src/factor.h", "3", "4")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rebuilt(project).stdout == QUADRUPLED


@pytest.mark.parametrize("place", ["project", "outside", "generated"])
def test_a_header_that_comes_before_another(project, place):
    first = project.root / "first" if place == "outside" else project.folder / "first"
    shell(project, f"mkdir {first} last; touch {first}/other; mv src/factor.h last")
    folders = [str(first) if place == "outside" else "first", "last"]
    edit(project, "setup.py", "extra_link_args", f"include_dirs={folders}, extra_link_args")
    project.environment["CC"] = "ccache gcc"
    assert rebuilt(project).stdout == DEBUG_OUTPUT
    if place == "generated":
        before_setup(project, "print('#define FACTOR 4', file=open('first/factor.h', 'w'))")
    else:
        (first / "factor.h").write_text("#define FACTOR 4\n")
    result = rebuilt(project)
    assert (result.stdout, compiled(result)) == (QUADRUPLED, ["src/triple.c"])


def test_a_variable_that_setup_py_reads_and_one_that_nothing_does(project):
    factor_from(project, "os.environ.get('MY_FACTOR', '3')")
    project.build()
    result = rebuilt(project, "--env", "MY_FACTOR=4")
    assert (result.stdout, "$MY_FACTOR changed" in result.stderr) == (QUADRUPLED, True)
    assert compiled(rebuilt(project, "--env", "MY_FACTOR=4", "--env", "SEED=hunter2")) == []
    assert "hunter2" not in next(project.folder.glob(".pycudadbg/*/current")).read_text()
    assert rebuilt(project).stdout == DEBUG_OUTPUT


def test_a_variable_that_make_reads(project):
    use_static_library(project)
    project.write("core/factor.h", "")
    edit(project, "core/Makefile", "-DNDEBUG", "-DNDEBUG -DFACTOR=$(MY_FACTOR)")
    outputs = [rebuilt(project, "--env", f"MY_FACTOR={factor}").stdout for factor in (3, 4)]
    assert outputs == [DEBUG_OUTPUT, QUADRUPLED]


def test_a_variable_that_cmake_would_remember_and_a_precompiled_header(project):
    packages.write(project, "scikit-build-core")
    project.write("src/factor.h", "")
    project.write("src/early.h", "#define FACTOR (F + 0)\n")
    option = 'set(F $ENV{F} CACHE STRING "")\nadd_compile_definitions(F=${F})\npython_add_library'
    edit(project, "CMakeLists.txt", "python_add_library", option)
    edit(project, "CMakeLists.txt", "install(", "target_precompile_headers(_core PRIVATE src/early.h)\ninstall(")
    assert [rebuilt(project, "--env", f"F={factor}").stdout for factor in (4, 3)] == [QUADRUPLED, DEBUG_OUTPUT]
    assert compiled(rebuilt(project, "--env", "F=3", "--env", "SEED=1")) == []
    edit(project, "src/early.h", "0", "1")
    assert rebuilt(project, "--env", "F=3", "--env", "SEED=1").stdout == QUADRUPLED


def test_a_variable_that_the_compiler_reads_and_a_dependency(project):
    shell(project, "mkdir ../a ../b; mv src/factor.h ../a; sed s/3/4/ ../a/factor.h > ../b/factor.h")
    edit(project, "setup.py", "'-O3'", "'-MMD'")
    for folder, output in (("a", DEBUG_OUTPUT), ("b", QUADRUPLED)):
        project.environment["C_INCLUDE_PATH"] = str(project.root / folder)
        assert rebuilt(project).stdout == output
    shell(project, "cp -p ../a/factor.h ../b")
    assert rebuilt(project).stdout == DEBUG_OUTPUT


def test_a_part_of_the_compiler(project):
    project.write("src/factor.h", "")
    real = tools.output("gcc", "-print-prog-name=cc1")
    project.environment["CFLAGS"] = f"-B{project.root}/"
    for factor, output in ((3, DEBUG_OUTPUT), (4, QUADRUPLED)):
        project.write("../cc1", f'#!/bin/sh\nexec {real} -DFACTOR={factor} "$@"', executable=True)
        assert rebuilt(project).stdout == output


def test_a_file_that_the_assembler_includes(project):
    project.write(
        "src/factor.h",
        """
        asm(".pushsection .rodata; .hidden digit; digit: .incbin \\"digit.txt\\"; .popsection");
        extern const char digit;
        #define FACTOR (digit - '0')
        """,
    )
    for digit, output in (("3", DEBUG_OUTPUT), ("4", QUADRUPLED)):
        project.write("digit.txt", digit)
        assert rebuilt(project).stdout == output


def test_a_build_that_the_first_release_recorded_is_used_and_then_made_again(project):
    project.build()
    (record,) = project.folder.glob(".pycudadbg/*/current")
    source = project.folder / "src/triple.c"
    seconds, nanoseconds = divmod(source.stat().st_mtime_ns, 10**9)
    rows = [
        ["pycudadbg build 1"],
        ["python", project.python],
        ["project", project.folder],
        ["modules", (record.parent / "modules").readlink()],
        ["only", "triple.c"],
        ["variable", "CFLAGS=-DKEPT"],
        ["name", "resist._core"],
        ["input", source, f"{source.stat().st_size}@{seconds}.{nanoseconds:09}", ""],
        ["end"],
    ]
    record.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    (record.parent / "last-attempt").unlink()
    assert project.run("-c", CALL).stdout == DEBUG_OUTPUT
    edit(project, "src/triple.c", "return result;", "return result + 7;\n#ifndef KEPT\n#error\n#endif")
    assert project.run("-c", "pass").codes == ["module.stale"]
    result = rebuilt(project)
    assert (result.stdout, compiled(result)) == (QUADRUPLED, ["src/module.c (optimised)", "src/triple.c"])
