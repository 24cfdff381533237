"""City among ever more distractors: time a frame, time to open, the node's memory, and accuracy.

The distractors are all images of `streets` and `drive`, one to a landmark. Past those, they are
altered copies, whose descriptors have the signs of one number in eight flipped. City's `world`
queries are left out, since some are in London.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks import datasets
from benchmarks.datasets import percent, print_table
from benchmarks.live.harness import as_a_camera_driver, running_node
from buildrec_ros import Database, Recognizer, Source, build_database, evaluate
from buildrec_ros.database import codec
from buildrec_ros.database.atomic import replacing
from buildrec_ros.mapping.writer import DatabaseWriter, Entry

SIGN_FLIPS = np.uint8([0] * 6 + [0x0F, 0xF0])  # of the two numbers in a byte


def build_real(path: Path) -> None:
    """City's views come last, where an index that favours early views would lose them."""
    others = chain(datasets.photos_in("streets"), datasets.photos_in("drive"))
    named = (replace(photo, landmark=f"other_{i}") for i, photo in enumerate(others))
    build_database(Source(chain(named, datasets.city_references())), path)


def build_padded(path: Path, base: Database, size: int) -> None:
    count = len(base.views)
    with replacing(path) as file:
        writer = DatabaseWriter(file, base.method, base.options)
        copies = altered_copies(base, count - len(datasets.city_references()))
        for entry in islice(copies, size - count):
            writer.append(entry)
        writer.copy(base, range(count))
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
    """Resident after city's queries."""
    with running_node(path) as robot:
        for query in datasets.city_queries():
            robot.show(query.load())
        return psutil.Process(robot.process.pid).memory_info().rss / 1e6


def measure(path: Path) -> list[object]:
    start = time.perf_counter()
    recognizer = Recognizer(path)
    open_s = time.perf_counter() - start
    rows = zip(datasets.city_queries(), datasets.read_rows("city/queries.csv"), strict=True)
    queries = [query for query, row in rows if row["source"] != "world"]
    city = evaluate(recognizer, Source(queries)).metrics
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
    parser.add_argument("folder", type=Path, help="keeps the databases, about 10 GB, for next time")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    args = parser.parse_args()
    as_a_camera_driver()
    builders: dict[object, Callable[[Path], object]] = {
        "city": partial(build_database, Source(datasets.city_references())),
        "real": build_real,
    }
    for size in args.sizes:
        builders[size] = lambda path, n=size: build_padded(path, Database(paths["real"]), n)
    paths = {name: args.folder / f"{name}.db" for name in builders}
    for name, path in paths.items():
        if not path.exists():
            start = time.perf_counter()
            builders[name](path)
            print(f"Built {path.name} in {time.perf_counter() - start:.0f} s.\n", flush=True)
    header = ["Views", "Median ms", "Open s", "Node MB", "File MB", "First", "Accepted", "Wrong"]
    print_table(header, map(measure, paths.values()))


if __name__ == "__main__":
    main()
