"""The extension, in real VS Code in a real browser."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import tools
from harness import DEADLINE, Reader

SETTINGS = """{
    "security.workspace.trust.enabled": false, "workbench.startupEditor": "none", "chat.disableAIFeatures": true,
    "extensions.ignoreRecommendations": true, "editor.minimap.enabled": false,
    "workbench.secondarySideBar.defaultVisibility": "hidden"
}"""


@pytest.fixture
def workspace(package_project):
    """A home folder of its own, with code-server as the only editor."""
    project = package_project
    program = Path(tools.program("code-server"))
    wrapper = f'#!/bin/sh\nPATH={program.parent}:$PATH exec {program} --extensions-dir ~/extensions "$@"'
    project.write("../bin/code-server", wrapper, executable=True)
    project.write("../home/.local/share/code-server/User/settings.json", SETTINGS)
    project.environment = {name: value for name, value in project.environment.items() if not name.startswith("XDG_")}
    project.environment |= {"HOME": str(project.root / "home"), "PATH": f"{project.root}/bin:{os.environ['PATH']}"}
    project.environment["EXTENSIONS_GALLERY"] = "{}"  # So that it asks no marketplace.
    return project


def open_editor(project):
    tools.require_modules("playwright")
    from playwright.sync_api import expect, sync_playwright

    options = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"]
    server = subprocess.Popen(
        ["code-server", *options], env=project.environment, stdout=subprocess.PIPE, start_new_session=True
    )
    project.cleanup.callback(os.killpg, server.pid, signal.SIGKILL)
    address = Reader(server.stdout.fileno()).expect(r"listening on (http://\S+)").group(1)

    chromium = project.cleanup.enter_context(sync_playwright()).chromium
    local_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    browser = chromium.launch(executable_path=tools.program("chromium"), args=["--no-sandbox", local_only])
    page = browser.new_page(viewport={"width": 1200, "height": 720})
    page.set_default_timeout(DEADLINE * 1000)
    expect.set_options(timeout=DEADLINE * 1000)
    project.cleanup.callback(lambda: page.screenshot(path=project.root / "last.png"))
    page.goto(f"{address}?folder={project.folder}")
    page.get_by_role("tab", name="Run and Debug").click()
    expect(page.locator(".start-debug-action-item")).to_contain_text("pycudadbg: launch")
    # Until a debugger has been registered, keys for debugging do nothing and the panel has no such tab.
    page.get_by_role("button", name="No Problems").click()
    expect(page.get_by_role("tab", name="Debug Console")).to_be_visible()
    page.get_by_role("tab", name="Explorer").click()
    return page, expect


def test_f5_on_a_new_project_steps_into_cpp_and_back(workspace):
    for command in (
        ["new", "pybind11", "."],
        ["build", "--python", workspace.python],
        ["vscode", "--python", workspace.python, "--install"],
    ):
        subprocess.run([tools.PYCUDADBG, *command], cwd=workspace.folder, env=workspace.environment, check=True)
    page, expect = open_editor(workspace)
    page.get_by_role("treeitem", name="example.py").dblclick()
    page.locator(".view-line", has_text="scaling.scale(").click()
    page.keyboard.press("F9")
    expect(page.locator(".codicon-debug-breakpoint").first).to_be_visible()
    frames, variables = page.locator(".debug-call-stack .stack-frame"), page.locator(".debug-variables")

    page.keyboard.press("F5")
    expect(frames.first).to_contain_text("example.py")
    expect(variables).to_contain_text("batch =[0.0, 1.0, 2.0")

    page.keyboard.press("F11")
    expect(frames.first).to_contain_text("module.cpp")
    expect(variables).to_contain_text("factor =0.5")
    expect(variables).not_to_contain_text("__for_")
    python_frame = frames.filter(has_text="train_step")
    expect(python_frame).to_contain_text("example.py")
    if picture := os.environ.get("PYCUDADBG_SCREENSHOT"):
        page.screenshot(path=picture)
    python_frame.click()
    expect(variables).to_contain_text("batch =[0.0, 1.0, 2.0")

    page.keyboard.press("Shift+F11")
    expect(frames.first).to_contain_text("train_step")
    page.keyboard.press("F5")
    expect(page.locator(".debug-toolbar")).to_be_hidden()


def test_a_worker_that_stops_is_a_child_session(workspace):
    workspace.write(
        "main.py", "import os\nif os.fork() == 0:\n    secret = 42\n    print(secret)\nelse:\n    os.wait()"
    )
    command = [tools.PYCUDADBG, "vscode", "--python", workspace.python, "--install"]
    subprocess.run(command, cwd=workspace.folder, env=workspace.environment, check=True)
    page, expect = open_editor(workspace)
    page.get_by_role("treeitem", name="main.py").dblclick()
    page.locator(".view-line", has_text="print(secret)").click()
    page.keyboard.press("F9")
    expect(page.locator(".codicon-debug-breakpoint").first).to_be_visible()

    page.keyboard.press("F5")
    expect(page.locator(".debug-call-stack")).to_contain_text("Process 2 (pid")
    expect(page.locator(".debug-variables")).to_contain_text("secret =42")
    page.keyboard.press("F5")
    expect(page.locator(".debug-toolbar")).to_be_hidden()


def test_with_no_editor_on_path_a_remote_sessions_server_is_used(project):
    project.environment |= {"HOME": str(project.root / "home"), "PATH": "/usr/bin:/bin"}
    if any(shutil.which(name, path="/usr/bin:/bin") for name in ("code", "cursor", "code-server")):
        pytest.skip("this would install the extension in this machine's editor")
    assert "Install from VSIX" in project.tool("vscode", "--install").finding("vscode.not-installed")
    server = "../home/.vscode-server/cli/servers/Stable-1/server/bin/code-server"
    project.write(
        server, '#!/bin/sh\necho "$1" > ~/asked; cp "$2" ~/given.zip; echo "$2 was installed"', executable=True
    )
    assert project.tool("vscode", "--install").codes == []
    assert (project.root / "home/asked").read_text() == "--install-extension\n"
    assert "extension/extension.js" in tools.output(
        project.python, "-m", "zipfile", "-l", project.root / "home/given.zip"
    )
