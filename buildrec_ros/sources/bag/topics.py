"""Finding a bag's camera among its topics."""

from collections.abc import Collection

from buildrec_ros.errors import InputError
from buildrec_ros.sources.bag.reader import TF_MESSAGE, Bag
from buildrec_ros.sources.calibration import camera_of, info_topic_of
from buildrec_ros.sources.frames import is_depth
from buildrec_ros.sources.video.packets import VIDEO_TYPES

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
PICTURES = (IMAGE, COMPRESSED_IMAGE, *VIDEO_TYPES)


def topics_of(bag: Bag, types: Collection[str]) -> list[str]:
    return sorted(topic.name for topic in bag.topics.values() if topic.type in types)


def named_topic(bag: Bag, name: str, types: Collection[str], what: str) -> str:
    """The topic that the user named, with or without its leading slash."""
    present = topics_of(bag, types)
    for topic in present:
        if topic.lstrip("/") == name.lstrip("/"):
            return topic
    raise InputError(
        f"bag {bag.path} has no {what} on {name}; it has them on: {listing(bag, present)}"
    )


def listing(bag: Bag, topics: Collection[str]) -> str:
    return ", ".join(f"{name} ({bag.topics[name].count})" for name in topics) or "no topic"


def of_other_robots(bag: Bag, image_topic: str) -> set[str]:
    """The topics of the namespaces that have a `tf_static` of their own, but not this camera.

    Under Nav2, such robots' frames have the same names. Of the root, only its TF is a robot's.
    """
    tf = topics_of(bag, [TF_MESSAGE])
    robots = [topic.removesuffix("tf_static") for topic in tf if topic.endswith("/tf_static")]

    def robot_of(topic: str) -> str | None:
        return max(filter(topic.startswith, robots), key=len, default=None)

    if (ours := robot_of(image_topic)) is None:
        return set()
    others = {topic for topic in bag.topics if robot_of(topic) not in (ours, None)}
    return {topic for topic in others if topic in tf or robot_of(topic) != "/"}


def find_camera(bag: Bag, image_topic: str = "", info_topic: str = "") -> tuple[str, str | None]:
    """The topics of the images and of their CameraInfo. An empty name is found by itself."""
    image_topic = find_images(bag, image_topic)
    return image_topic, find_info(bag, image_topic, info_topic)


def find_images(bag: Bag, name: str = "") -> str:
    """The named image topic, or else the only camera's. Depth and debug images are no camera."""
    if name:
        return named_topic(bag, name, PICTURES, "images")
    topics = topics_of(bag, PICTURES)
    if not topics:
        raise InputError(f"bag {bag.path} has no images; it has {listing(bag, sorted(bag.topics))}")
    if len(topics) > 1:
        pictures = [t for t in topics if "/debug_image" not in t and not is_depth(bag.first(t))]
        topics = pictures or topics
    if len(set(map(camera_of, topics))) > 1:
        raise InputError(
            f"bag {bag.path} has several cameras; choose one with --image-topic: "
            + listing(bag, topics)
        )
    # Of one camera's raw and compressed copies, the more complete; the raw one if they are equal.
    # A zstd copy cannot be decoded.
    return max(topics, key=lambda topic: (not topic.endswith("/zstd"), bag.topics[topic].count))


def find_info(bag: Bag, image_topic: str, name: str = "") -> str | None:
    """The named CameraInfo topic, or else the one beside the images or in their frame."""
    if name:
        return named_topic(bag, name, [CAMERA_INFO], "CameraInfo")
    topics = topics_of(bag, [CAMERA_INFO])
    if (sibling := info_topic_of(image_topic)) in topics:
        return sibling
    if len(topics) == 1 == len(set(map(camera_of, topics_of(bag, PICTURES)))):
        return topics[0]
    frame = bag.first(image_topic).header.frame_id
    matching = [topic for topic in topics if bag.first(topic).header.frame_id == frame]
    if len(matching) > 1:
        raise InputError(
            f"several calibrations could be that of {image_topic}; choose one with "
            f"--camera-info-topic: {listing(bag, matching)}"
        )
    return matching[0] if matching else None
