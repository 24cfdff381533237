"""City among ever more distractors: time a frame, time to open, the node's memory, and accuracy.

Distractors are rendered buildings, one view to a landmark. Past `RENDERED`, they are altered
copies of those, whose descriptors have the signs of some dimensions flipped.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks import datasets
from benchmarks.datasets import percent, print_table
from benchmarks.live_node import as_a_camera_driver, running_node
from buildrec_ros import Database, Recognizer, Source, build_database, evaluate
from buildrec_ros.database import codec
from buildrec_ros.database.atomic import replacing
from buildrec_ros.mapping.writer import DatabaseWriter, Entry
from buildrec_ros.simulation import distractors

RENDERED = 10_000
SIGN_FLIPS = np.uint8([0, 0, 0x0F, 0xF0])  # of the two numbers in a byte


def build(path: Path, size: int) -> None:
    """City's views come last, where an index that favours early views would lose them."""
    city = datasets.city_references()
    if size <= RENDERED:
        fill = distractors(max(size - len(city), 0)).photos
        build_database(Source(chain(fill, city)), path)
        return
    base = Database(path.with_name(f"{RENDERED}.db"))
    with replacing(path) as file:
        writer = DatabaseWriter(file, base.method, base.options)
        writer.copy(base, range(RENDERED))
        for entry in islice(altered_copies(base, RENDERED - len(city)), size - RENDERED):
            writer.append(entry)
        writer.finish({}, base.map_frame)


def altered_copies(base: Database, count: int) -> Iterator[Entry]:
    random, features = np.random.default_rng(0), base.derived("features")
    rows = {"image": codec.encode_image(np.zeros((16, 16), np.uint8))}
    for number in range(np.iinfo(np.int32).max):
        arrays = features[number % count]
        arrays["descriptors"] = arrays["descriptors"] ^ random.choice(SIGN_FLIPS, 32)
        view = replace(base.views[number % count], landmark=f"altered_{number}")
        yield Entry(view, rows | {"features": codec.encode_arrays(arrays)})


def node_megabytes(path: Path) -> float:
    """Resident after city's queries, with the pages of the mapped file."""
    with running_node(path) as robot:
        for query in datasets.city_queries():
            robot.show(query.load())
        return psutil.Process(robot.process.pid).memory_info().rss / 1e6


def measure(path: Path) -> list[object]:
    start = time.perf_counter()
    recognizer = Recognizer(path)
    open_s = time.perf_counter() - start
    city = evaluate(recognizer, Source(datasets.city_queries())).metrics
    gate = evaluate(recognizer, Source(datasets.gate_photos()[0])).metrics
    return [
        f"{len(recognizer.database.views):,}",
        f"{city.latency_ms['total'].median:.0f}",
        f"{open_s:.2f}",
        f"{node_megabytes(path):.0f}",
        f"{path.stat().st_size / 1e6:,.0f}",
        percent(city.top1),
        percent(city.recall),
        city.wrong_acceptances + gate.wrong_acceptances,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the databases, about 20 GB, for next time")
    parser.add_argument("--sizes", type=int, nargs="+", default=[0, RENDERED, 100_000])
    args = parser.parse_args()
    as_a_camera_driver()
    paths = {size: args.folder / f"{size}.db" for size in args.sizes}
    for size, path in paths.items():
        if not path.exists():
            start = time.perf_counter()
            build(path, size)
            print(f"Built {path.name} in {time.perf_counter() - start:.0f} s.\n")
    header = ["Views", "Median ms", "Open s", "Node MB", "File MB", "First", "Accepted", "Wrong"]
    print_table(header, map(measure, paths.values()))


if __name__ == "__main__":
    main()
