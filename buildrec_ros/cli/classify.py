"""`buildrec classify`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.cli.arguments import inputs
from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.recognition.papers.classifiers import load_classifier, save_classifier
from buildrec_ros.recognition.papers.gate import building_probability
from buildrec_ros.threads import map_in_order
from buildrec_ros.wording import printable

CLASSES = ("building", "other")
FOLDS = 5
MAX_TRAINING_PHOTOS = 20_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each frame")
    model = parser.add_mutually_exclusive_group()
    model.add_argument("--model", type=Path, metavar="NPZ", help="use a model of your own")
    model.add_argument(
        "--train",
        type=Path,
        metavar="NPZ",
        help="write a model, trained on INPUT's building/ and other/ folders",
    )
    parser.add_argument(
        "--classifier",
        choices=("network", "boosted", "tree"),
        default="network",
        help="what --train fits (default: %(default)s)",
    )
    inputs.add_frame_arguments(parser)


def run(args: Namespace) -> int:
    return _train(args) if args.train else _classify(args)


def _classify(args: Namespace) -> int:
    classifier, status = args.model and load_classifier(args.model), 0
    source = inputs.frames(args)
    with inputs.progress_bar(source, shown=not sys.stdout.isatty()) as bar:
        for photo in source.photos:
            fields: dict[str, object] = {"image": photo.name, "building_probability": None}
            try:
                fields["building_probability"] = p = building_probability(photo.load(), classifier)
                text = f"{'building' if p >= 0.5 else 'no building'}, building probability {p:.3f}"
            except ImageError as error:
                fields["reason"], text = str(error), f"bad_image ({error})"
                status = inputs.EXIT_SKIPPED
            line = json.dumps(fields) if args.json else printable(f"{photo.name}: {text}")
            print(line)
            bar.update()
    return status


def _train(args: Namespace) -> int:
    from buildrec_ros.recognition.papers.classifier_training import (  # slow to import
        held_out,
        train,
    )

    if args.train.suffix != ".npz" or not args.train.parent.is_dir():
        raise InputError(f"--train needs a .npz name in a folder that exists, not {args.train}")
    features, is_building, skipped = _training_set(args)
    save_classifier(train(args.classifier, features, is_building), args.train)
    # Neighbouring files are often near copies, so a fold takes a run of each class.
    folds = np.zeros(len(features), int)
    for members in (is_building, ~is_building):
        folds[members] = np.arange(members.sum()) * FOLDS // members.sum()
    is_right = (held_out(args.classifier, features, is_building, folds)[:, 0] >= 0.5) == is_building
    summary = {"model": str(args.train), "photographs": len(features), "accuracy": is_right.mean()}
    text = "{model}: trained on {photographs} photographs, {accuracy:.1%} right cross-validated"
    print(json.dumps(summary) if args.json else text.format(**summary))
    return inputs.EXIT_SKIPPED if skipped else 0


def _training_set(args: Namespace) -> tuple[Array, Array, int]:
    """The readable photographs' features and classes, and the number of the others."""
    from buildrec_ros.recognition.papers.classifier_training import variant_features

    def describe(photo: Photo) -> tuple[Array, bool] | ImageError:
        label = (photo.landmark or "").lower()
        if label not in CLASSES:
            raise InputError(f"{photo.name} is in neither building/ nor other/ of an INPUT folder")
        try:
            return variant_features(photo.load()), label == CLASSES[0]
        except ImageError as error:
            return error

    source, samples, skipped = inputs.frames(args), [], 0
    if (source.count or 0) > MAX_TRAINING_PHOTOS:
        raise InputError(f"{source.count} photographs are past the limit of {MAX_TRAINING_PHOTOS}")
    with inputs.progress_bar(source) as bar:
        for sample in map_in_order(describe, source.photos):
            if isinstance(sample, ImageError):
                bar.write(f"buildrec: skipped: {sample}", file=sys.stderr)
                skipped += 1
            else:
                samples.append(sample)
            bar.update()
    is_building = np.array([label for _, label in samples], bool)
    if min(counts := (is_building.sum(), (~is_building).sum())) < FOLDS:
        raise InputError(
            f"training needs {FOLDS} photographs of each class: building/ has {counts[0]} "
            f"and other/ has {counts[1]}"
        )
    return np.array([features for features, _ in samples]), is_building, skipped
