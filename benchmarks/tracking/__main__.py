"""The tracker's figures. Run `speed` and `live` on a quiet machine."""

import argparse

from benchmarks.tracking import drive, live, rendered, streets

PARTS = {
    "drive": drive.report,
    "speed": drive.report_speed,
    "live": live.report,
    "streets": streets.report,
    "rendered": rendered.report,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
for part in parser.parse_args().parts or PARTS:
    PARTS.get(part, lambda: parser.error(f"the parts are {', '.join(PARTS)}"))()
