"""Showing users' text and figures."""

from collections.abc import Mapping, Sequence

MAX_LABEL_COLUMN = 40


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


def table(sections: Mapping[str, Sequence[tuple[str, str]]]) -> str:
    """Headings, each over its labels and their aligned values."""
    width = min(
        MAX_LABEL_COLUMN, max(len(label) for rows in sections.values() for label, _ in rows)
    )
    lines = []
    for heading, rows in sections.items():
        lines += [heading, *(f"  {label:<{width}}  {value}" for label, value in rows)]
    return "\n".join(map(printable, lines))
