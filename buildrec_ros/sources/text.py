"""Users' text files."""

from pathlib import Path

import charset_normalizer

from buildrec_ros.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, max_bytes: int) -> str:
    """A file's text, in any of the encodings that editors and spreadsheets save."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > max_bytes:
        raise InputError(f"{path} is past the limit of {max_bytes // 2**20} MiB")
    match = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=10).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not a text file (save a workbook as CSV UTF-8)")
    return str(match)
