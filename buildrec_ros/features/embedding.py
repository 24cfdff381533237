"""The learned method's description of an image."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.errors import InputError
from buildrec_ros.features.image import size_of
from buildrec_ros.features.vectors import quantized, restored, shipped_weights, unit

PATCHES = 108
MAX_SIDE_PATCHES = 27
WEIGHTS_FILE = "model.safetensors"
HUB_MODEL = "facebook/dinov2-small"
MODEL_VARIABLE = "BUILDREC_MODEL"


@dataclass(frozen=True)
class Embedding:
    """A unit vector for the whole image, and one for each patch of a grid, row by row."""

    summary: Array
    patches: Array
    columns: int

    @property
    def patch_xy(self) -> Array:
        """Complex positions, in patches."""
        y, x = np.divmod(np.arange(len(self.patches)), self.columns)
        return (x + 1j * y).astype(np.complex64)

    def to_arrays(self) -> Arrays:
        patches = quantized(self.patches)
        return {"summary": self.summary, "patches": patches, "columns": np.array([self.columns])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Embedding":
        return cls(arrays["summary"], restored(arrays["patches"]), int(arrays["columns"][0]))


class Embedder:
    """DINOv2-small from a folder, or by its name on the Hugging Face hub."""

    def __init__(self, model: str) -> None:
        try:
            from buildrec_ros.features.dinov2 import Dinov2  # from the optional extra

            path = _weights_path(model)
        except ImportError as error:
            raise InputError(
                f"method learned needs {error.name}: pip install 'buildrec_ros[learned]'"
            ) from error
        try:
            weights = safetensors.numpy.load_file(path)
            self._encoder = Dinov2(weights)
        except (OSError, KeyError, RuntimeError, safetensors.SafetensorError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path} does not hold DINOv2-small's weights: {cause}") from error
        self.fingerprint = weights["layernorm.weight"]

    def tokens(self, image: Image) -> tuple[Array, int]:
        """The encoder's unit outputs, class token first, and the columns of their grid."""
        width, height = size_of(image)
        least = PATCHES // MAX_SIDE_PATCHES
        rows = int(np.clip(round((PATCHES * height / width) ** 0.5), least, MAX_SIDE_PATCHES))
        columns = round(PATCHES / rows)
        return unit(self._encoder.tokens(image, columns, rows)), columns

    def __call__(self, image: Image) -> Embedding:
        tokens, columns = self.tokens(image)
        whitening = shipped_weights("whitening_patches")
        patches = unit((tokens[1:] - whitening["mean"]) @ whitening["projection"])
        summary = unit(np.r_[tokens[0], unit(patches.mean(0))])
        return Embedding(summary, patches, columns)


def _weights_path(model: str) -> Path:
    """The network is used only if the hub's cache does not have the model yet.

    A database names the folder that it was built with, which another machine need not have.
    """
    if folder := os.environ.get(MODEL_VARIABLE):
        return Path(folder, WEIGHTS_FILE)
    if Path(model).is_dir():
        return Path(model, WEIGHTS_FILE)
    import huggingface_hub

    name = HUB_MODEL if Path(model).is_absolute() else model
    try:
        cached = huggingface_hub.try_to_load_from_cache(name, WEIGHTS_FILE)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(name, WEIGHTS_FILE))
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"model {model} is not on this machine and cannot be downloaded ({cause}): set "
            f"{MODEL_VARIABLE} to the folder that holds its {WEIGHTS_FILE}"
        ) from error
