"""The demo's database, built once."""

import hashlib
from pathlib import Path

from buildrec_ros.mapping.editing import build_database
from buildrec_ros.mapping.releases import cache_folder
from buildrec_ros.mapping.writer import DatabaseWriter
from buildrec_ros.recognition.methods import DEFAULT_METHOD
from buildrec_ros.simulation.scene import Street


def demo_database() -> Path:
    """The database of `Street()` in the user's cache folder. It is built if it is not there.

    Its name follows the renderer and the features, so an upgrade never finds a stale one.
    """
    edition = hashlib.sha256(repr(DatabaseWriter.versions(DEFAULT_METHOD)).encode())
    for module in sorted(Path(__file__).parent.glob("*.py")):
        edition.update(module.read_bytes())
    folder = cache_folder()
    path = folder / f"demo-{edition.hexdigest()[:8]}.db"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        build_database(Street().references(), path)
    return path
