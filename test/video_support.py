"""Small videos, as files and as packets."""

from fractions import Fraction

import av

KEY_EVERY_TEN = "keyint=10:open-gop=0:scenecut=0"
OPTIONS = {
    "libx264": {"crf": "18", "x264-params": KEY_EVERY_TEN},
    "libx265": {"crf": "18", "x265-params": f"{KEY_EVERY_TEN}:log-level=none"},
}


def write_video(path, images, encoder="libx264", rotation=0, rate=10):
    """`rotation` is counter-clockwise, and is what a player must apply."""
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(encoder, rate, options=dict(OPTIONS[encoder]))
        stream.set_display_rotation(rotation)
        for index, image in enumerate(images):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
                stream.codec_context.pix_fmt = "yuv420p"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    return path


def packets(images, encoder):
    """Each packet's bytes with the number of its picture, in the order sent."""
    context = av.CodecContext.create(encoder, "w")
    context.height, context.width = images[0].shape[:2]
    context.pix_fmt, context.time_base = "yuv420p", Fraction(1, 10)
    context.options = dict(OPTIONS[encoder])
    frames = [av.VideoFrame.from_ndarray(image, "bgr24") for image in images]
    for index, frame in enumerate(frames):
        frame.pts = index
    return [(each.pts, bytes(each)) for frame in [*frames, None] for each in context.encode(frame)]
