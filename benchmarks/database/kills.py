"""Kill writers of a tiny database at random moments, and see what is left each time."""

import argparse
import io
import multiprocessing
import os
import random
import tempfile
import threading
import time
from collections import Counter
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from benchmarks.datasets import print_table
from buildrec_ros.cli.main import main as buildrec
from buildrec_ros.database.database import Database
from buildrec_ros.errors import DatabaseError

# A change to over a tenth of the views writes the file anew, and a smaller one appends to it.
COMMANDS = (
    "build new -o a.db --overwrite",
    "add a.db new",
    "add a.db many",
    "remove a.db old_0",
    "remove a.db old_0 old_1 old_2 old_3",
)
OUTCOMES = ("old", "old, with leftovers", "new", "damaged or lost")
# A fresh process for each write, with the imports done, so that the kills fall within the write.
PROCESSES = multiprocessing.get_context("forkserver")


def write_photos(folder: Path, count: int) -> None:
    for number in range(count):
        noise = np.random.default_rng([count, number]).integers(0, 256, (12, 16, 3), np.uint8)
        (folder / f"{folder.name}_{number}").mkdir(parents=True)
        cv2.imwrite(str(folder / f"{folder.name}_{number}/1.png"), cv2.resize(noise, (160, 120)))


def write(folder: Path, command: str) -> None:
    os.chdir(folder)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a kill would leak
    with redirect_stdout(io.StringIO()):
        buildrec(command.split())


def run(folder: Path, command: str, kill_after_s: float | None = None) -> float | None:
    """The seconds that the command took, or None if it was killed."""
    process = PROCESSES.Process(target=partial(write, folder, command))
    process.start()
    start = time.perf_counter()
    process.join(kill_after_s)
    process.kill()
    process.join()
    return None if process.exitcode < 0 else time.perf_counter() - start


def outcome(path: Path, old: bytes, new: bytes) -> str:
    try:
        container = Database(path).container
        container.verify()
    except DatabaseError:
        return OUTCOMES[3]
    littered = path.with_name(f".{path.name}.partial").exists()
    states = {old: OUTCOMES[littered], new: OUTCOMES[2]}
    return states.get(path.read_bytes()[: container.end], OUTCOMES[3])


def trial(folder: Path, command: str, old: bytes, kills: int) -> Counter[str]:
    path, moments, counts = folder / "a.db", random.Random(0), Counter[str]()
    path.write_bytes(old)
    duration_s, new = run(folder, command), path.read_bytes()
    while counts.total() < kills:
        path.write_bytes(old)
        path.with_name(".a.db.partial").unlink(missing_ok=True)
        if run(folder, command, moments.uniform(0, 1.1 * duration_s)) is None:
            counts[outcome(path, old, new)] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    kills = parser.parse_args().kills
    PROCESSES.set_forkserver_preload(
        [
            "buildrec_ros.cli.add",
            "buildrec_ros.recognition.hierarchical",
            "benchmarks.datasets",
        ]
    )
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        write_photos(folder / "old", 20)
        write_photos(folder / "many", 3)
        write_photos(folder / "new", 2)
        run(folder, "build old -o a.db")
        old = (folder / "a.db").read_bytes()
        for place, command in enumerate(COMMANDS):
            counts = trial(folder, command, old, len(range(place, kills, len(COMMANDS))))
            rows.append([command, counts.total(), *(counts[key] for key in OUTCOMES)])
    print_table(["command", "kills", *OUTCOMES], rows, "The database after SIGKILL")
    if any(row[-1] for row in rows):
        raise SystemExit("a database was damaged")


if __name__ == "__main__":
    main()
