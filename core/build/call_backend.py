"""Calls one hook of a build backend, in the fresh process that PEP 517 promises it.

The call is read as JSON from the file that the argument names, and its result is written there.
"""

import importlib
import json
import sys
import zlib
from pathlib import Path
from typing import Any


def main() -> None:
    exchange = Path(sys.argv[1])
    call = json.loads(exchange.read_text())
    # The wheel is unpacked at once, and compressing debug info takes seconds.
    zlib.Z_DEFAULT_COMPRESSION = 0  # type: ignore[misc]
    sys.path[:] = call["path"] + [entry for entry in sys.path if entry != str(Path(__file__).resolve().parent)]

    module, _, attributes = call["backend"].partition(":")
    backend: Any = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    hook = getattr(backend, call["hook"], None)
    exchange.write_text(json.dumps(hook and hook(*call["arguments"])))


if __name__ == "__main__":
    main()
