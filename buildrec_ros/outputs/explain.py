"""A picture of why a frame got its answer."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.database.database import Database
from buildrec_ros.features.image import resize, size_of, to_bgr, to_grey
from buildrec_ros.features.local import lasting_of
from buildrec_ros.features.papers.colour import pixel_groups
from buildrec_ros.features.papers.lines import WORKING_SIDE_PX, detect_segments
from buildrec_ros.features.papers.vanishing import OUTLIER, Vanishing, find_vanishing_points
from buildrec_ros.localization.result import Candidate, Recognition, Status
from buildrec_ros.outputs.canvas import MUTED, WHITE, Box, Canvas, Colour, Placed

SIZE = (1200, 860)
FRAME, VIEW = Box(10, 120, 585, 400), Box(605, 120, 585, 400)
LINES, GROUPS, CANDIDATES = (Box(x, 560, 386, 290) for x in (10, 407, 804))
CANDIDATES_SHOWN = 5
MATCHES_JOINED = 40
TINT = 0.6

GREEN, AMBER, RED, BLUE = (110, 210, 70), (40, 180, 250), (90, 90, 250), (250, 180, 80)
STATUS_COLOURS = {
    Status.RECOGNIZED: GREEN,
    Status.AMBIGUOUS: AMBER,
    Status.UNKNOWN: WHITE,
    Status.BAD_IMAGE: RED,
}
VERTICAL_COLOUR, OTHER_COLOURS = AMBER, (BLUE, (220, 110, 240), GREEN)


def explain(image: Image, recognition: Recognition, database: Database) -> Image:
    """Draw the frame's lines, pixel groups, candidates and matches as one BGR picture of `SIZE`.

    `database` is the one that gave the answer: `Recognizer.database`.
    """
    canvas = Canvas(*SIZE)
    _draw_verdict(canvas, recognition)
    if recognition.status is not Status.BAD_IMAGE:
        title = "Frame: red does not last, and blue is fixed to the camera. Neither counts"
        frame = _panel(canvas, FRAME, title, _discounted(image, recognition))
        if recognition.candidates:
            _draw_matches(canvas, frame, recognition.candidates[0], database)
        _draw_structure(canvas, resize(image, WORKING_SIDE_PX))
        _draw_candidates(canvas, recognition)
    return canvas.finish()


def _discounted(image: Image, answer: Recognition) -> Image:
    """The frame, tinted where its features count for little or nothing."""
    picture = to_bgr(resize(image, FRAME.width)).astype(np.float32)
    matches = answer.candidates[0].matches if answer.candidates else None
    fixed = matches.fixed if matches and matches.fixed is not None else np.zeros((1, 1))
    for mask, colour in (1 - lasting_of(image), RED), (fixed, BLUE):
        share = cv2.resize(mask.astype(np.float32), size_of(picture))[..., None]
        picture += TINT * share * (colour - picture)
    return cv2.resize(picture.astype(np.uint8), size_of(image))


def _draw_verdict(canvas: Canvas, answer: Recognition) -> None:
    verdict, detail = answer.status.value, answer.reason
    if landmark := answer.landmark:
        verdict += f": {landmark.name or landmark.id}"
        detail = f"posterior {answer.posterior:.3f}"
    if pose := answer.pose:
        x, y, z = pose.map_from_camera.translation
        where = f"camera at x {x:.2f}, y {y:.2f}, z {z:.2f} in the map"
    else:
        where = f"no pose: {answer.pose_reason}"
    width = SIZE[0] - 20
    canvas.text(verdict, 10, 8, width, STATUS_COLOURS[answer.status], size_px=26)
    canvas.text(detail, 10, 44, width)
    canvas.text(where, 10, 66, width)


def _draw_matches(canvas: Canvas, frame: Placed, best: Candidate, database: Database) -> None:
    count = len(best.matches.frame_xy) if best.matches else 0
    found = f"{count} {'verified' if best.verified else 'unconvincing'} matches" if count else ""
    title = f"Best view, {found}: {best.view_name}" if found else f"Best view: {best.view_name}"
    view = _panel(canvas, VIEW, title, database.images[best.view])
    if best.matches and count:
        colour = GREEN if best.verified else AMBER
        ends = np.hstack([frame.locate(best.matches.frame_xy), view.locate(best.matches.view_xy)])
        _draw_segments(canvas.pixels, ends[:: -(-count // MATCHES_JOINED)], colour)
        for x, y in ends.reshape(-1, 2).round().astype(int).tolist():
            cv2.circle(canvas.pixels, (x, y), 3, colour, 1, cv2.LINE_AA)


def _draw_structure(canvas: Canvas, small: Image) -> None:
    segments = detect_segments(small)
    vanishing = find_vanishing_points(segments, size_of(small))
    others = iter(OTHER_COLOURS)
    colours = [
        VERTICAL_COLOUR if group == vanishing.vertical else next(others)
        for group in range(len(vanishing.points))
    ]
    dimmed = to_bgr(to_grey(small) // 3)

    title = f"{len(segments)} lines, {len(colours)} vanishing directions"
    lines = _panel(canvas, LINES, title, dimmed)
    ends = lines.locate(segments.reshape(-1, 2)).reshape(-1, 4)
    for group, colour in [(OUTLIER, MUTED), *enumerate(colours)]:
        _draw_segments(canvas.pixels, ends[vanishing.groups == group], colour)
    _draw_directions(canvas, lines, vanishing, colours)

    groups = pixel_groups(small, vanishing)
    for group, colour in enumerate(colours):
        dimmed[groups == group] = colour
    _panel(canvas, GROUPS, "Pixel groups", dimmed)


def _draw_directions(
    canvas: Canvas, panel: Placed, vanishing: Vanishing, colours: list[Colour]
) -> None:
    """An arrow from the image's centre towards each vanishing point."""
    centre = (np.array(vanishing.size) - 1) / 2
    for point, colour in zip(vanishing.points, colours, strict=True):
        way = (point[:2] - point[2] * centre) * np.copysign(1, point[2])
        reach = min(np.hypot(*way) / max(abs(point[2]), 1e-9), 0.4 * min(vanishing.size))
        tip = centre + way / max(np.hypot(*way), 1e-9) * reach
        start, end = panel.locate(np.array([centre, tip])).round().astype(int).tolist()
        for ink, thickness in (((0, 0, 0), 7), (colour, 3)):
            cv2.arrowedLine(canvas.pixels, start, end, ink, thickness, cv2.LINE_AA, tipLength=0.15)


