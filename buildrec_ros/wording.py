"""Showing users' text and figures."""

from collections.abc import Iterable, Mapping, Sequence

from buildrec_ros.arrays import Array

MAX_LABEL_COLUMN = 40

Rows = Sequence[tuple[str, str]]


def printable(text: str) -> str:
    """The text on one line, without the control characters that terminals obey and XML refuses."""
    return "".join(each if each.isprintable() else " " if each.isspace() else "�" for each in text)


def percent(share: float | None) -> str:
    """A share, never rounded up to the whole or down to nothing."""
    if share is None:
        return "–"
    return f"{share if share in (0, 1) else min(max(share, 0.001), 0.999):.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seconds(stamp_ns: int) -> str:
    """A stamp with all its digits, which a float would lose."""
    return "{}.{:09d}".format(*divmod(stamp_ns, 10**9))


def located(position: Iterable[float], covariance: Array) -> str:
    """x, y and z, with the largest standard deviation among them."""
    error_m = max(covariance.diagonal()[:3].max() ** 0.5, 0.01)
    return "{:.2f} {:.2f} {:.2f} +/- {:.2f} m".format(*position, error_m)


def first_rows(rows: Rows, limit: int | None, rest: str = "with --all") -> Rows:
    """At most `limit` of them, and one that says where the rest are."""
    left_out = len(rows) - len(rows[:limit])
    return [*rows[:limit], ("...", f"{left_out:,} more {rest}")] if left_out else rows


def table(sections: Mapping[str, Rows]) -> str:
    """Headings, each over its labels and their aligned values."""
    width = min(
        MAX_LABEL_COLUMN, max(len(label) for rows in sections.values() for label, _ in rows)
    )
    lines = []
    for heading, rows in sections.items():
        lines += [heading, *(f"  {label:<{width}}  {value}" for label, value in rows)]
    return "\n".join(map(printable, lines))
