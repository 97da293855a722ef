"""GenICam nodes, with their types, ranges and access rules."""

# ruff: noqa: N802

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

RESOURCE_IN_USE, IO_ERROR, TIMEOUT, OUT_OF_RANGE, ACCESS_DENIED = -1004, -1010, -1011, -2002, -2006
NOT_INITIALISED, BAD_HANDLE = -1002, -1006


class SpinnakerException(Exception):  # noqa: N818
    def __init__(self, message: str, errorcode: int) -> None:
        super().__init__(f"Spinnaker: {message} [{errorcode}]")
        self.message = message
        self.errorcode = errorcode


@dataclass
class Node:
    value: Any
    """Its type is the node's. A command's is None, and a function makes a read-only node."""
    entries: tuple[str, ...] = ()
    limits: Callable[[], tuple[float, float]] = lambda: (0, 0)
    step: float = 0
    available: Callable[[], bool] = lambda: True
    locked: Callable[[], bool] = lambda: False
    written: Callable[[], None] = lambda: None
    unselected: dict[str, Any] = field(default_factory=dict)
    """Behind a selector: the values for the entries other than the selected one."""

    def read_for(self, entry: str) -> Any:
        return self.unselected[entry] if entry in self.unselected else self.read()

    def store_for(self, entry: str, value: Any) -> None:
        if entry in self.unselected:
            self.unselected[entry] = value
        else:
            self.value = value

    def read(self) -> Any:
        return self.value() if callable(self.value) else self.value

    @property
    def kind(self) -> str:
        if self.entries:
            return "Enumeration"
        kinds = {bool: "Boolean", int: "Integer", float: "Float", str: "String"}
        return kinds.get(type(self.read()), "Command")


def selector(selected: str, others: dict[str, Any], *nodes: Node) -> Node:
    """Gives `nodes` one value for each entry. `others` are those of the entries not selected."""
    choice, before = Node(selected, (selected, *others)), selected

    def switch() -> None:
        nonlocal before
        for node in nodes:
            node.unselected[before] = node.value
            node.value = node.unselected.pop(choice.value)
        before = choice.value

    for node in nodes:
        node.unselected = dict(others)
    choice.written = switch
    return choice


@dataclass
class Entry:
    index: int | None
    symbol: str

    def GetValue(self) -> int:
        if self.index is None:
            raise SpinnakerException(f"No entry {self.symbol}: NULL pointer", BAD_HANDLE)
        return 100 + self.index

    def GetSymbolic(self) -> str:
        return self.symbol

    def is_available(self) -> bool:
        return self.index is not None


@dataclass
class Pointer:
    """As in the SDK, it has no value until it is cast, and a wrong cast gives a null pointer."""

    name: str
    node: Node | None
    announce: Callable[[str], None]
    kind: str | None = None

    def cast(self, kind: str) -> "Pointer":
        node = self.node if self.node and kind in (self.node.kind, "Value") else None
        return Pointer(self.name, node, self.announce, kind)

    def is_available(self) -> bool:
        return self.node is not None and self.node.available()

    def is_writable(self) -> bool:
        node = self.node
        return bool(node and node.available() and not node.locked() and not callable(node.value))

    def GetValue(self) -> Any:
        return self._use("GetValue", "Boolean", "Integer", "Float", "String").read()

    def GetMin(self) -> float:
        return self._use("GetMin", "Integer", "Float").limits()[0]

    def GetMax(self) -> float:
        return self._use("GetMax", "Integer", "Float").limits()[1]

    def GetInc(self) -> float:
        return self._use("GetInc", "Integer").step or 1

    def SetValue(self, value: Any) -> None:
        node = self._use("SetValue", "Boolean", "Integer", "Float")
        if type(value) is not type(node.read()):
            raise TypeError(f"{self.name} takes no {type(value).__name__}")
        self._require_writable()
        if self.kind != "Boolean":
            low, high = node.limits()
            off_step = self.kind == "Integer" and (value - low) % (node.step or 1)
            if off_step or not low <= value <= high:
                raise SpinnakerException(f"{self.name} cannot be {value}", OUT_OF_RANGE)
            if self.kind == "Float" and node.step:
                value = min(low + round((value - low) / node.step) * node.step, high)
        node.value = value
        node.written()

    def GetEntryByName(self, symbol: str) -> Entry:
        entries = self._use("GetEntryByName", "Enumeration").entries
        return Entry(entries.index(symbol) if symbol in entries else None, symbol)

    def GetCurrentEntry(self) -> Entry:
        return self.GetEntryByName(self._use("GetCurrentEntry", "Enumeration").read())

    def SetIntValue(self, value: int) -> None:
        node = self._use("SetIntValue", "Enumeration")
        self._require_writable()
        node.value = node.entries[value - 100]
        node.written()

    def Execute(self) -> None:
        self._use("Execute", "Command").written()

    def _require_writable(self) -> None:
        if not self.is_writable():
            raise SpinnakerException(f"Node {self.name} is not writable", ACCESS_DENIED)

    def _use(self, method: str, *kinds: str) -> Node:
        if self.kind not in kinds:
            raise AttributeError(f"C{self.kind or 'Node'}Ptr has no attribute {method}")
        self.announce(f"{self.name}.{method}")
        if self.node is None or not self.node.available():
            raise SpinnakerException(f"Node {self.name} is not available", ACCESS_DENIED)
        return self.node


@dataclass
class NodeMap:
    nodes: dict[str, Node]
    announce: Callable[[str], None]

    def GetNode(self, name: str) -> Pointer:
        return Pointer(name, self.nodes.get(name), self.announce)
