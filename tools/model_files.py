"""What the shipped model's recipe reads, and the files that it writes for the package."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.interpolate import interp1d

from odis_rig.core.architecture import wavelengths_of
from odis_rig.core.bands import PAPER_BANDS
from odis_rig.core.values import Floats
from odis_rig.files.atomic import all_or_nothing, atomic_output, write_text
from odis_rig.pdaun.archive import ARCHIVE_NAME, CARD_NAME, scripted
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.weights import WEIGHTS_NAME, ModelCard, weights_file
from odis_rig.training.materials import Materials

_PHOTO_SIDE_PX = 1400


def load_materials(
    reflectances: Iterable[Path], lamps: Path, photographs: Iterable[Path]
) -> Materials:
    """Read the spectra, from .npz files with `wavelengths_nm` and `reflectance` or `power`."""
    measured = np.concatenate([_on_bands(path, "reflectance") for path in reflectances])
    power = _on_bands(lamps, "power")
    return Materials(
        reflectances=np.unique(measured.clip(0.005, 1), axis=0),
        lamps=power / power.mean(1, keepdims=True),
        photographs=[_linear_rgb(path) for path in photographs],
    )


def _on_bands(path: Path, key: str) -> Floats:
    samples_nm = np.add.outer(PAPER_BANDS.centres_nm, np.arange(-4.5, 5))
    with np.load(path) as table:
        spectra = interp1d(table["wavelengths_nm"], table[key])(samples_nm)
    return np.asarray(spectra.mean(-1), np.float32)


def _linear_rgb(path: Path) -> Floats:
    with Image.open(path) as picture:
        picture.thumbnail((_PHOTO_SIDE_PX, _PHOTO_SIDE_PX))
        return (np.asarray(picture.convert("RGB"), np.float32) / 255) ** 2.2


@all_or_nothing
def export_model(network: Pdaun, card: ModelCard, folder: Path) -> None:
    network.eval().requires_grad_(False).half()
    files = {
        ARCHIVE_NAME: scripted(network),
        WEIGHTS_NAME: weights_file(network.state_dict(), card),
    }
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        with atomic_output(folder / name, overwrite=True) as stream:
            stream.write(content)
    facts = {
        "name": f"PDAUN-{len(network.denoisers)}stg",
        "architecture": card.architecture.model_dump(),
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "wavelengths_nm": wavelengths_of(card.architecture, card.optics),
        "input_scaling": "frames over the 99.9th percentile of PAN, above the black level",
        "torch": torch.__version__,
        "training": card.training,
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    write_text(json.dumps(facts, indent=2) + "\n", folder / CARD_NAME, overwrite=True)
