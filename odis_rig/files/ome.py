"""The OME-TIFF layout of captures and cubes: named series, and one versioned JSON record."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar
from xml.etree import ElementTree

import numpy as np
import tifffile
from pydantic import ValidationError

from odis_rig.core.errors import InputError
from odis_rig.core.values import Pixels, Record
from odis_rig.files.inputs import check_memory, check_size, damaged
from odis_rig.files.names import OUR_SUFFIXES
from odis_rig.files.stored_array import StoredArray
from odis_rig.files.tiff_pages import is_tiff, stored_planes, tiff_pages

SOFTWARE = "odis"
NAMESPACE = "odis-rig/metadata"
_CLASSIC_TIFF_BYTES = 2**31
_RAW_KIND = "pair"
MAP_KIND = "map"
_FLOAT_SAMPLES = tifffile.SAMPLEFORMAT.IEEEFP

RecordT = TypeVar("RecordT", bound=Record)


@dataclass(frozen=True)
class Format(Generic[RecordT]):
    """A kind of file. Increase `version` with any change that an earlier release cannot read."""

    kind: str
    version: int
    record: type[RecordT]
    advice: str
    """This sentence is shown to a user who gave another kind of file."""


@dataclass(frozen=True, eq=False)
class OmeSeries:
    planes: Sequence[Pixels] | Pixels
    """Frames of one size and type: a list of them, or a (plane, row, column) array."""
    channels: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """Attributes of OME's Channel, each with one value per plane."""
    compressed: bool = False


def channel_name(text: str) -> str:
    """Older tifffile leaves a text unescaped if it holds "&amp;", and XML has no U+FFFE."""
    return "".join(one if one.isprintable() else " " for one in text).replace("&amp;", "& amp;")


def write_ome(
    file_format: Format[RecordT], record: RecordT, series: Mapping[str, OmeSeries], stream: BinaryIO
) -> None:
    document = {
        "format": file_format.kind,
        "version": file_format.version,
        "content": record.model_dump(mode="json"),
    }
    # Older tifffile leaves a text unescaped if it holds "&amp;", which would break the XML.
    text = json.dumps(document).replace("&", r"\u0026")
    annotation = {"MapAnnotation": {"Namespace": NAMESPACE, SOFTWARE: text}}
    size_bytes = sum(plane.nbytes for one in series.values() for plane in one.planes)
    with tifffile.TiffWriter(stream, ome=True, bigtiff=size_bytes > _CLASSIC_TIFF_BYTES) as tiff:
        for index, (name, one) in enumerate(series.items()):
            _write_series(tiff, one, {"Name": name, **(annotation if index == 0 else {})})


def read_ome(file_format: Format[RecordT], path: Path) -> tuple[RecordT, dict[str, Pixels]]:
    """Read the record, and each series as a (plane, row, column) array."""
    with _opened(file_format, path) as (record, layout):
        check_memory(path, sum(page.nbytes for own in layout.values() for page in own))
        return record, {name: _read_series(own) for name, own in layout.items()}


def stored_ome(file_format: Format[RecordT], path: Path) -> tuple[RecordT, dict[str, StoredArray]]:
    """Read the record, and open each series without decoding its pixels."""
    with _opened(file_format, path) as (record, layout):
        return record, {name: stored_planes(own, path) for name, own in layout.items()}


def read_record(file_format: Format[RecordT], path: Path) -> RecordT:
    """Read the record without decoding any pixels."""
    with _opened(file_format, path) as (record, _):
        return record


@contextmanager
def _opened(
    file_format: Format[RecordT], path: Path
) -> Iterator[tuple[RecordT, dict[str, list[tifffile.TiffPage]]]]:
    if not is_tiff(path):
        raise InputError(f"{path} is not a TIFF file. {file_format.advice}")
    with tiff_pages(path) as pages:
        if not (described := _read_description(pages[0], path)):
            raise InputError(
                f"{path} is not an ODIS {file_format.kind}: other software wrote it. "
                f"{file_format.advice}"
            )
        ome, document = described
        yield _parse_record(file_format, document, path), _assign_pages(ome, pages, path)


