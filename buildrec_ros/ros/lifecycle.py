"""A lifecycle node that survives a request for a transition that it cannot make."""

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode


class SturdyLifecycleNode(LifecycleNode):
    """rclpy's own dies of one, as when a manager configures a node that has started itself."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        service = next(each for each in self.services if each.srv_type is ChangeState)
        self._change_state, service.callback = service.callback, self._try_to_change_state

    def _try_to_change_state(
        self, request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        try:
            return self._change_state(request, response)
        except RuntimeError:
            self.get_logger().warning(f"transition {request.transition.id} is not possible now")
            return ChangeState.Response(success=False)
