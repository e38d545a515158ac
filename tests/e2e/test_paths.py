"""Any path works, and none becomes a command or reaches the terminal raw."""

import builds
import pytest
from builds import line
from harness import commands

NAMES = ["桌面", "a b", 'it\'s "q" \\ $(x) if 1:2', "x\nshell touch pwned\n\x1b[31m"]


@pytest.mark.usefixtures("each_debugger")
@pytest.mark.parametrize("name", NAMES, ids=["chinese", "space", "quotes", "newline"])
def test_in_every_path(project, name):
    folder = project.root / name
    source = folder / f"{name}.cpp"
    builds.sample_in(folder, source.name)
    script = project.write(folder / f"{name}.py", "import sample; sample.add(1, 2)")
    project.environment["TMPDIR"] = str(folder)

    later = f"break {source.name}:{line('add_return')[1]}"
    result = project.run("--cwd", folder, "-b", f"{source}:{line('add')[1]}", *commands(later, "c", "p sum"), script)
    files = [frame["file"] for frame in result.stops[1]["frames"] if frame["user"]]
    assert files == [str(source), str(source), str(script)]
    assert (result.values, result.codes) == ([("sum", "3")], [])
    assert "return sum;" in result.stderr
    assert "\x1b" not in result.stderr
    assert not list(project.root.rglob("pwned"))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.replace(b"@comment", "注释".encode("gbk")).rstrip(),
    ],
    ids=["windows", "cr", "gbk"],
)
def test_sources_as_people_save_them(project, save):
    builds.sample_in(project.folder, content=save((builds.PROGRAMS / "sample.cpp").read_bytes()))
    result = project.run("-b", builds.at("add"), "-c", "import sample; sample.add(1, 2)")
    assert f"-> {line('add')[1]:4}      const long sum = left + right;  // @add\n" in result.stderr
    assert "\ufffd" not in result.stderr
