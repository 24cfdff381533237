"""Us against the peers on city, in one run.

The peers are the scripts beside the photo sets, and run with a Python that has their libraries.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import DATA, city_queries, percent, print_table
from buildrec_ros import Recognizer

RIVALS = {"hierarchical": "sift", "learned": "learned"}


def run_peer(python: str, script: str, *arguments: object) -> dict[str, Any]:
    """The figures that a peer's script prints."""
    # The ROS wheels' start-up hook must run again in another environment's Python.
    environment = {k: v for k, v in os.environ.items() if k != "_ROS_WHEELS_BOOTSTRAP_COMPLETE"}
    command = [python, DATA.parent / "peers" / script, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def run_ours(method: str, database: Path) -> dict[str, Any]:
    """The same figures. The build is the whole command, from its start."""
    start = time.perf_counter()
    build = ["build", DATA / "city" / "references", "-o", database, "--method", method]
    subprocess.run([sys.executable, "-m", "buildrec_ros", *build], check=True, capture_output=True)
    build_s = time.perf_counter() - start
    recognizer, queries = Recognizer(database), city_queries()
    results = [recognizer.recognize_photo(query) for query in queries]
    first = [each.candidates[0].landmark.id if each.candidates else None for each in results]
    right = np.array([query.landmark for query in queries]) == first
    known = sum(bool(query.landmark) for query in queries)
    posterior = np.array([each.posterior for each in results])
    median_ms, p95_ms = np.percentile([each.time_ms for each in results], [50, 95])
    return {
        "top1": right.sum() / known,
        "recall_no_error": np.sum(posterior[right] > posterior[~right].max()) / known,
        "median_ms": median_ms,
        "p95_ms": p95_ms,
        "build_s": build_s,
    }


def row(name: str, figures: dict[str, Any], rival: dict[str, Any] | None = None) -> list[str]:
    def timing(key: str, digits: int) -> str:
        if key not in figures:
            return "not given"
        ratio = f" ({rival[key] / figures[key]:.1f}×)" if rival else ""
        return f"{figures[key]:.{digits}f}{ratio}"

    accuracy = percent(figures["top1"]), percent(figures["recall_no_error"])
    return [name, *accuracy, timing("median_ms", 0), timing("p95_ms", 0), timing("build_s", 1)]


def rows(python: str) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        for method, name in RIVALS.items():
            peer = run_peer(python, "peers.py", name, DATA / "city")
            yield row(f"`{name}` peer", peer)
            yield row(f"**`{method}`**", run_ours(method, Path(folder, f"{method}.db")), peer)
        yield row("`vocabulary-tree`", run_ours("vocabulary-tree", Path(folder, "tree.db")))
    yield row("COLMAP retrieval peer", run_peer(python, "colmap_retrieval.py", DATA / "city"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the peers' Python")
    header = ["", "First", "Accepted with no error", "Median ms", "95th percentile ms", "Build s"]
    print_table(header, rows(parser.parse_args().python))


if __name__ == "__main__":
    main()
