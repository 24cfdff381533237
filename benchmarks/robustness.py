"""A method with its shipped weights on altered queries, at night, and in small databases."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from benchmarks.datasets import (
    city_queries,
    city_references,
    database_of,
    in_view,
    percent,
    print_table,
    walk_photos,
)
from buildrec_ros import Recognizer, Source, evaluate
from buildrec_ros.arrays import Image
from buildrec_ros.features.image import size_of, to_grey

SAME_PLACE_FRAMES = 3
DRAWS = {1: 103, 10: 10}  # landmarks in a small database: how many such databases
OTHERS_PER_LANDMARK = 12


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
    print_table(["Walk at night: best view within 3 frames"], [[night(method)]])
    print_table(["Landmarks", "Databases", "Accepted", "Wrong", "Neighbours"], small(method))


if __name__ == "__main__":
    main()
