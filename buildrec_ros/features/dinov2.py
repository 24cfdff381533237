"""DINOv2-small as an OpenVINO graph, made straight from its published weights."""

import sys
from functools import lru_cache
from threading import local
from typing import Any

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.features.image import resize, to_bgr

# OpenVINO reports its import to an analytics service, unless this module is missing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402
from openvino import opset13 as op  # noqa: E402

PATCH_PX = 14
WIDTH = 384
HEADS = 6
LAYERS = 12
TRAINED_GRID = 37
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
SPREAD = np.array([0.229, 0.224, 0.225], np.float32)


class Dinov2:
    """Runs the encoder, from any number of threads. `weights` are named as on the model hub."""

    def __init__(self, weights: Arrays) -> None:
        settings = {
            "INFERENCE_NUM_THREADS": cv2.getNumThreads(),
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 64,
            "ENABLE_CPU_PINNING": False,
        }
        self._encoder = openvino.Core().compile_model(_graph(weights), "CPU", settings)
        self._class_token = weights["embeddings.cls_token"][0]
        self._trained_positions = weights["embeddings.position_embeddings"][0]
        self._of_thread = local()
        self._start = lru_cache(8)(self._start_of)

    def tokens(self, image: Image, columns: int, rows: int) -> Array:
        """A token for each patch of a grid over the image, row by row."""
        size = columns * PATCH_PX, rows * PATCH_PX
        small = cv2.resize(resize(image, 2 * max(size)), size, interpolation=cv2.INTER_AREA)
        pixels = (to_bgr(small)[..., ::-1].astype(np.float32) / 255 - MEAN) / SPREAD
        patches = pixels.reshape(rows, PATCH_PX, columns, PATCH_PX, 3).transpose(0, 2, 4, 1, 3)
        inputs = [patches.reshape(1, rows * columns, -1), self._start(columns, rows)]
        if not hasattr(self._of_thread, "request"):
            self._of_thread.request = self._encoder.create_infer_request()
        return np.asarray(self._of_thread.request.infer(inputs)[0][0, 1:])

    def _start_of(self, columns: int, rows: int) -> Array:
        """The class token and the position embeddings, resampled to this grid."""
        grid = self._trained_positions[1:].T.reshape(WIDTH, TRAINED_GRID, TRAINED_GRID)
        planes = [cv2.resize(p, (columns, rows), interpolation=cv2.INTER_CUBIC) for p in grid]
        first = self._class_token + self._trained_positions[:1]
        return np.vstack([first, np.reshape(planes, (WIDTH, -1)).T])[None]


def _in_eight_bits(kernel: Array) -> Any:
    """The pattern that OpenVINO runs in integers, with a scale for each row."""
    scale = np.abs(kernel).max(1, keepdims=True) / 127 + 1e-12
    levels, zero = np.rint(kernel / scale) + 128, np.full_like(scale, 128)
    stored = (op.convert(op.constant(x.astype(np.uint8)), np.float32) for x in (levels, zero))
    return op.multiply(op.subtract(*stored), op.constant(scale))


def _graph(weights: Arrays) -> Any:
    def linear(x: Any, name: str, gain: Array | float = 1.0) -> Any:
        bias = weights[f"{name}.bias"] * gain
        kernel = (weights[f"{name}.weight"].reshape(len(bias), -1).T * gain).T.copy()
        return op.add(
            op.matmul(x, _in_eight_bits(kernel), False, True), op.constant(bias[None, None])
        )

    def norm(x: Any, name: str) -> Any:
        x = op.mvn(x, op.constant(np.array([-1])), True, 1e-6, "inside_sqrt")
        gain, bias = (op.constant(weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return op.add(op.multiply(x, gain), bias)

    def attend(x: Any, name: str) -> Any:
        swap, split = np.array([0, 2, 1, 3]), np.array([1, -1, HEADS, WIDTH // HEADS])
        parts = (linear(x, f"{name}.{part}") for part in ("query", "key", "value"))
        heads = (op.transpose(op.reshape(part, split, False), swap) for part in parts)
        mixed = op.transpose(op.scaled_dot_product_attention(*heads), swap)
        return op.reshape(mixed, np.array([1, -1, WIDTH]), False)

    patches = op.parameter([1, -1, 3 * PATCH_PX**2], np.float32)
    start = op.parameter([1, -1, WIDTH], np.float32)
    embedded = linear(patches, "embeddings.patch_embeddings.projection")
    x = op.add(op.concat([op.constant(np.zeros((1, 1, WIDTH), np.float32)), embedded], 1), start)
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        first, second = (weights[f"{layer}.layer_scale{i}.lambda1"] for i in (1, 2))
        mixed = attend(norm(x, f"{layer}.norm1"), f"{layer}.attention.attention")
        x = op.add(x, linear(mixed, f"{layer}.attention.output.dense", first))
        hidden = op.gelu(linear(norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1"), "erf")
        x = op.add(x, linear(hidden, f"{layer}.mlp.fc2", second))
    return openvino.Model([norm(x, "layernorm")], [patches, start])
