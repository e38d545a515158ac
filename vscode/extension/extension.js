// All debugging is done by `pycudadbg dap`. This finds it, and adds what only the editor can.
"use strict";

const fs = require("fs");
const path = require("path");
const vscode = require("vscode");

async function chosenPython(folder) {
    const extension = vscode.extensions.getExtension("ms-python.python");
    if (!extension) return undefined;
    const { environments } = await extension.activate();
    const chosen = await environments.resolveEnvironment(environments.getActiveEnvironmentPath(folder?.uri));
    return chosen?.executable.uri?.fsPath;
}

async function resolveDebugConfiguration(folder, entry) {
    if (!entry.request) {
        Object.assign(entry, { type: "pycudadbg", request: "launch", name: "pycudadbg", program: "${file}" });
    }
    if (folder) entry.cwd ??= "${workspaceFolder}";
    entry.python ??= await chosenPython(folder);
    return entry;
}

function createDebugAdapterDescriptor({ configuration, workspaceFolder }) {
    const besidePython = configuration.python && path.join(path.dirname(configuration.python), "pycudadbg");
    const onPath = (process.env.PATH ?? "").split(path.delimiter).map((folder) => path.join(folder, "pycudadbg"));
    const program = [configuration.adapter, besidePython, ...onPath].find((each) => each && fs.existsSync(each));
    if (!program) throw new Error("pycudadbg was not found. Install it, and run `pycudadbg vscode` in this folder.");
    return new vscode.DebugAdapterExecutable(program, ["dap"], { cwd: workspaceFolder?.uri.fsPath });
}

function pythonProcesses() {
    return fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name)).flatMap((id) => {
        try {
            if (!path.basename(fs.readlinkSync(`/proc/${id}/exe`)).startsWith("python")) return [];
            const command = fs.readFileSync(`/proc/${id}/cmdline`, "utf8").replaceAll("\0", " ");
            const notebook = fs.readFileSync(`/proc/${id}/environ`, "utf8").match(/(?:^|\0)JPY_SESSION_NAME=([^\0]+)/);
            const isKernel = notebook && command.includes("ipykernel");
            return [{ label: id, description: isKernel ? `Jupyter kernel of ${notebook[1]}` : command }];
        } catch {
            return []; // It has ended, or is another user's.
        }
    });
}

async function pickProcess() {
    const options = { placeHolder: "The Python process to attach to", matchOnDescription: true };
    return (await vscode.window.showQuickPick(pythonProcesses().reverse(), options))?.label;
}

function showGpuFocus() {
    const item = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Left);
    item.command = "pycudadbg.setGpuFocus";
    item.tooltip = "Move to another GPU thread";
    let focus = "block 0,0,0 thread 0,0,0";

    function onEvent({ session, event, body }) {
        if (session.type !== "pycudadbg" || event !== "gpuFocus") return;
        if (!body.block) return item.hide();
        focus = `block ${body.block} thread ${body.thread}`;
        item.text = `GPU: ${focus}`;
        item.show();
    }

    async function move() {
        const wanted = await vscode.window.showInputBox({ prompt: "The GPU thread to look at", value: focus });
        if (wanted) await vscode.debug.activeDebugSession?.customRequest("setGpuFocus", { focus: wanted });
    }

    return [
        item,
        vscode.debug.onDidReceiveDebugSessionCustomEvent(onEvent),
        vscode.debug.onDidTerminateDebugSession(() => item.hide()),
        vscode.commands.registerCommand(item.command, move),
    ];
}

exports.activate = (context) => {
    context.subscriptions.push(
        vscode.debug.registerDebugConfigurationProvider("pycudadbg", { resolveDebugConfiguration }),
        vscode.debug.registerDebugAdapterDescriptorFactory("pycudadbg", { createDebugAdapterDescriptor }),
        vscode.commands.registerCommand("pycudadbg.pickProcess", pickProcess),
        ...showGpuFocus(),
    );
};
