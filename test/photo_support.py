"""Small made-up photographs, and damage to do to files."""

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import IFD, Base


def picture(seed=0, size=(96, 64)):
    """Smooth BGR blobs, different for each seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (8, 12, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def save(path, pixels=None, orientation=1, exif=None, gps=None):
    """Write BGR pixels as they are stored, with EXIF tags."""
    tags = PIL.Image.Exif()
    tags[Base.Orientation] = orientation
    for ifd, values in (IFD.Exif, exif), (IFD.GPSInfo, gps):
        if values:
            tags[ifd] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = picture() if pixels is None else pixels
    PIL.Image.fromarray(pixels[..., ::-1]).save(path, exif=tags.tobytes())
    return path


def save_landmarks(folder, names):
    """A folder of <landmark>/ folders with one photograph each."""
    for name in names:
        save(folder / name / "1.png", picture(list(name.encode())))
    return folder


def damaged(data, count, seed=0):
    """Copies of `data`, each cut short or with a few bytes changed, dropped or repeated."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        copy = bytearray(data)
        for _ in range(random.integers(1, 4)):
            at = int(len(copy) * random.random() ** 2)
            stop = at + int(random.integers(1, 9))
            match random.integers(6):
                case 0:
                    del copy[at:]
                case 1:
                    del copy[at:stop]
                case 2:
                    copy[at:at] = copy[at:stop]
                case 3:
                    copy[at : at + 1] = [random.choice(list(b'-.,;e09"\n[{:&*\0\xff'))]
                case _:
                    copy[at : at + 1] = random.bytes(1)
        yield bytes(copy)
