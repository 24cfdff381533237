"""`buildrec export`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from buildrec_ros.cli.arguments.outputs import output_file
from buildrec_ros.database.atomic import write_file
from buildrec_ros.database.database import Database
from buildrec_ros.errors import InputError
from buildrec_ros.mapping.releases import up_to_date
from buildrec_ros.outputs.colmap_export import write_colmap
from buildrec_ros.outputs.geojson import to_geojson
from buildrec_ros.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("database", type=Path, metavar="DB")
    as_json = output_file(".geojson", ".json")
    parser.add_argument(
        "--geojson", type=as_json, metavar="FILE", help="the route and the landmarks"
    )
    parser.add_argument("--colmap", type=Path, metavar="FOLDER", help="the posed views and points")


def run(args: Namespace) -> int:
    if not (args.geojson or args.colmap):
        raise InputError("give --geojson or --colmap")
    database = Database(args.database)
    if args.geojson:
        collection = to_geojson(database)
        write_file(args.geojson, json.dumps(collection).encode())
        print(f"{args.geojson}: {counted(len(collection['features']), 'feature')}")
    if args.colmap:
        print(f"{args.colmap}: {counted(write_colmap(up_to_date(database), args.colmap), 'image')}")
    return 0
