"""The time of a posed frame on `pose` and `drive`, against that of another release, in one run.

python -m benchmarks.posed_frames FOLDER [--rows 200]

FOLDER holds that release's source. Each release builds its own databases, and they take turns.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.datasets import DATA, print_table, read_rows

ROUNDS = 3
ASK = """
import json, sys
from buildrec_ros import Recognizer, open_queries
recognizer = Recognizer(sys.argv[1])
results = [recognizer.recognize_photo(photo) for photo in open_queries(sys.argv[2]).photos]
print(json.dumps([(each.time_ms, each.stage_ms["pose"]) for each in results if each.pose]))
"""


def run(release: Path, *arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, *map(str, arguments)], cwd=release)


def drive_manifest(path: Path, rows: slice) -> Path:
    """Those rows as one landmark, so that both releases store the same views."""
    table = read_rows("drive/first.csv")[rows]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*table[0], "landmark"])
        writer.writeheader()
        for row in table:
            writer.writerow(row | {"image": DATA / "drive" / row["image"], "landmark": "road"})
    return path


def compare(releases: list[Path], references: Path, queries: Path, work: Path) -> Iterator[str]:
    databases = [work / f"{references.stem}{at}.db" for at in range(len(releases))]
    for release, database in zip(releases, databases, strict=True):
        run(release, "-m", "buildrec_ros", "build", references, "-o", database)
    ours, theirs = times = [], []
    for _ in range(ROUNDS):
        for release, database, own in zip(releases, databases, times, strict=True):
            own += json.loads(run(release, "-c", ASK, database, queries))
    yield f"{len(ours) // ROUNDS} against {len(theirs) // ROUNDS}"
    for average, column in ((np.median, 0), (np.mean, 0), (np.median, 1)):
        new, old = (average(each, axis=0)[column] for each in times)
        yield f"{new:.1f} against {old:.1f} ({new / old:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("--rows", type=int, default=200, help="how much of the drive to take")
    arguments = parser.parse_args()
    releases = [Path(__file__).parents[1], arguments.release]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        sets = {
            "pose": [DATA / "pose/references.csv", DATA / "pose/queries.csv"],
            "drive": [
                drive_manifest(work / f"rows{first}.csv", slice(first, arguments.rows, 2))
                for first in (0, 1)
            ],
        }
        print_table(
            ("Set", "Posed", "Median ms", "Mean ms", "Pose stage, median ms"),
            ([name, *compare(releases, *manifests, work)] for name, manifests in sets.items()),
        )


if __name__ == "__main__":
    main()
