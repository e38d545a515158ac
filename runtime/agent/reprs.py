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


def is_instance(value: object, module: str, name: str) -> bool:
    return any((base.__module__, base.__name__) == (module, name) for base in type(value).__mro__)


def is_plain_array(value: Any) -> bool:
    """One whose elements are just what its memory holds."""
    if is_instance(value, "numpy", "ndarray"):
        return not hasattr(value, "_mask") and value.dtype.kind in "biufc"
    if not is_instance(value, "torch", "Tensor"):
        return False
    try:
        return not ("sparse" in str(value.layout) or value.is_quantized or value.is_neg() or value.is_conj())
    except Exception:  # A lazy module's parameter answers nothing.
        return False


def is_beyond_storage(value: Any) -> bool:
    """Whether it is or wraps a view of a storage that has shrunk. PyTorch's repr would read freed memory."""
    if not is_instance(value, "torch", "Tensor"):
        return False
    try:
        if hasattr(value, "__tensor_flatten__"):
            return any(is_beyond_storage(getattr(value, name)) for name in value.__tensor_flatten__()[0])
        if value.untyped_storage().device.type == "meta" or value.is_quantized or value.numel() == 0:
            return False
        last = sum((length - 1) * value.stride(axis) for axis, length in enumerate(value.shape))
        return bool((value.storage_offset() + last + 1) * value.element_size() > value.untyped_storage().nbytes())
    except Exception:  # It is of a kind that has no strides or no storage.
        return False


def describe(value: object, longest: int) -> str:
    text = Describer(longest).describe(value)
    return text if len(text) <= longest else text[:longest] + "..."


def describe_in_lines(value: object, longest: int) -> str:
    """As pdb's `pp`, unless it is too long for that or cannot be read."""
    text = describe(value, longest)
    if "..." in text or "storage is too small" in text:
        return text
    import pprint

    return pprint.pformat(value, sort_dicts=False)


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
        if is_beyond_storage(value):
            return f"<{kind.__name__} of shape {list(value.shape)} whose storage is too small for it>"
        if isinstance(value, dict) and any(map(is_beyond_storage, dict.values(value))):  # As from state_dict().
            return f"{kind.__name__}({self.describe(dict(value))})"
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
