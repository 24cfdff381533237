from dataclasses import asdict, replace
from types import SimpleNamespace

from buildrec_ros.database.survey import MapLenses, Survey
from buildrec_ros.geometry.camera import Camera

LENS = Camera(800, 600, 610, 610, 399.5, 299.5, focal_error=0.02)
SURVEY = Survey("a.mp4", 0, 9, 9, 9, "positions", 20, lenses=[(asdict(LENS), 600)])
LENSES = MapLenses(SimpleNamespace(surveys=[asdict(SURVEY)]))


def test_a_frame_of_the_same_shape_and_no_calibration_gets_the_maps_lens():
    assert LENSES.camera(None, (400, 300)) == LENS.resized(400, 300)
    assert LENSES.camera(None, (800, 450)) is None


def test_the_maps_lens_replaces_the_same_exif_but_no_calibration():
    exif = replace(LENS, fx=600, fy=600, focal_error=0.05)
    assert LENSES.camera(exif, (800, 600)) == LENS
    for other in (replace(exif, fx=900), replace(exif, focal_error=0)):
        assert LENSES.camera(other, (800, 600)) == other
