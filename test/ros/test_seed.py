import numpy as np

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose
from buildrec_ros.ros.outputs.seed import MIN_SIGMA_M, as_seed


def test_a_seeds_covariance_is_one_that_amcl_accepts_and_is_never_narrower():
    rng = np.random.default_rng(0)
    for scale in np.logspace(-6, 3, 200):
        root = scale * rng.normal(size=(6, 6))
        full = root @ root.T
        seed = as_seed(BasePose(0, Transform.identity(), full)).covariance
        assert seed.min() >= 0 and seed.max() <= 1e9 and seed[0, 0] >= MIN_SIGMA_M**2
        assert np.linalg.eigvalsh(seed[:2, :2] - full[:2, :2]).min() >= -1e-9 * seed[0, 0]
        assert seed[5, 5] >= full[5, 5]


def test_a_huge_variance_is_capped():
    assert as_seed(BasePose(0, Transform.identity(), 1e12 * np.eye(6))).covariance.max() == 1e9
