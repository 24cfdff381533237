import base64
import gc
import tracemalloc
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from buildrec_ros.database.facts import Landmark, MapFrame, Photo, Source
from buildrec_ros.errors import InputError
from buildrec_ros.evaluation.gallery import KEPT_PER_OUTCOME, Gallery
from buildrec_ros.evaluation.report import render_report
from buildrec_ros.evaluation.run import evaluate
from buildrec_ros.evaluation.trials import Outcome, Trial
from buildrec_ros.localization.result import Recognition, Status
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.recognizer import Recognizer

MARKUP, FORMULA = '<b>&"', "$\\oops{$ 東\x01"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def plots(self):
        """The pieces of text in each plot."""
        encoded = [link.split(",")[1] for link in self.links if link.startswith("data:image/svg")]
        return [set(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in encoded]


@pytest.fixture(scope="module")
def views(street):
    """Of two buildings with awkward names."""
    photos = street.references().photos
    names = {"bakery": MARKUP, "museum": FORMULA}
    return [replace(p, landmark=names[p.landmark]) for p in photos if p.landmark in names]


@pytest.fixture(scope="module")
def recognizer(views, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "awkward.db"
    landmarks = {n: Landmark(n, n, (x, 0, 0)) for n, x in ((MARKUP, 7), (FORMULA, 70))}
    build_database(Source(views, landmarks=landmarks), path)
    return Recognizer(path)


@pytest.fixture(scope="module")
def page(recognizer, views):
    """A run with one right answer and two swapped labels."""
    queries = [views[1], replace(views[1], landmark=FORMULA), replace(views[4], landmark=MARKUP)]
    gallery = Gallery(recognizer.database)
    source = Source([replace(query, name="<script>.png") for query in queries])
    evaluation = evaluate(
        recognizer, source, [lambda photo, step, trial: gallery(photo, step.recognition, trial)]
    )
    return Page(render_report(evaluation, gallery, recognizer.database, "</title><b>"))


def test_names_show_as_text_in_the_page(page):
    assert f"Taken for {MARKUP}" in page.text
    assert f"Truth: {MARKUP}" in page.text
    assert not page.tags & {"b", "script"}


def test_names_show_as_text_in_the_map_and_the_bar_chart(page):
    assert sum({MARKUP, "$\\oops{$ 東�"} <= texts for texts in page.plots()) == 2


def test_the_page_needs_no_other_file(page):
    assert all(link.startswith(("data:", "#")) for link in page.links)


def test_each_failure_stands_beside_its_mistake_and_its_truth(page):
    assert "2 wrong acceptances" in page.text
    assert sum(link.startswith("data:image/jpeg") for link in page.links) == 6


def test_the_gallery_keeps_the_worst_of_each_kind_and_no_more(recognizer):
    gallery, pixels = Gallery(recognizer.database), np.zeros((20, 20), np.uint8)
    trials = [
        Trial("frame", Status.RECOGNIZED, (), f"rival {i % 30}", i / 90)
        for i in np.random.default_rng(0).permutation(90)
    ]
    for trial in trials:
        gallery(Photo("frame", pixels.copy), Recognition(Status.RECOGNIZED), trial)
    kept = gallery.failures(trials)[Outcome.WRONG_LANDMARK]
    assert [(failure.trial.posterior, alike) for failure, alike in kept] == [
        (i / 90, 3) for i in range(89, 89 - KEPT_PER_OUTCOME, -1)
    ]


def test_a_long_run_keeps_no_pixels_or_matches(recognizer, views):
    pixels, gallery, held = views[1].load(), Gallery(recognizer.database), []

    def frames():
        for index in range(25):
            if index in (8, 24):
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0])
            yield Photo(str(index), pixels.copy, "", stamp_ns=(index + 1) * 10**8)

    tracemalloc.start()
    evaluate(
        recognizer,
        Source(frames()),
        [lambda photo, step, trial: gallery(photo, step.recognition, trial)],
    )
    tracemalloc.stop()
    assert (held[1] - held[0]) / 16 < 3000


def test_ground_truth_that_cannot_be_used_is_noted(recognizer, views):
    source = Source([replace(views[0], landmark="typo")], map_frame=MapFrame("odom"))
    evaluation = evaluate(recognizer, source)
    assert evaluation.metrics.pose is None
    assert "'odom'" in evaluation.notes[0]
    assert "typo" in evaluation.notes[1]


def test_no_queries_is_an_error(recognizer):
    with pytest.raises(InputError, match="no queries"):
        evaluate(recognizer, Source([]))
