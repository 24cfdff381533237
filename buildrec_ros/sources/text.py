"""Users' text files."""

from pathlib import Path

import charset_normalizer

from buildrec_ros.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, max_bytes: int) -> str:
    """A file's text, in any of the encodings that editors and spreadsheets save."""
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            data = file.read(max_bytes + 1) if size <= max_bytes else b""  # a pipe has no size
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if max(size, len(data)) > max_bytes:
        raise InputError(f"{path} is past the limit of {max_bytes // 2**20} MiB")
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=10)
    # The library's own ranking takes short UTF-8 files with a symbol in them for Windows text.
    match = min(matches, key=lambda each: ENCODINGS.index(each.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not a text file (save a workbook as CSV UTF-8)")
    return str(match)
