"""A network's weights as one safetensors file, which holds no code."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

import torch
from pydantic import Field, JsonValue, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from odis_rig.core.architecture import (
    Architecture,
    PaperArchitecture,
    TrainedOptics,
    wavelengths_of,
)
from odis_rig.core.bands import Bands
from odis_rig.core.errors import InputError
from odis_rig.core.method import Method, Solver
from odis_rig.core.values import Record
from odis_rig.files.inputs import open_input
from odis_rig.pdaun.network import Pdaun
from odis_rig.pdaun.paper import PaperPdaun

MODEL_FOLDER = Path(__file__).parent / "model"
WEIGHTS_NAME = "pdaun-2stg.safetensors"
_MOST_BYTES = 2**30
_CARD_KEY = "odis"
_LAYERS = ("pan_denoiser", "enter", "pyramid", "denoisers", "polisher")
_GROWN_LAYERS = re.compile(
    r"^(estimator\.0|pyramid\.enter|denoisers\.\d+\.(enter|from_memory|\w+_head))\."
)

Network = Pdaun | PaperPdaun
ModuleT = TypeVar("ModuleT", bound=nn.Module)


class ModelCard(Record):
    version: Literal[1, 4, 5] = 5
    architecture: Architecture
    optics: TrainedOptics = TrainedOptics()
    error_scale: Annotated[float, Field(ge=1, allow_inf_nan=False)] = 1
    """A factor on the expected error, whose terms were tuned for the shipped model."""
    training: dict[str, JsonValue] = {}  # noqa: RUF012  (pydantic copies it)
    """A record of the training, for people to read."""


class Model(NamedTuple):
    network: Network
    name: str
    """The model's name, with the checksum of its file."""
    card: ModelCard

    @property
    def wavelengths_nm(self) -> tuple[float, ...]:
        return wavelengths_of(self.card.architecture, self.card.optics)


def build_network(architecture: Architecture) -> Network:
    if isinstance(architecture, PaperArchitecture):
        return PaperPdaun(architecture)
    return Pdaun(architecture.stages, architecture.width)


def placed(network: ModuleT, device: torch.device, dtype: torch.dtype) -> ModuleT:
    """Move a network, and give its convolutions `dtype`. The physics stays in float32."""
    network.to(device, torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for name, layers in network.named_children():
        if name in _LAYERS:
            layers.to(dtype)
    return network


def weights_file(weights: Mapping[str, Tensor], card: ModelCard) -> bytes:
    """The safetensors file's bytes. The weights are stored as float16, which halves its size."""
    halved = {name: weight.cpu().half().contiguous() for name, weight in weights.items()}
    return save(halved, {_CARD_KEY: card.model_dump_json()})


def load_weights(path: Path) -> Model:
    with open_input(path) as stream:
        if path.stat().st_size > _MOST_BYTES:
            raise _refusal(path, f"it is larger than the limit of {_MOST_BYTES >> 30} GiB")
        checksum = hashlib.sha256(stream.read()).hexdigest()
    try:
        with safe_open(path, "pt") as stored:
            card = ModelCard.model_validate_json((stored.metadata() or {})[_CARD_KEY])
            weights = {name: stored.get_tensor(name).float() for name in stored.keys()}  # noqa: SIM118
    except SafetensorError as error:
        cause = "it is not a whole safetensors file (.pt and .pth can hold code, and are not read)"
        raise _refusal(path, cause) from error
    except KeyError:
        raise _refusal(path, "it holds a checkpoint, or the weights of another network") from None
    except ValidationError as error:
        raise _refusal(path, "it describes a network that this version of odis lacks") from error
    network = build_network(card.architecture)
    if card.version < 5 and isinstance(network, Pdaun):
        weights = _grown(weights, network)
    if card.version == 1 and isinstance(network, Pdaun):  # It had no polisher.
        shipped = load_file(MODEL_FOLDER / WEIGHTS_NAME)
        weights |= {name: one for name, one in shipped.items() if name.startswith("polisher.")}
    if _shapes(weights) != _shapes(network.state_dict()):
        raise _refusal(path, "its weights are for another network than the one that it names")
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise _refusal(path, "some of its weights are not finite")
    network.load_state_dict(weights)
    return Model(network.eval(), f"{path.stem} sha256:{checksum}", card)


def check_serves(path: Path, bands: Bands) -> None:
    """Refuse bands that the model cannot reconstruct. A user's model needs its training bands."""
    if path == MODEL_FOLDER / WEIGHTS_NAME:
        Solver(Method.pdaun).for_bands(bands)
    elif (trained_nm := load_weights(path).wavelengths_nm) != bands.centres_nm:
        raise InputError(
            f"The model is for {len(trained_nm)} bands from {trained_nm[0]:g} to "
            f"{trained_nm[-1]:g} nm, and the frames have {bands.description}. Train it with their "
            "calibration, or leave out `model=`."
        )


def _grown(weights: dict[str, Tensor], network: Pdaun) -> dict[str, Tensor]:
    """Pad the weights of an earlier version with zeros, for the channels added since."""
    grown = dict(weights)
    for name, blank in network.state_dict().items():
        old = weights.get(name, blank[:0] if ".from_memory." in name else None)
        if old is not None and old.ndim == blank.ndim and _GROWN_LAYERS.search(name):
            lacking = [max(new - had, 0) for new, had in zip(blank.shape, old.shape, strict=True)]
            grown[name] = functional.pad(old, [end for one in lacking[::-1] for end in (0, one)])
    return grown


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in weights.items()}


def _refusal(path: Path, cause: str) -> InputError:
    return InputError(
        f"Cannot use {path} as a model: {cause}. Give a model.safetensors from `odis train`."
    )
