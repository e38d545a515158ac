"""Mends the call frame information of a cubin that was linked from several parts.

ptxas gives its own routines, such as that for a division of doubles, a wrong pointer to their CIE. cuda-gdb then drops
the entries that follow, and reads the variables of those functions and their callers from the wrong addresses.
"""

import struct

SECTION_TABLE = struct.Struct("<40xQ12xHH")  # In ELF's header: its offset, its length, and the section with the names.
SECTION = struct.Struct("<I20xQQ24x")  # Its name, offset and size.
ENTRY = struct.Struct("<4xQQ")  # Of 64-bit DWARF: its length after that field, and its CIE.
BEFORE_CIE = 12
IS_CIE = (1 << 64) - 1


def section_of(cubin: bytes, name: bytes) -> range:
    table, count, names = SECTION_TABLE.unpack_from(cubin)
    sections = list(SECTION.iter_unpack(cubin[table : table + count * SECTION.size]))
    for place_of_name, offset, size in sections:
        if cubin.startswith(name + b"\0", sections[names][1] + place_of_name):
            return range(offset, offset + size)
    return range(0)


def with_call_frames_mended(cubin: bytes) -> bytes:
    """Each function's entry comes just after its own CIE."""
    mended, section = bytearray(cubin), section_of(cubin, b".debug_frame")
    position, last_cie = section.start, 0
    while position in section:
        length, cie = ENTRY.unpack_from(cubin, position)
        if cie == IS_CIE:
            last_cie = position - section.start
        else:
            struct.pack_into("<Q", mended, position + BEFORE_CIE, last_cie)
        position += BEFORE_CIE + length
    return bytes(mended)
