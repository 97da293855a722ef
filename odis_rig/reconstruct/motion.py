"""Motion correction: interpolates between two PAN frames to the time of the dispersed frame."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from odis_rig.core.measurement import Measurement
from odis_rig.core.values import Floats, Mask
from odis_rig.core.verdict import Finding
from odis_rig.quality.aligned import Aligned
from odis_rig.quality.change import Change, find_change

_CHECK = "series motion"
_LEAST_SIDE_PX = 32
_FINE_FLOW_PIXELS = 700_000
_MATCH_NOISES = 3.0
_MATCH_SHARE = 0.06
_REFUSED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class _Match:
    pan: Floats
    cost: Floats
    flow: Floats


def at_dispersed_instant(
    measurement: Measurement, following: Floats, fraction: float
) -> tuple[Measurement, Finding]:
    """Move the PAN frame by `fraction` of the way to `following`, along the optical flow.

    Pixels that did not change keep their values.
    """
    if min(following.shape) < _LEAST_SIDE_PX:
        message = "The frames are too small to check for motion."
        return measurement, Finding(check=_CHECK, outcome="cannot tell", message=message)
    change = find_change(measurement.pan.pixels, following)
    if change is None:
        return measurement, Finding(check=_CHECK, outcome="sound")
    box = change.box
    pan, valid = measurement.pan.pixels.copy(), measurement.pan.valid.copy()
    between, matched, flow_px = _interpolate(pan[box], change, fraction)
    np.copyto(pan[box], between, where=change.zone)
    valid[box] &= matched | ~change.zone
    moved = replace(measurement, pan=replace(measurement.pan, pixels=pan, valid=valid))

    if _misfit(measurement, moved, change) < 0.9 * _misfit(moved, moved, change):
        message = (
            "The scene changed before the next PAN frame. The dispersed frame fits its own PAN "
            "frame best, so no motion was corrected."
        )
        return measurement, Finding(check=_CHECK, outcome="warning", message=message)
    lost = np.count_nonzero(change.zone & ~matched) / pan.size
    if lost > _REFUSED_SHARE:
        message = (
            f"The scene changed too much between the frames: {lost:.0%} of it cannot be matched. "
            "Hold it still, or shorten the exposure."
        )
        return measurement, Finding(check=_CHECK, outcome="refused", message=message)
    most_px = fraction * np.quantile(flow_px[change.zone], 0.95)
    message = (
        f"The scene moved by up to {most_px:.1f} px between the frames. The cube is corrected to "
        f"the time of the dispersed frame, but {lost:.1%} of the scene cannot be matched."
    )
    return moved, Finding(check=_CHECK, outcome="warning", message=message)


def _interpolate(first: Floats, change: Change, fraction: float) -> tuple[Floats, Mask, Floats]:
    """Return the interpolated frame, the mask of matched pixels, and the length of the flow."""
    second = change.following
    first = np.ascontiguousarray(first)
    forward, backward = _flows(first, second)
    # The flow is known only at the two frames, and is blurred across an object's outline. So each
    # pixel takes the best of zero flow and the two flows that could reach it.
    candidates = [np.zeros_like(forward)]
    for flow, step in ((forward, -fraction), (backward, fraction - 1)):
        reaching = _sample(flow, step * _sample(flow, step * flow))
        candidates.append(reaching if flow is forward else -reaching)
    matches = [_match(first, second, flow, fraction) for flow in candidates]
    costs = np.stack([match.cost for match in matches])
    costs[0] -= change.noise / 4
    best = costs.argmin(axis=0)
    between = np.choose(best, [first] + [match.pan for match in matches[1:]])
    matched = costs.min(axis=0) < _MATCH_NOISES * change.noise + _MATCH_SHARE * abs(between)

    # Occluded background is taken from the frame that has the smaller flow there.
    stiller = np.where(_length(forward) <= _length(backward), first, second)
    moved_px = np.choose(best, [_length(match.flow) for match in matches])
    return np.where(matched, between, stiller), matched, moved_px


def _flows(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    top = max(float(np.quantile(first[::2, ::2], 0.999)), float(second.mean()), 1e-30)
    # The square root evens out shot noise, and keeps the shadows within 8 bits.
    one, two = (
        (255 * np.sqrt((cv2.GaussianBlur(frame, (0, 0), 0.7) / top).clip(0, 1))).astype(np.uint8)
        for frame in (first, second)
    )
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    estimator.setFinestScale(0 if first.size < _FINE_FLOW_PIXELS else 2)
    unknown = np.empty(0, np.float32)
    return np.asarray(estimator.calc(one, two, unknown)), np.asarray(
        estimator.calc(two, one, unknown)
    )


def _match(first: Floats, second: Floats, flow: Floats, fraction: float) -> _Match:
    early = _sample(first, -fraction * flow, cv2.INTER_CUBIC)
    late = _sample(second, (1 - fraction) * flow, cv2.INTER_CUBIC)
    cost = cv2.GaussianBlur(abs(early - late), (0, 0), 1.0)
    return _Match((1 - fraction) * early + fraction * late, np.asarray(cost), flow)


def _sample(image: Floats, offsets_px: Floats, interpolation: int = cv2.INTER_LINEAR) -> Floats:
    """Sample `image` at each pixel plus its (right, down) offset."""
    rows, columns = (np.arange(length, dtype=np.float32) for length in image.shape[:2])
    right, down = offsets_px[..., 0] + columns, offsets_px[..., 1] + rows[:, None]
    return np.asarray(cv2.remap(image, right, down, interpolation, borderMode=cv2.BORDER_REPLICATE))


def _length(flow: Floats) -> Floats:
    return np.asarray(np.hypot(flow[..., 0], flow[..., 1]))


def _misfit(candidate: Measurement, moved: Measurement, change: Change) -> float:
    """Return the squared residual of the dispersed frame's edges where the scene changed."""
    frame, pan = moved.frames[0], candidate.pan.pixels
    aligned = Aligned.of(moved.pan.pixels, frame)
    turned = frame.dispersion.axis == "rows"
    expected = aligned.smear(pan.T).T if turned else aligned.smear(pan)
    misfit = np.ascontiguousarray((frame.pixels - expected)[change.box])
    edges = cv2.blur(misfit, (3, 3)) - cv2.blur(misfit, (11, 11))
    return float((edges[change.zone] ** 2).sum())
