"""A method with its shipped weights on altered photographs, at night, and in small databases."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np

from benchmarks.datasets import (
    DATA,
    city_queries,
    city_references,
    database_of,
    gate_photos,
    in_view,
    percent,
    print_table,
    walk_photos,
)
from buildrec_ros import BagOptions, Photo, Recognizer, Source, evaluate, open_queries
from buildrec_ros.arrays import Image
from buildrec_ros.features.image import size_of, to_grey
from buildrec_ros.mapping.stretches import in_stretches

SAME_PLACE_FRAMES = 3
DRAWS = {1: 103, 10: 10}  # landmarks in a small database: how many such databases
OTHERS_PER_LANDMARK = 12
ONE_VIEW_EVERY = 31
DRIVES = "first.csv", "second.csv"
SHORT_ROUTES = (0, 36), (40, 170), (180, 250), (270, 320), (330, 400)  # rows of the first


def rolled(degrees: float) -> Callable[[Image], Image]:
    def roll(image: Image) -> Image:
        turn = cv2.getRotationMatrix2D(np.divide(size_of(image), 2).tolist(), degrees, 1)
        return cv2.warpAffine(image, turn, size_of(image), borderMode=cv2.BORDER_REPLICATE)

    return roll


ALTERATIONS = {"as they are": np.asarray, "grey": to_grey}
ALTERATIONS |= {"rolled 20° left": rolled(20), "rolled 20° right": rolled(-20)}


def altered(method: str) -> Iterator[list[object]]:
    recognizer = Recognizer(database_of(city_references(), method))
    for name, alter in ALTERATIONS.items():
        queries = [replace(q, load=lambda q=q, f=alter: f(q.load())) for q in city_queries()]
        found = evaluate(recognizer, Source(queries)).metrics
        yield [name, percent(found.top1), percent(found.recall), found.wrong_acceptances]


def with_body(image: Image, number: int) -> Image:
    """The lowest third is always the same picture, as a robot's own body would be."""
    height, width = len(image) // 3, image.shape[1]
    return np.vstack([image[:-height], cv2.resize(_body(), (width, height))])


@cache
def _body() -> Image:
    return gate_photos()[0][3].load()[100:260]


def with_clock(image: Image, number: int) -> Image:
    image = image.copy()
    lines = f"2026-05-{number % 28 + 1:02d} {number % 24:02d}:{number * 7 % 60:02d}", "CAM 1 FRONT"
    for text, y in zip(lines, (34, len(image) - 16), strict=True):
        for ink, thickness in (0, 6), (255, 2):
            cv2.putText(image, text, (10, y), cv2.FONT_HERSHEY_SIMPLEX, 1, (ink,) * 3, thickness)
    return image


def altered_by(alter: Callable[[Image, int], Image], photos: list[Photo]) -> list[Photo]:
    return [replace(p, load=partial(alter, p.load(), n)) for n, p in enumerate(photos)]


def fixed_to_the_camera(method: str) -> Iterator[list[object]]:
    """On every reference and query, in all of city and in databases of one view."""
    for name, alter in {"a strip over a third": with_body, "burnt-in text": with_clock}.items():
        references, queries = map(partial(altered_by, alter), (city_references(), city_queries()))
        found = evaluate(Recognizer(database_of(references, method)), Source(queries)).metrics
        strangers = []
        for number, view in enumerate(references[::ONE_VIEW_EVERY]):
            recognizer = Recognizer(database_of([view], method))
            others = [q for q in queries[number::6] if view.landmark not in in_view(q)]
            strangers += [bool(recognizer.recognize_photo(query).landmark) for query in others]
        accepted = f"{sum(strangers)} of {len(strangers)}"
        yield [name, percent(found.top1), percent(found.recall), found.wrong_acceptances, accepted]


def drive_routes() -> Iterator[tuple[list[Photo], list[Photo], list[Photo]]]:
    """Maps cut from the drive, with frames from there, and of both passes from far away."""
    first, second = (list(open_queries(DATA / "drive" / name).photos) for name in DRIVES)
    first, second = ([replace(p, camera=None) for p in each] for each in (first, second))
    for start, end in SHORT_ROUTES:
        views = first[start:end:4]
        route = np.array([view.map_from_camera.translation for view in views])
        far = [
            photo
            for photo in first[1::3] + second[::3]
            if np.linalg.norm(route - photo.map_from_camera.translation, axis=1).min() > 100
        ]
        stretches = in_stretches(Source(views), BagOptions.stretch_m)
        yield list(stretches.photos), first[start + 2 : end : 8], far


def short_routes(method: str) -> Iterator[list[object]]:
    for views, near, far in drive_routes():
        recognizer = Recognizer(database_of(views, method))
        steps = np.diff([view.map_from_camera.translation for view in views], axis=0)
        length_m = np.linalg.norm(steps, axis=1).sum()
        yield [f"{length_m:.0f} m", _named(recognizer, near), _named(recognizer, far)]


def _named(recognizer: Recognizer, photos: list[Photo]) -> str:
    return f"{sum(bool(recognizer.recognize_photo(p).landmark) for p in photos)} of {len(photos)}"


def small(method: str) -> Iterator[list[object]]:
    """Each database meets the queries of its landmarks, and others drawn at random."""
    references, queries, random = city_references(), city_queries(), np.random.default_rng(0)
    landmarks = random.permutation(sorted({photo.landmark for photo in references}))
    for size, count in DRAWS.items():
        answers = []
        for chosen in landmarks[: size * count].reshape(-1, size).tolist():
            views = [photo for photo in references if photo.landmark in chosen]
            recognizer = Recognizer(database_of(views, method))
            others = random.permutation([q for q in queries if q.landmark not in chosen])
            asked = [q for q in queries if q.landmark in chosen]
            for query in [*asked, *others[: OTHERS_PER_LANDMARK * size]]:
                found = recognizer.recognize_photo(query).landmark
                truth = query.landmark if query.landmark in chosen else None
                answers.append((truth, found and found.id, in_view(query)))
        accepted = np.mean([found == truth for truth, found, _ in answers if truth])
        wrong = [found in shown for truth, found, shown in answers if found not in (None, truth)]
        yield [size, count, percent(accepted), f"{len(wrong)} of {len(answers)}", sum(wrong)]


def night(method: str) -> str:
    recognizer = Recognizer(database_of(walk_photos("day_right"), method))
    results = [recognizer.recognize_photo(photo) for photo in walk_photos("night_right")]
    best = [each.candidates[0].view if each.candidates else np.inf for each in results]
    return percent(np.mean(np.abs(best - np.arange(len(best))) <= SAME_PLACE_FRAMES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["hierarchical", "learned"])
    method = parser.parse_args().method
    print_table(["City's queries", "First", "Accepted", "Wrong"], altered(method))
    header = [
        "On every photograph",
        "First",
        "Accepted",
        "Wrong",
        "Strangers that one view accepts",
    ]
    print_table(header, fixed_to_the_camera(method))
    print_table(["Map from drive", "Named there", "Named over 100 m away"], short_routes(method))
    print_table(["Walk at night: best view within 3 frames"], [[night(method)]])
    print_table(["Landmarks", "Databases", "Accepted", "Wrong", "Neighbours"], small(method))


if __name__ == "__main__":
    main()
