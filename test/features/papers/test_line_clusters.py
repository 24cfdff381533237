import numpy as np

from buildrec_ros.features.papers.line_clusters import cluster_criteria, line_clusters
from buildrec_ros.features.papers.vanishing import OUTLIER


def uprights(xs, top=20, bottom=50):
    return np.array([(x, top, x, bottom) for x in xs], float)


def test_lines_cluster_by_colour_direction_and_position():
    image = np.full((240, 320, 3), 128, np.uint8)
    image[:, 45:85] = (0, 0, 255)
    segments = np.vstack(
        [
            uprights([10, 20, 30]),
            uprights([55, 65, 75]),  # another colour
            uprights([12, 22, 32]),  # another direction
            uprights([210, 220, 230]),  # far to the right
            uprights([10, 20, 30], 180, 210),  # far below
            uprights([120, 130]),  # too few
            uprights([14, 24, 34]),  # of no direction
        ]
    )
    directions = np.repeat([0, 0, 1, 0, 0, 0, OUTLIER], [3, 3, 3, 3, 3, 2, 3])
    clusters = line_clusters(image, segments, directions)
    triples = clusters[:15].reshape(5, 3)
    assert (triples == triples[:, :1]).all()
    assert len(set(triples[:, 0]) - {OUTLIER}) == 5
    assert (clusters[15:] == OUTLIER).all()


def test_the_inter_criterion_counts_the_lines_that_meet_another_cluster():
    sill = [(8, 52, 32, 52)]
    segments = np.vstack([uprights([10, 20, 30, 60]), sill])
    assert cluster_criteria(segments, np.array([0, 0, 0, 0, 1]))[0] == 3
    assert cluster_criteria(segments, np.zeros(5, int))[0] == 0


def test_the_intra_criterion_counts_the_lines_that_overlap_in_a_cluster():
    segments = np.vstack([uprights([10, 20, 30]), uprights([40], 40, 70)])
    assert cluster_criteria(segments, np.zeros(4, int)).tolist() == [0, 3]
    assert cluster_criteria(segments, np.arange(4)).tolist() == [0, 0]
