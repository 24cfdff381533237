"""The learned method's description of an image."""

import os
from pathlib import Path

import numpy as np
import safetensors.numpy

from buildrec_ros.arrays import Array, Image
from buildrec_ros.errors import InputError
from buildrec_ros.features.image import size_of
from buildrec_ros.features.vectors import shipped_weights, unit

PATCHES = 192
MAX_SIDE_PATCHES = 32
BURST_FLOOR, BURST_POWER = 0.05, 0.35  # a cluster with many patches counts for a little more
WEIGHTS_FILE = "model.safetensors"
HUB_MODEL = "facebook/dinov2-small"
MODEL_VARIABLE = "BUILDREC_MODEL"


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

    def tokens(self, image: Image) -> Array:
        """The encoder's unit output for each patch, by row and column."""
        width, height = size_of(image)
        least = PATCHES // MAX_SIDE_PATCHES
        rows = int(np.clip(round((PATCHES * height / width) ** 0.5), least, MAX_SIDE_PATCHES))
        columns = round(PATCHES / rows)
        return unit(self._encoder.tokens(image, columns, rows)).reshape(rows, columns, -1)

    def __call__(self, image: Image) -> Array:
        """A unit vector: the patches as NetVLAD pools them, less what all streets share.

        See Arandjelović et al., 2016, and benchmarks/fit/pooling.py.
        """
        tokens, head = self.tokens(image), shipped_weights("pooling")
        patches = unit((np.concatenate(tokens) - head["mean"]) @ head["projection"])
        weight = np.exp(patches @ head["assign"] + head["assign_bias"])
        weight /= (weight.sum(1) * (1 + np.exp(-patches @ head["attend"])))[:, None]
        sums = weight.T @ patches - weight.sum(0)[:, None] * head["centres"]
        sums /= (np.square(sums).sum(1, keepdims=True) + BURST_FLOOR) ** BURST_POWER
        return unit(unit(sums.ravel()) - head["usual"])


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
