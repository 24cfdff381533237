"""The recognizer node. See docs/node.md.

Its callbacks run on one thread. While a frame is being answered, DDS keeps only the newest of
those that arrive, so there is no queue and no lock. Only map to odom and a load have threads.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo
from std_srvs.srv import Trigger

from buildrec_ros.errors import BuildrecError
from buildrec_ros.localization.result import Status
from buildrec_ros.msg import RecognizedBuilding
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.ros.background import Background
from buildrec_ros.ros.inputs.camera import image_topics
from buildrec_ros.ros.internals import SturdyLifecycleNode
from buildrec_ros.ros.messages import result_message
from buildrec_ros.ros.parameters import Parameters, declare_parameters
from buildrec_ros.ros.pipeline import Pipeline, open_recognizer
from buildrec_ros.ros.relocalization import REQUESTS
from buildrec_ros.ros.responder import Responder
from buildrec_ros.sources.calibration import is_rectified
from buildrec_ros.sources.frames import decode_frame
from buildrec_ros.srv import LoadDatabase, Recognize

NOT_CONFIGURED = "the recognizer is not configured"


class RecognizerNode(SturdyLifecycleNode):
    """Configuring opens the database, and activating subscribes to the camera.

    Publishers and services last as long as the node, so no transition can duplicate one.
    """

    def __init__(self, overrides: Sequence[Parameter] = ()) -> None:
        super().__init__("recognizer", parameter_overrides=list(overrides))
        self._values = declare_parameters(self)
        self.add_on_set_parameters_callback(self._change_parameters)
        self._loaded: Recognizer | None = None
        self._background = Background(self)

        self._responder = Responder(self, lambda: self._values)
        waiting = ReentrantCallbackGroup()  # a load that is awaited holds up no other callback
        for kind, name, serve in (
            (Recognize, "~/recognize", self._recognize),
            (LoadDatabase, "~/load_database", self._load_database),
            (Trigger, "~/reset", self._reset),
        ):
            self.create_service(kind, name, serve, qos_profile=REQUESTS, callback_group=waiting)

    def autostart(self) -> None:
        """Become active unless a manager is to do it. Raises BuildrecError if that fails."""
        if self._values.autostart:
            self._responder.use(self._new_pipeline(self._values))
            self.trigger_configure()
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._responder.use(self._new_pipeline(self._values))
        except BuildrecError as error:
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._responder.activate()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._responder.deactivate()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._responder.pipeline = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    on_error = on_shutdown

    def destroy_node(self) -> None:
        self._responder.close()
        super().destroy_node()

    def _new_pipeline(self, values: Parameters, reopen: bool = False) -> Pipeline:
        topics = [self.resolve_topic_name(topic) for _, topic in image_topics(self).values()]
        old = self._responder.pipeline
        recognizer = self._loaded or (
            old.recognizer if old and not reopen else open_recognizer(values)
        )
        session = old.session if old and _same_robot(values, self._values) else None
        return Pipeline(
            values, self._responder.sensors, any(map(is_rectified, topics)), recognizer, session
        )

    def _change_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        """Apply them all at once, or leave everything as it is."""
        reopen = any(each.name == "database" for each in changes)
        try:
            values: Parameters = self._values.updated(changes)
            pipeline = self._responder.pipeline and self._new_pipeline(values, reopen)
        except BuildrecError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._values = values
        if pipeline:
            self._responder.use(pipeline)
        return SetParametersResult(successful=True)

    def _recognize(
        self, request: Recognize.Request, response: Recognize.Response
    ) -> Recognize.Response:
        image = request.compressed_image if len(request.compressed_image.data) else request.image
        if (pipeline := self._responder.pipeline) is None:
            response.result = RecognizedBuilding(
                header=image.header,
                status=Status.UNKNOWN.value,
                reason=NOT_CONFIGURED,
                unknown_probability=1.0,
            )
            return response
        own_info = request.camera_info != CameraInfo()
        camera = self._responder.camera
        info = request.camera_info if own_info else camera and camera.info
        frame = pipeline.frame(image.header, partial(decode_frame, image), info, own_info)
        step, _ = pipeline.answer(frame, pipeline.session.judge)
        response.result = result_message(step, pipeline.database.map_frame.frame_id)
        return response

    async def _load_database(
        self, request: LoadDatabase.Request, _: LoadDatabase.Response
    ) -> LoadDatabase.Response:
        if self._responder.pipeline is None:
            return LoadDatabase.Response(success=False, message=NOT_CONFIGURED)
        values = replace(self._values, database=request.path or self._values.database)
        try:
            self._loaded = await self._background.run(lambda: open_recognizer(values))
        except BuildrecError as error:
            return LoadDatabase.Response(success=False, message=str(error))
        outcome = self.set_parameters_atomically([Parameter("database", value=values.database)])
        self._loaded = None
        pipeline = self._responder.pipeline
        message = outcome.reason or (pipeline.description if pipeline else NOT_CONFIGURED)
        return LoadDatabase.Response(success=outcome.successful, message=message)

    def _reset(self, *_: Any) -> Trigger.Response:
        self._responder.forget("the node was reset")
        return Trigger.Response(success=True, message="the belief and the track are cleared")


def _same_robot(new: Parameters, old: Parameters) -> bool:
    """Whether a track made under the old parameters holds under the new."""
    names = "map_frame", "base_frame", "camera_mounting"
    return all(getattr(new, name) == getattr(old, name) for name in names)
