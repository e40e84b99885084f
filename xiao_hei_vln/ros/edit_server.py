"""The topics on which corrections are requested and confirmed."""

import json
from functools import partial
from typing import Any

from rclpy.node import Node
from std_msgs.msg import String

from xiao_hei_vln.errors import UserError
from xiao_hei_vln.graph.edits import Edit, parse_edit
from xiao_hei_vln.graph.serialization import parse_json
from xiao_hei_vln.pipeline.pipeline import Pipeline
from xiao_hei_vln.ros import qos
from xiao_hei_vln.ros.worker import PipelineWorker

MAX_REQUEST_LENGTH = 10_000


class EditServer:
    """Applies each message on scene_graph/edit, and replies on scene_graph/edit_result."""

    def __init__(self, node: Node, pipeline: Pipeline, worker: PipelineWorker) -> None:
        self._pipeline, self._worker = pipeline, worker
        self._publisher = node.create_publisher(String, "scene_graph/edit_result", qos.EVENTS)
        node.create_subscription(String, "scene_graph/edit", self._submit_edit, qos.EVENTS)

    def _submit_edit(self, message: String) -> None:
        """Queue the text of an edit, or a JSON request with `edit` and an `id` for the reply."""
        request = {"edit": message.data[:MAX_REQUEST_LENGTH]}
        try:
            if len(message.data) > MAX_REQUEST_LENGTH:
                raise UserError(f"the request is longer than {MAX_REQUEST_LENGTH} characters")
            if message.data.lstrip().startswith("{"):
                request = parse_json(message.data)
            if not isinstance(request.get("edit"), str) or request.keys() - {"id", "edit"}:
                raise UserError(
                    "a JSON request has the key `edit`, with a string, and may have `id`"
                )
            self._worker.submit_command(
                partial(self._apply_edit, request, parse_edit(request["edit"]))
            )
        except UserError as error:
            self._publish_reply(request, status="error", error=str(error))

    def _apply_edit(self, request: dict[str, Any], edit: Edit) -> None:
        try:
            self._publish_reply(request, status="done", text=self._pipeline.apply_edit(edit))
        except UserError as error:
            self._publish_reply(request, status="error", error=str(error))

    def _publish_reply(self, request: dict[str, Any], **fields: str) -> None:
        echoed = {key: request[key] for key in ("id", "edit") if key in request}
        self._publisher.publish(String(data=json.dumps(echoed | fields)))
