"""The shipped network as TorchScript. Every `torch.jit` load and save is here."""

import hashlib
import io
import json
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import torch

from odis_rig.core.architecture import CompactArchitecture
from odis_rig.core.errors import OdisError
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.weights import MODEL_FOLDER, Model, ModelCard

ARCHIVE_NAME = "pdaun-2stg.pt"
CARD_NAME = "card.json"


@contextmanager
def _deprecation_ignored() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"`torch\.jit\.\w+` is (deprecated|not supported)")
        yield


def scripted(network: Pdaun) -> bytes:
    """The network as a TorchScript archive, without the debug records that name local folders."""
    archive, stripped = io.BytesIO(), io.BytesIO()
    with _deprecation_ignored():
        torch.jit.save(torch.jit.script(network), archive)
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(stripped, "w") as target:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(name), source.read(name))
    return stripped.getvalue()


def load_model(folder: Path = MODEL_FOLDER) -> Model:
    """Load the shipped archive. It holds code, so its checksum must match its card."""
    remedy = "Install odis again, or use `method='guided'`."
    try:
        card = json.loads((folder / CARD_NAME).read_text(encoding="utf-8"))
        archive = (folder / ARCHIVE_NAME).read_bytes()
    except (OSError, ValueError) as error:
        raise OdisError(f"The network in {folder} cannot be read ({error}). {remedy}") from error
    checksum = hashlib.sha256(archive).hexdigest()
    if checksum != card["sha256"][ARCHIVE_NAME]:
        raise OdisError(f"The network in {folder} does not match its checksum. {remedy}")
    with _deprecation_ignored():
        network = torch.jit.load(io.BytesIO(archive))
    name = f"{card['name']} sha256:{checksum}"
    return Model(cast(Pdaun, network.float()), name, ModelCard(architecture=CompactArchitecture()))
