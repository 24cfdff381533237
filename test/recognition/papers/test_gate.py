import cv2
import numpy as np
import pytest

from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.features.papers import scene
from buildrec_ros.recognition.papers.classifier_training import TRAINERS, held_out, train
from buildrec_ros.recognition.papers.classifiers import (
    load_classifier,
    probabilities,
    save_classifier,
)
from buildrec_ros.recognition.papers.gate import SHIPPED_MODEL, THRESHOLD, building_probability


def ring_and_disc(count, seed):
    """Photographs x one variant x two features, of classes that no straight line separates."""
    points = np.random.default_rng(seed).normal(size=(count, 2)).astype(np.float32)
    return (points * [1, 50] + [0, 300])[:, None].astype(np.float32), np.hypot(*points.T) > 1.2


def test_the_shipped_model_passes_every_rendered_building(street):
    for building in street.known:
        assert building_probability(street.render(street.view_of(building, 14, 15))) > 0.5


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_is_skipped(level):
    assert building_probability(np.full((480, 640, 3), level, np.uint8)) < THRESHOLD


@pytest.mark.parametrize("shape", [(16, 16), (16, 4000, 3), (4000, 16), (480, 640, 3)])
def test_noise_of_any_shape_gets_a_probability(shape):
    assert (
        0 <= building_probability(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) <= 1
    )


def test_pixels_of_the_wrong_type_are_refused():
    with pytest.raises(ImageError, match="8-bit"):
        building_probability(np.zeros((100, 100)))


def test_the_gate_passes_photographs_that_it_was_not_trained_on(shared_data):
    paths = sorted((shared_data / "city" / "queries").iterdir())[::4]
    found = np.array([building_probability(cv2.imread(str(path))) for path in paths])
    assert found.min() > THRESHOLD
    assert np.mean(found > 0.5) > 0.9


@pytest.mark.parametrize("kind", TRAINERS)
def test_each_classifier_learns_a_curved_boundary_and_survives_its_file(kind, tmp_path):
    classifier, (features, truth) = train(kind, *ring_and_disc(800, 0)), ring_and_disc(300, 1)
    save_classifier(classifier, tmp_path / "model.npz")
    found = probabilities(load_classifier(tmp_path / "model.npz"), features[:, 0])
    assert np.array_equal(found, probabilities(classifier, features[:, 0]))
    assert np.mean((found > 0.5) == truth) > 0.9


def test_cross_validation_cannot_memorise_random_labels():
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(200, 1, 20)).repeat(3, 1), random.random(200) < 0.5
    found = held_out("boosted", features, labels, np.arange(200) % 2)
    assert np.mean((found[:, 0] > 0.5) == labels) < 0.65


def test_a_file_that_is_no_model_is_refused_by_name(tmp_path):
    whole, path = SHIPPED_MODEL.read_bytes(), tmp_path / "model.npz"
    np.savez(path, weights=np.zeros(3))
    for content in (path.read_bytes(), b"", b"text", whole[:9000], whole[:9000] + whole[9001:]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"model\.npz is damaged"):
            load_classifier(path)


def test_a_model_of_other_features_is_refused(monkeypatch):
    monkeypatch.setattr(scene, "VERSION", scene.VERSION + 1)
    with pytest.raises(InputError, match="train it again"):
        load_classifier(SHIPPED_MODEL)
