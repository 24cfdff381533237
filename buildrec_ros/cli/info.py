"""`buildrec info`."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from buildrec_ros.cli.arguments.outputs import add_report_argument
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import MapFrame
from buildrec_ros.database.survey import Survey
from buildrec_ros.evaluation.weaknesses import Weakness, find_weaknesses, sample_views
from buildrec_ros.mapping.writer import is_current
from buildrec_ros.outputs.findings import describe
from buildrec_ros.wording import counted, first_rows, table

MAX_VIEWS = 500
MAX_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("database", type=Path, metavar="DB")
    parser.add_argument("--verify", action="store_true", help="check every block's checksum")
    parser.add_argument(
        "--all",
        action="store_true",
        help=f"examine and list every landmark, not about {MAX_VIEWS} views and {MAX_LISTED} lines",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_report_argument(parser)


def run(args: argparse.Namespace) -> int:
    database, limit = Database(args.database), None if args.all else MAX_LISTED
    if args.verify:
        database.container.verify()
    if args.report:
        from buildrec_ros.evaluation.map_report import write_map_report  # slow to import

        write_map_report(database, args.report)
    facts = _facts(database) | {"verified": args.verify}
    if not args.json:
        print(_describe(facts, database.map_frame, limit))
        if surveys := Survey.all_of(database):
            print(describe(surveys, limit))
    sample = sample_views(database, None if args.all else MAX_VIEWS)
    with tqdm(total=sum(map(len, sample.values())), unit="view", leave=False, disable=None) as bar:
        weaknesses = find_weaknesses(database, sample, bar.update)
    if args.json:
        weak = list(map(asdict, weaknesses))
        print(json.dumps(facts | {"examined_landmarks": len(sample), "weaknesses": weak}))
        return 0
    print(_list(weaknesses, limit))
    if len(sample) < len(database.landmarks):
        print(f"Only {len(sample):,} of {len(database.landmarks):,} were examined: add --all.")
    return 0


def _facts(database: Database) -> dict[str, Any]:
    views, frame = np.bincount(database.labels).tolist(), database.map_frame
    return {
        "path": str(database.path),
        "size_bytes": database.container.size_bytes,
        "method": database.method,
        "options": database.options,
        "surveys": database.surveys,
        "up_to_date": is_current(database),
        "views": len(database.views),
        "calibrated_views": database.calibrated_views,
        "posed_views": database.posed_views,
        "geotagged_views": int(database.positions.is_geotagged.sum()),
        "map_frame": asdict(frame) if database.posed_views or frame.origin else None,
        "landmarks": [
            asdict(landmark) | {"views": count}
            for landmark, count in zip(database.landmarks, views, strict=True)
        ],
    }


def _describe(facts: dict[str, Any], frame: MapFrame, limit: int | None) -> str:
    options = "".join(f", {name}={value}" for name, value in facts["options"].items())
    rows = [
        ("size", f"{facts['size_bytes'] / 1e6:,.1f} MB"),
        ("checksums", "all hold" if facts["verified"] else "checked on use, or now by --verify"),
        ("method", facts["method"] + options),
        ("landmarks", f"{len(facts['landmarks']):,}"),
        (
            "views",
            "{views:,}: {calibrated_views:,} calibrated, {posed_views:,} posed".format(**facts)
            + (f", {facts['geotagged_views']:,} geotagged" if facts["geotagged_views"] else ""),
        ),
    ]
    if facts["map_frame"]:
        rows.append(("frame", _frame(frame)))
    if not facts["up_to_date"]:
        rows.append(("features", "from another release: run buildrec upgrade"))
    landmarks = [
        (each["id"], counted(each["views"], "view") + (each["name"] and f", {each['name']}"))
        for each in facts["landmarks"]
    ]
    return f"{table({facts['path']: rows})}\n{table({'Landmarks': first_rows(landmarks, limit)})}"


def _frame(frame: MapFrame) -> str:
    parts = [frame.frame_id, "in metres" if frame.metric else "without a scale"]
    if frame.alignment_error_m:
        parts.append(f"aligned to {frame.alignment_error_m:.2g} m")
    if frame.origin:
        turned = f"east-north-up turned by {np.degrees(frame.yaw_rad):.1f}°"
        axes = turned if frame.yaw_rad else "east-north-up"
        parts.append("{} from {:.7f}, {:.7f}, {:.1f} m".format(axes, *frame.origin))
    if not frame.repeatable:
        parts.append("which starts anew in every recording")
    return ", ".join(parts)


def _list(weaknesses: Sequence[Weakness], limit: int | None) -> str:
    rows = [
        (each.landmark, f"{each.kind.replace('_', ' ')}: in {each.view}, {each.detail}")
        for each in weaknesses
    ]
    listed = table({"Weak landmarks": first_rows(rows, limit)}) if rows else ""
    return listed or "No weak landmark was found."