def stored_kind(path: Path) -> str | None:
    """Return the kind of an ODIS file, such as "pair", or None for any other file."""
    if path.is_dir() or not is_tiff(path):
        return None
    with tiff_pages(path) as pages:
        described = _read_description(pages[0], path)
        return described and str(described[1]["format"])


def holds_map(path: Path) -> bool:
    """Whether the file is a map. Its name does not tell, because users choose it."""
    with suppress(InputError):
        return stored_kind(path) == MAP_KIND
    return False


def holds_raw_frames(path: Path) -> bool:
    """Whether the file is an ODIS capture, even a truncated one, or any grey integer TIFF."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        try:
            first = tifffile.TiffFile(stream).pages.first
        except Exception:  # no TIFF, or none with a frame left: tifffile raises many types
            return False
        has_counts = first.samplesperpixel == 1 and first.sampleformat != _FLOAT_SAMPLES
        if first.software != SOFTWARE:
            return has_counts
    try:
        return stored_kind(path) == _RAW_KIND
    except InputError:  # The metadata comes last, so a file that is cut short has lost its kind.
        return has_counts or not path.name.endswith(OUR_SUFFIXES)


def _write_series(tiff: tifffile.TiffWriter, series: OmeSeries, metadata: dict[str, Any]) -> None:
    first = series.planes[0]
    dtype = first.dtype.newbyteorder("=")
    planes = (np.ascontiguousarray(plane, dtype) for plane in series.planes)
    tiff.write(
        # As bytes, because numpy's own writing does not say when the disk is full.
        planes if series.compressed else (plane.tobytes() for plane in planes),
        shape=(len(series.planes), *first.shape),
        dtype=dtype,
        photometric="minisblack",
        compression="zlib" if series.compressed else None,
        compressionargs={"level": 1} if series.compressed else None,
        software=SOFTWARE,
        metadata={"axes": "CYX", "Channel": dict(series.channels), **metadata},
    )


def _read_description(
    page: tifffile.TiffPage, path: Path
) -> tuple[ElementTree.Element, dict[str, Any]] | None:
    if NAMESPACE in page.description:
        ome = ElementTree.fromstring(page.description)
        if text := ome.findtext(f".//*[@Namespace='{NAMESPACE}']//*[@K='{SOFTWARE}']"):
            return ome, json.loads(text)
    if page.software == SOFTWARE:
        raise damaged(path, "its metadata is missing")
    return None


def _parse_record(file_format: Format[RecordT], document: dict[str, Any], path: Path) -> RecordT:
    if document["format"] != file_format.kind:
        raise InputError(
            f"{path} is a {document['format']}, not a {file_format.kind}. {file_format.advice}"
        )
    if document["version"] > file_format.version:
        raise InputError(
            f"{path} has format version {document['version']}, and this release reads up to "
            f"{file_format.version}. To open it, upgrade odis."
        )
    try:
        return file_format.record.model_validate(document["content"])
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def _assign_pages(
    ome: ElementTree.Element, pages: list[tifffile.TiffPage], path: Path
) -> dict[str, list[tifffile.TiffPage]]:
    layout = {}
    start = 0
    for image in ome.iterfind("{*}Image"):
        (pixels,) = image.iterfind("{*}Pixels")
        count, rows, columns = (int(pixels.attrib[f"Size{axis}"]) for axis in "CYX")
        own = pages[start : start + count]
        if len(own) != count or any(page.shape != (rows, columns) for page in own):
            raise damaged(path, "its pages are not those that its metadata lists")
        layout[image.attrib["Name"]] = own
        start += count
    check_size(path, (1, 1), sum(page.nbytes for page in pages))
    return layout


def _read_series(pages: list[tifffile.TiffPage]) -> Pixels:
    planes = np.empty((len(pages), *pages[0].shape), pages[0].dtype)
    for page, plane in zip(pages, planes, strict=True):
        page.asarray(out=plane)
    return planes
