"""`repr`, within bounds."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_ELEMENTS = 200
DEEPEST = 8
MOST_BITS = 4096
BRACKETS: dict[type, tuple[str, str]] = {
    list: ("[", "]"),
    tuple: ("(", ")"),
    dict: ("{", "}"),
    set: ("{", "}"),
    frozenset: ("frozenset({", "})"),
}


def is_array(value: object) -> bool:
    bases = [(base.__module__, base.__name__) for base in type(value).__mro__]
    return ("numpy", "ndarray") in bases or ("torch", "Tensor") in bases


def is_plain_array(value: Any) -> bool:
    """One whose elements are just what its memory holds."""
    if not is_array(value) or type(value).__name__ == "MaskedArray":
        return False
    return not (hasattr(value, "is_neg") and (value.is_neg() or value.is_conj()))


def describe(value: object, longest: int) -> str:
    text = Describer(longest).describe(value)
    return text if len(text) <= longest else text[:longest] + "..."


class Describer:
    def __init__(self, longest: int) -> None:
        self.longest = longest
        self.budget = MOST_ELEMENTS
        self.enclosing: list[int] = []

    def describe(self, value: Any) -> str:
        kind = type(value)
        if kind in BRACKETS and value:
            return self.describe_container(value, *BRACKETS[kind])
        if kind in (str, bytes, bytearray):
            return repr(value[: self.longest])
        if kind is int and value.bit_length() > MOST_BITS:
            return f"<int of {value.bit_length()} bits>"
        try:
            return repr(value)
        except Exception as error:
            return f"<{kind.__name__} whose repr raised {type(error).__name__}>"

    def describe_container(self, container: Any, opening: str, closing: str) -> str:
        if id(container) in self.enclosing or len(self.enclosing) == DEEPEST:
            return f"{opening}...{closing}"
        self.enclosing.append(id(container))
        parts = []
        for item in container:
            self.budget -= 1
            if self.budget < 0:
                parts.append("...")
                break
            key = f"{self.describe(item)}: " if type(container) is dict else ""
            parts.append(key + self.describe(container[item] if key else item))
        self.enclosing.pop()
        comma = "," if type(container) is tuple and len(container) == 1 else ""
        return f"{opening}{', '.join(parts)}{comma}{closing}"
