"""`pycudadbg mcp` through the official SDK, for tests that are not asynchronous."""

import functools

import tools
from harness import DEADLINE


class Assistant:
    def __init__(self, project, mode="auto"):
        tools.require_modules("mcp")
        import anyio.from_thread
        import mcp

        server = mcp.StdioServerParameters(
            command=str(tools.PYCUDADBG), args=["mcp"], env=project.environment, cwd=project.folder
        )
        self.portal = project.cleanup.enter_context(anyio.from_thread.start_blocking_portal())
        connection = mcp.Client(server, mode=mode, read_timeout_seconds=DEADLINE + 10)
        self.client = project.cleanup.enter_context(self.portal.wrap_async_context_manager(connection))

    def begin(self, tool, progress=None, **arguments):
        """Cancelling the future cancels the request."""
        call = functools.partial(self.client.call_tool, tool, arguments, progress_callback=progress)
        return self.portal.start_task_soon(call)

    def result(self, tool, **arguments):
        result = self.begin(tool, **arguments).result()
        (content,) = result.content
        print(f"> {tool} {arguments}"[:300], content.text[:8000], sep="\n")
        return content.text, result.is_error

    def call(self, tool, **arguments):
        text, is_error = self.result(tool, **arguments)
        assert not is_error
        return text

    def send(self, *commands, **arguments):
        return self.call("send", **{"commands": commands, "timeout": DEADLINE, **arguments})
