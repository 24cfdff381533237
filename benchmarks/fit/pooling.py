"""Fit the NetVLAD head that pools DINOv2's patches. This script needs torch.

It learns from the positions of two thirds of the districts of `streets`. The whitening stays as PCA
gives it: training that too fitted those districts, and cost twelve points on the others.
"""

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from torch.nn.functional import normalize, softplus

from benchmarks.datasets import SHIPPED
from benchmarks.fit.masks import street_tokens
from benchmarks.streets_data import streets
from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.features.embedding import BURST_FLOOR, BURST_POWER
from buildrec_ros.features.vectors import unit

DIMENSIONS, CLUSTERS = 256, 16
STEPS, AREAS, PAIRS_OF_AREA, PATCHES = 300, 12, 4, 128  # more steps do worse on other districts
AREA_M, ELSEWHERE_M = 250, 40
ASSIGNMENT_GAIN, ATTENTION_GAIN, SHARPNESS = 24, 32, 20


def whitening(rows: Array) -> Arrays:
    pca = PCA(DIMENSIONS, svd_solver="covariance_eigh").fit(rows)
    spread = np.sqrt(pca.explained_variance_ + pca.explained_variance_[100])  # faint axes are noise
    return {"mean": pca.mean_, "projection": pca.components_.T / spread}


def fit() -> Arrays:
    """Minimise the loss of telling a view of the same place from those of nearby ones."""
    data, random = streets(), np.random.default_rng(0)
    used = np.flatnonzero(~data.held_out)
    tokens = [np.concatenate(street_tokens()[i], dtype=np.float32) for i in used]
    fixed = whitening(np.vstack(tokens[::3]))
    patches = [unit((each - fixed["mean"]) @ fixed["projection"]) for each in tokens]
    distances = np.array([data.distances(i)[used] for i in used])
    is_query = used >= data.references
    alike = np.array([data.alike(i)[used] for i in used]) & (is_query[:, None] != is_query)
    anchors = np.flatnonzero(alike.any(1))

    centres = unit(KMeans(CLUSTERS, random_state=0).fit(np.vstack(patches[::6])).cluster_centers_)
    start = centres.T, np.zeros(CLUSTERS), np.zeros(DIMENSIONS), 0.45 * centres
    assign, bias, attend, centres = (torch.tensor(np.float32(x), requires_grad=True) for x in start)
    optimizer = torch.optim.Adam([assign, bias, attend, centres])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, STEPS, pct_start=0.1)
    usual = []
    for areas in random.choice(anchors, (STEPS, AREAS)):
        near = (anchors[distances[area, anchors] < AREA_M] for area in areas)
        ours = np.concatenate([random.choice(each, PAIRS_OF_AREA) for each in near])
        batch = np.r_[ours, [random.choice(np.flatnonzero(alike[i])) for i in ours]]
        x = torch.tensor(np.float32([random.choice(patches[i], PATCHES, False) for i in batch]))
        weight = (ASSIGNMENT_GAIN * x @ assign + bias).softmax(2)
        weight = weight * (ATTENTION_GAIN * x @ attend).sigmoid()[..., None]
        sums = weight.transpose(1, 2) @ x - weight.sum(1)[..., None] * centres
        sums = sums / (sums.square().sum(2, keepdim=True) + BURST_FLOOR) ** BURST_POWER
        pooled, pairs = normalize(sums.flatten(1)), np.ix_(batch, batch)
        usual.append(pooled.detach().mean(0))
        scores = SHARPNESS * pooled @ pooled.T
        rivals = scores.masked_fill(torch.tensor(distances[pairs] < ELSEWHERE_M), -99)
        loss = softplus(rivals.logsumexp(1, keepdim=True) - scores)[torch.tensor(alike[pairs])]
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()
        schedule.step()
    fitted = ASSIGNMENT_GAIN * assign, bias, ATTENTION_GAIN * attend, centres, sum(usual[-20:]) / 20
    names = "assign", "assign_bias", "attend", "centres", "usual"
    return fixed | {name: each.detach().numpy() for name, each in zip(names, fitted, strict=True)}


if __name__ == "__main__":
    np.savez(SHIPPED / "pooling.npz", **{k: v.astype(np.float16, "C") for k, v in fit().items()})
