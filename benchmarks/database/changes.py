"""What a small change to a large database costs, as a whole command.

The views are altered copies of city's rows, as describing so many photographs would take long.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks import datasets
from benchmarks.database.scale import altered_copies
from benchmarks.datasets import print_table
from buildrec_ros import Database, Source, build_database
from buildrec_ros.database.atomic import replacing
from buildrec_ros.mapping.writer import DatabaseWriter


def build(path: Path, size: int) -> None:
    build_database(Source(datasets.city_references()), path)
    city = Database(path)
    with replacing(path) as file:
        writer = DatabaseWriter(file, city.method, city.options)
        for entry in islice(altered_copies(city, len(city.views)), size):
            writer.append(entry)
        writer.finish({}, city.map_frame)


def measure(path: Path, command: str, *words: object) -> list[object]:
    def cpu_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    size, start, start_cpu = path.stat().st_size, time.perf_counter(), cpu_s()
    line = [sys.executable, "-m", "buildrec_ros", command, str(path), *map(str, words)]
    printed = subprocess.check_output(line, text=True).splitlines()[-1].partition(": ")[2]
    seconds = f"{time.perf_counter() - start:.2f}", f"{cpu_s() - start_cpu:.2f}"
    return [command, *seconds, f"{(path.stat().st_size - size) / 1e6:.2f}", printed[:60]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--views", type=int, default=10_000)
    size = parser.parse_args().views
    photo = next((datasets.DATA / "gate/building").iterdir())
    with tempfile.TemporaryDirectory() as folder:
        build(path := Path(folder, "large.db"), size)
        rows = [
            measure(path, "recognize", photo),
            measure(path, "add", photo, "--landmark", "new"),
            measure(path, "remove", "altered_0"),
            measure(path, "recognize", photo),
            measure(path, "info"),
        ]
    print_table(["Command", "Seconds", "CPU seconds", "MB more", "Last line"], rows)


if __name__ == "__main__":
    main()
