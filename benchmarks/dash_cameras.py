"""`buildrec map` on the small, uncalibrated images of `streets`, with geotags and no odometry.

Of each long reference sequence, two photographs in three are mapped and the third is asked. There
is no truth but the geotags, which are themselves some metres off.
"""

import csv
import logging
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datasets import DATA, print_table, read_image, read_rows
from buildrec_ros import Database, Geotag, Recognizer, build_database, open_survey

FEWEST, MOST = 18, 45
COLUMNS = "latitude", "longitude"
FAR_M = 25.0


def outcomes(rows: list[dict[str, str]], folder: Path) -> Iterator[str]:
    mapped = [row for at, row in enumerate(rows) if at % 3 != 1]
    with open(folder / "route.csv", "w", newline="") as file:
        lines = [[DATA / "streets" / row["image"], *map(row.get, COLUMNS)] for row in mapped]
        csv.writer(file).writerows([["image", *COLUMNS], *lines])
    build_database(open_survey(folder / "route.csv"), folder / "route.db")
    database, recognizer = Database(folder / "route.db"), Recognizer(folder / "route.db")

    def is_far(row: dict[str, str], position: np.ndarray) -> bool:
        geotag = Geotag(*(float(row[column]) for column in COLUMNS))
        return np.linalg.norm((database.map_frame.viewpoint_of(geotag)[:3] - position)[:2]) > FAR_M

    positions = database.viewpoints[:, :3]
    posed = database.positions.is_posed & database.map_frame.metric
    for row, position, is_posed in zip(mapped, positions, posed, strict=True):
        yield "views"
        yield from ["views with a pose"] * int(is_posed)
        yield from ["views 25 m off"] * int(is_far(row, position))
    for at, row in enumerate(rows[1:-1:3]):
        yield "asked"
        if pose := recognizer.recognize(read_image(DATA / "streets" / row["image"])).pose:
            yield "posed"
            ends, position = positions[2 * at : 2 * at + 2], pose.map_from_camera.translation
            is_between = 2 * np.linalg.norm(position - ends.mean(0)) < np.linalg.norm(
                ends[0] - ends[1]
            )
            yield from ["posed between the neighbours"] * int(is_between)
            yield from ["posed 25 m off"] * int(is_far(row, position))


def main() -> None:
    logging.disable(logging.WARNING)
    counts = Counter({"views 25 m off": 0, "posed 25 m off": 0})
    for _, run in groupby(read_rows("streets/references.csv"), lambda row: row["sequence"]):
        if len(rows := list(run)[:MOST]) >= FEWEST:
            with TemporaryDirectory() as folder:
                counts.update(outcomes(rows, Path(folder)))
    print_table(["What", "Count"], sorted(counts.items()))


if __name__ == "__main__":
    main()
