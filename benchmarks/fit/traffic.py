"""Boxes around vehicles and people, as DETR finds them. This needs torch and transformers."""

import json
import re
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import resize

MODEL = "facebook/detr-resnet-50"
TRAFFIC = [1, 2, 3, 4, 6, 7, 8, 9]  # COCO's person, bicycle, car, motorcycle, bus ... boat
SIDE_PX = 480
MIN_PROBABILITY = 0.7
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# The published backbone is timm's. These give its weights the names of transformers' own ResNet.
RENAMES = (
    (r"model\.conv1\.", "model.embedder.embedder.convolution."),
    (r"model\.bn1\.", "model.embedder.embedder.normalization."),
    (r"layer(\d)\.(\d)\.", lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.{m[2]}."),
    (r"\.conv(\d)\.", lambda m: f".layer.{int(m[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda m: f".layer.{int(m[1]) - 1}.normalization."),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
)


def traffic_detector() -> Callable[[Image], Array]:
    """From an image to rows of left, top, right and bottom, as shares of its size."""
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    for pattern, name in RENAMES:
        weights = {re.sub(pattern, name, key): value for key, value in weights.items()}
    labels = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())["id2label"]
    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), id2label=labels)
    model = DetrForObjectDetection.from_pretrained(None, config=config, state_dict=weights)
    model = model.to(torch.bfloat16, memory_format=torch.channels_last).eval()

    @torch.inference_mode()
    def detect(image: Image) -> Array:
        pixels = (cv2.cvtColor(resize(image, SIDE_PX), cv2.COLOR_BGR2RGB) / 255 - MEAN) / SPREAD
        found = model(torch.from_numpy(pixels).permute(2, 0, 1)[None].bfloat16())
        is_traffic = found.logits[0].float().softmax(1)[:, TRAFFIC].sum(1) > MIN_PROBABILITY
        centre, size = np.hsplit(found.pred_boxes[0, is_traffic].float().numpy(), 2)
        return np.hstack([centre - size / 2, centre + size / 2])

    return detect
