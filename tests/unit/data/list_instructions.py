"""Prints instructions.txt. It needs nvcc, cuobjdump and nvdisasm."""

import re
import subprocess
import tempfile
from pathlib import Path

BUILDS = [(75, "-O3"), (80, "-O3"), (90, "-O3"), (90, "-G"), (120, "-O3")]
ROW = r"Function : (\w+)|/\*(\w+)\*/\s+([^;\n]*?)\s*;\s*/\* 0x(\w+) \*/\s*/\* 0x(\w+) \*/"

for architecture, flag in BUILDS:
    with tempfile.NamedTemporaryFile() as cubin:
        source = Path(__file__).with_name("accesses.cu")
        subprocess.run(["nvcc", "-cubin", f"-arch=sm_{architecture}", flag, source, "-o", cubin.name], check=True)
        listing = subprocess.run(["cuobjdump", "-sass", cubin.name], check=True, capture_output=True, text=True).stdout
    for function, _, text, low, high in re.findall(ROW, listing):
        if text != "NOP":
            print(f"{architecture} {function}" if function else f" {high}{low} {text}")
