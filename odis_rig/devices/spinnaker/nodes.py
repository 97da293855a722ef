"""A camera's node map, in which every write is read back."""

import math
from collections.abc import Sequence
from typing import Any

from odis_rig.core.errors import DeviceError, InputError
from odis_rig.devices.spinnaker.sdk import sdk_errors

Value = bool | int | float | str
"""Its type chooses the kind of node. Text is the name of an enumeration's entry."""


class Nodes:
    def __init__(self, pyspin: Any, node_map: Any) -> None:
        self._pyspin = pyspin
        self._map = node_map
        self.skipped: list[str] = []

    def has(self, name: str) -> bool:
        return bool(self._pyspin.IsAvailable(self._pyspin.CValuePtr(self._map.GetNode(name))))

    def is_writable(self, name: str) -> bool:
        return bool(self._pyspin.IsWritable(self._pyspin.CValuePtr(self._map.GetNode(name))))

    def offers(self, name: str, entry: str) -> bool:
        return self.is_writable(name) and self._pyspin.IsAvailable(self._entry(name, entry))

    def text(self, name: str) -> str:
        with sdk_errors(self._pyspin, f"give {name}"):
            return str(self._pyspin.CStringPtr(self._map.GetNode(name)).GetValue())

    def get(self, name: str, kind: type[Value]) -> Any:
        with sdk_errors(self._pyspin, f"give {name}"):
            node = self._node(name, kind)
            return node.GetCurrentEntry().GetSymbolic() if kind is str else node.GetValue()

    def limits(self, name: str, kind: type[int] | type[float]) -> tuple[Any, Any]:
        """Read a node's range. It depends on other settings, so it is never cached."""
        with sdk_errors(self._pyspin, f"give the range of {name}"):
            node = self._node(name, kind)
            return node.GetMin(), node.GetMax()

    def execute(self, name: str) -> None:
        with sdk_errors(self._pyspin, f"run {name}"):
            self._pyspin.CCommandPtr(self._map.GetNode(name)).Execute()

    def set(self, name: str, value: Value, *, within: float = 0.0) -> Any:
        """Return the value read back, which for a float may be `within` of the one asked for."""
        kind = type(value)
        if self.get(name, kind) != value:
            with sdk_errors(self._pyspin, f"set {name} to {value}"):
                self._write(name, value)
        applied = self.get(name, kind)
        if not (
            math.isclose(applied, value, abs_tol=within)
            if isinstance(value, float)
            else applied == value
        ):
            raise DeviceError(
                f"The FLIR camera keeps {name} at {applied}, where {value} is needed. "
                "Unplug it for a moment, and try again."
            )
        return applied

    def set_if_present(self, name: str, value: Value) -> None:
        """Set a node that some models lack, but that must be right on those that have it."""
        if self.has(name):
            self.set(name, value)
        else:
            self.skipped.append(name)

    def set_if_possible(self, name: str, value: Value) -> bool:
        possible = self.offers(name, value) if isinstance(value, str) else self.is_writable(name)
        if possible:
            self.set(name, value)
        elif not (self.has(name) and self.get(name, type(value)) == value):
            self.skipped.append(f"{name}={value}")
        return possible

    def select(self, selector: str, entry: str) -> bool:
        """A camera that lacks the selector, or this entry of it, is left as it is."""
        if offered := self.offers(selector, entry):
            self.set(selector, entry)
        return offered

    def set_for_each(self, selector: str, entries: Sequence[str], name: str, value: Value) -> None:
        """Set a node for each of a selector's entries, or once if there is no selector."""
        self.set_if_present(name, value)
        for entry in entries:
            if self.select(selector, entry) and self.has(name):
                self.set(name, value)

    def _node(self, name: str, kind: type[Value]) -> Any:
        pyspin = self._pyspin
        pointer = {
            bool: pyspin.CBooleanPtr,
            int: pyspin.CIntegerPtr,
            float: pyspin.CFloatPtr,
            str: pyspin.CEnumerationPtr,
        }[kind]
        return pointer(self._map.GetNode(name))

    def _entry(self, name: str, entry: str) -> Any:
        return self._pyspin.CEnumEntryPtr(self._node(name, str).GetEntryByName(entry))

    def _write(self, name: str, value: Value) -> None:
        node = self._node(name, type(value))
        if isinstance(value, str):
            node.SetIntValue(self._entry(name, value).GetValue())
            return
        if not isinstance(value, bool):
            low, high = node.GetMin(), node.GetMax()
            step = node.GetInc() if isinstance(value, int) else None
            if not low <= value <= high or (step and (value - low) % step):
                steps = f" in steps of {step}" if step else ""
                raise InputError(
                    f"The FLIR camera's {name} cannot be {value:g}: it goes from {low:g} to "
                    f"{high:g}{steps}. Correct the profile's [camera] table."
                )
        node.SetValue(value)