def _draw_candidates(canvas: Canvas, answer: Recognition) -> None:
    x, y, width, height = CANDIDATES
    _title(canvas, CANDIDATES, "Candidates and their posteriors")
    rows = [
        (each.landmark.id, each.posterior, GREEN if each.verified else AMBER)
        for each in answer.candidates[:CANDIDATES_SHOWN]
    ]
    rows.append(("none of the landmarks", answer.unknown_probability, MUTED))
    for row, (name, probability, colour) in enumerate(rows):
        top = y + 4 + row * (height // (CANDIDATES_SHOWN + 1))
        canvas.text(name, x, top, width - 60)
        canvas.text(f"{probability:.3f}", x + width - 48, top, 60)
        canvas.pixels[top + 23 : top + 33, x : x + width] = 60
        canvas.pixels[top + 23 : top + 33, x : x + round(width * probability)] = colour


def _draw_segments(pixels: Image, segments: Array, colour: Colour) -> None:
    ends = list(segments.round().astype(np.int32).reshape(-1, 2, 2))
    cv2.polylines(pixels, ends, False, colour, 1, cv2.LINE_AA)


def _panel(canvas: Canvas, box: Box, title: str, image: Image) -> Placed:
    _title(canvas, box, title)
    return canvas.place(image, box)


def _title(canvas: Canvas, box: Box, title: str) -> None:
    canvas.text(title, box.x, box.y - 22, box.width, MUTED)
