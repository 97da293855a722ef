"""Progress callbacks."""

from collections.abc import Callable

# The callback receives the share of the work that was done since its last call.
Advance = Callable[[float], None]


def ignore(share: float) -> None:
    pass


def part_of(advance: Advance, share: float) -> Advance:
    """Return the callback for a step that makes up `share` of the work."""
    return lambda done: advance(share * done)
