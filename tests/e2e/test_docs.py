"""The manual says what the program does."""

import re

import tools


def read(name):
    return (tools.ROOT / name).read_text()


def test_each_finding_code_is_documented_and_no_other():
    sources = [
        path.read_text() for room in ("cli", "vscode", "gdb", "core") for path in (tools.ROOT / room).rglob("*.cpp")
    ]
    used = set(re.findall(r'(?:error|warning|ok)\(\s*"([a-z]+\.[a-z-]+)"', "".join(sources)))
    assert used == set(re.findall(r"^\| `([a-z]+\.[a-z-]+)`", read("docs/findings.md"), re.MULTILINE))


def test_the_reference_has_the_options_of_each_command():
    sections = dict(
        re.findall(r"^## `pycudadbg (\w+)(.*?)(?=^## )", read("docs/reference.md"), re.MULTILINE | re.DOTALL)
    )
    overview = tools.output(tools.PYCUDADBG, "--help").partition("Subcommands:")[2]
    assert list(sections) == re.findall(r"^  (\w+)", overview, re.MULTILINE)
    for command, text in sections.items():
        offered = re.findall(r"^  (?:-\w,)?(--[a-z-]+)", tools.output(tools.PYCUDADBG, command, "--help"), re.MULTILINE)
        first_cells = "".join(re.findall(r"^\|[^|]*", text, re.MULTILINE))
        assert {*re.findall(r"`(--[a-z-]+)", first_cells), "--help"} == set(offered), command


def test_the_reference_has_the_commands_of_the_prompt(project):
    result = project.run("-b", "arithmetic::add", "-x", "help", "-c", "import sample; sample.add(1, 2)")
    names = re.findall(r"^  (info \w+|[a-z]+)", result.of("message")[0]["text"], re.MULTILINE)
    assert len(names) > 20
    assert [name for name in names if f"`{name}" not in read("docs/reference.md")] == []


def test_each_link_leads_to_a_file_and_a_heading():
    for page in [*tools.ROOT.glob("*.md"), *tools.ROOT.glob("docs/*.md"), tools.ROOT / "tests/bench/README.md"]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], page.name
