import numpy as np
import pytest

from buildrec_ros.features.local import frame_features, view_features
from buildrec_ros.recognition.matching import QUICK, THOROUGH, GroupedView, match

EVERY_GROUP = 1000


@pytest.fixture(scope="module")
def pair(street):
    near, far = (street.render(street.view_of(street.known[0], *at)) for at in ((12, 15), (14, 0)))
    return frame_features(near), GroupedView.of(view_features(far))


def test_groups_hold_nearly_every_feature_once(pair):
    view = pair[1]
    assert len(view.members) > THOROUGH
    assert len(np.unique(view.members)) == view.members.size > 0.98 * len(view.features.xy)


def test_with_every_group_asked_the_matches_and_margins_are_exact(pair):
    frame, view = pair
    found, kept = match(frame, view, EVERY_GROUP), view.members.ravel()
    table = frame.descriptors @ view.features.descriptors[kept].T
    assert found.similarity == pytest.approx(table.max(1)[found.in_frame], abs=1e-5)
    xy = view.features.upright_xy
    elsewhere = np.abs(xy[kept] - xy[found.in_view[found.mutual], None]) >= 10
    rival = (table[found.in_frame[found.mutual]] * elsewhere).max(1)
    exact = found.similarity[found.mutual] - rival
    assert np.mean(np.abs(found.margin - exact) < 1e-5) > 0.9
    assert (found.margin >= exact - 1e-5).all()


@pytest.mark.parametrize(("effort", "share"), [(QUICK, 0.8), (THOROUGH, 0.95)])
def test_the_best_matches_survive_the_short_cut(pair, effort, share):
    exact, found = match(*pair, EVERY_GROUP), match(*pair, effort)
    best = exact.mutual[np.argsort(-exact.margin)[:100]]
    partner = dict(zip(found.in_frame, found.in_view, strict=True))
    assert np.mean([partner.get(exact.in_frame[i]) == exact.in_view[i] for i in best]) >= share
