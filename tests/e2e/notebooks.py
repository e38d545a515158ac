"""A real Jupyter kernel, and the debugging of its cells."""

import tools
from harness import DEADLINE, Reader, commands


class Kernel:
    """It speaks through Unix sockets."""

    def __init__(self, project, first_cell):
        tools.require_modules("ipykernel")
        from jupyter_client import BlockingKernelClient, write_connection_file

        file, _ = write_connection_file(str(project.root / "k.json"), ip=str(project.root / "k"), transport="ipc")
        project.environment |= {"JPY_SESSION_NAME": "/home/notes/loss curves.ipynb", "IPYTHONDIR": str(project.root)}
        self.pid = project.bystander("-m", "ipykernel_launcher", "-f", file).pid
        self.client = BlockingKernelClient(connection_file=file)
        self.client.load_connection_file()
        self.client.start_channels(hb=False)
        project.cleanup.callback(self.client.stop_channels)
        self.run(first_cell)

    def run(self, cell):
        assert self.client.execute(cell, reply=True, timeout=DEADLINE)["content"]["status"] == "ok"


def debug_cell(project, kernel, cell, setup, *lines):
    attach = project.start_attach(kernel.pid, *commands(setup, "echo resuming\\n", "continue", *lines))
    messages = Reader(attach.process.stderr.fileno())
    messages.expect("resuming")
    kernel.run(cell)
    result = attach.finish()
    result.stderr = messages.text + result.stderr
    return result
