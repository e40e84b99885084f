"""The stages from sensor input to scene graph. The node and `replay` share this pipeline."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from xiao_hei_vln.config import Config
from xiao_hei_vln.errors import BadMessageError, UserError
from xiao_hei_vln.geometry.arrays import Floats
from xiao_hei_vln.graph.edits import Edit, evaluate_edit
from xiao_hei_vln.graph.model import SceneGraph
from xiao_hei_vln.graph.snapshot import Snapshot
from xiao_hei_vln.history.annotator import MapAnnotator
from xiao_hei_vln.objects.candidates import Candidate
from xiao_hei_vln.objects.extractor import ObjectExtractor, select_crops_to_embed
from xiao_hei_vln.objects.scoring import ClassContext, ObjectModel, load_object_model
from xiao_hei_vln.objects.selection import select_objects
from xiao_hei_vln.persistence.detection_log import DetectionLog, build_detection_log
from xiao_hei_vln.pipeline.graph_builder import build_snapshot
from xiao_hei_vln.pipeline.scheduler import Job, Scheduler, rank_live_jobs, rank_replay_jobs
from xiao_hei_vln.pipeline.sensor_input import SensorInput
from xiao_hei_vln.records import CameraImage, Detection
from xiao_hei_vln.sensors.faults import FaultLog
from xiao_hei_vln.tracking.keyframe_views import KeyframeDetections
from xiao_hei_vln.tracking.semantic_mapper import SemanticMapper
from xiao_hei_vln.tracking.state import MapState
from xiao_hei_vln.tracking.track_store import TrackStore
from xiao_hei_vln.tracking.triangulation_tracker import WINDOW_KEYFRAME_COUNT
from xiao_hei_vln.vision.appearance import render_classifier_input
from xiao_hei_vln.vision.embedder import REPO_ID as CLASSIFIER_REPO_ID
from xiao_hei_vln.vision.frontend import VisionFrontend
from xiao_hei_vln.vocabulary.classes import Vocabulary

MAX_PROPOSAL_QUEUE_LENGTH = 16  # keyframes; each holds 20 MB of SAM features
# The keys are the stage names in /diagnostics.
JOBS_BY_STAGE = {
    "scans": (Job.INTEGRATE_SCANS,),
    "detect": (Job.DETECT_OBJECTS,),
    "discover": (Job.PROPOSE_REGIONS,),
    "lift": (Job.LIFT_MASKS, Job.TRIANGULATE_BATCH, Job.TRIANGULATE),
    "names": (Job.CLASSIFY_NEW_TRACKS, Job.RECLASSIFY_TRACKS),
}


class Pipeline:
    """Turns the records queued in `sensor_input` into a map and its scene graph.

    One thread runs the jobs. Any thread may use `sensor_input` and call `capture_state`.
    """

    def __init__(
        self,
        config: Config,
        frontend: VisionFrontend | None = None,
        *,
        live: bool = False,
        map_state: MapState | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        """`live` selects the live scheduling policy; `clock` gives the seconds that jobs take."""
        if map_state:
            config = config.with_overrides({"map.frame": config.map.frame or map_state.frame_id})
        self.frontend = frontend  # keyframes stay queued while this is None
        self.faults = FaultLog()
        self.counts = {"scans": 0, "frames": 0, "looks": 0, "explained": 0}
        self.sensor_input = SensorInput(config, self.faults, self.counts)
        self.latest_detections: tuple[CameraImage, list[Detection]] | None = None
        self.priority_labels: Collection[str] = ()  # tracks that may be these are classified first
        self.revision = 0  # incremented whenever the map or the graph may have changed
        self._config, self._live = config, live
        self._classifier_weights = config.namer.weights or CLASSIFIER_REPO_ID
        self._map_lock = threading.RLock()  # never held while an image model runs
        self._scheduler = Scheduler(rank_live_jobs if live else rank_replay_jobs, clock)
        self._is_input_finished = False
        self._object_model = load_object_model()
        self._class_context: ClassContext | None = None
        # The stages in data order. Each returns False if it had nothing to do.
        self._stages: dict[Job, Callable[[], bool]] = {
            Job.INTEGRATE_SCANS: self._integrate_queued_scans,
            Job.DETECT_OBJECTS: self._detect_next_keyframe,
            Job.PROPOSE_REGIONS: self._propose_next_regions,
            Job.LIFT_MASKS: self._lift_next_keyframe,
            Job.TRIANGULATE_BATCH: partial(self._triangulate_window, WINDOW_KEYFRAME_COUNT // 3),
            Job.TRIANGULATE: partial(self._triangulate_window, 1),
            Job.CLASSIFY_NEW_TRACKS: partial(self._embed_next_crops, unclassified_only=True),
            Job.RECLASSIFY_TRACKS: partial(self._embed_next_crops, unclassified_only=False),
        }
        self.reset_map(map_state)

    @property
    def stage_seconds(self) -> dict[str, float]:
        """The time spent in each stage so far."""
        seconds = self._scheduler.job_seconds
        return {stage: sum(seconds[job] for job in jobs) for stage, jobs in JOBS_BY_STAGE.items()}

    def run_next_job(self, allowed_jobs: Collection[Job] = tuple(Job)) -> bool:
        """Run the highest-ranked of `allowed_jobs` that has work; return False if none has."""
        pending_jobs = set(allowed_jobs)
        while job := self._scheduler.select_job(
            pending_jobs,
            is_proposal_queue_full=len(self._proposal_queue) >= MAX_PROPOSAL_QUEUE_LENGTH,
            is_input_finished=self._is_input_finished,
        ):
            with self._scheduler.charge_job(job):
                if self._stages[job]():
                    self.revision += 1
                    self.sensor_input.sample_robot_pose()
                    with self._map_lock:
                        self._annotator.update_periodically(self.sensor_input.robot_state[0])
                    return True
            pending_jobs.remove(job)
        return False

    def drain_queues(self) -> None:
        """Process everything that is held or queued, since no more messages will arrive."""
        self.sensor_input.flush_messages()
        self._is_input_finished = True
        while self.run_next_job():
            pass
        with self._map_lock:
            self.revision += self._update_localization(force=True)
        while self.run_next_job():
            pass

    def reset_map(self, map_state: MapState | None = None) -> None:
        """Clear the map, or restore `map_state`. Models, mounts and calibrations are kept."""
        with self._map_lock:
            self.sensor_input.reset_queues(map_state.viewpoints if map_state else ())
            self.mapper = SemanticMapper(self._config, map_state, live=self._live)
            annotations = map_state.annotations if map_state else b""
            self._annotator = MapAnnotator(self.mapper, self.extract_objects, annotations)
            self._object_extractor = ObjectExtractor(
                box_completion_enabled=self._config.stages.completion
            )
            # An entry goes with its detection, when no track holds that any more.
            self._crop_embeddings = WeakKeyDictionary[Detection, Floats]()
            if map_state and map_state.classifier_weights == self._classifier_weights:
                self._crop_embeddings.update(map_state.crop_embeddings)
            self._proposal_queue: deque[tuple[KeyframeDetections, CameraImage]] = deque()
            self.revision += 1

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Give `vocabulary` to the frontend, which must have loaded."""
        assert self.frontend
        self.frontend.set_vocabulary(vocabulary)
        with self._map_lock:
            self._class_context = None
            self.revision += 1

    def set_object_model(self, model: ObjectModel) -> None:
        """Score the tracks with `model` instead of the bundled one."""
        with self._map_lock:
            self._object_model, self._class_context = model, None
            self.revision += 1

    def create_snapshot(self) -> Snapshot:
        """Return the current scene graph and points, in the robot's map frame."""
        frame_id, frontend = self.sensor_input.map_frame or "map", self.frontend
        if frontend is None:
            return Snapshot(SceneGraph(frame_id, looked_for=()))
        stamp, robot_pose = self.sensor_input.robot_state
        graph = SceneGraph(
            frame_id,
            models=frontend.model_names,
            looked_for=frontend.detectable_labels,
            stamp=stamp,
            robot_pose=robot_pose,
        )
        with self._map_lock:
            objects = self.extract_objects()
            snapshot = build_snapshot(
                graph, objects, self.mapper, frontend.vocabulary, self._config
            )
            is_preview = not (self._live or self._is_input_finished)
            return self._annotator.annotate_snapshot(snapshot, objects, is_preview=is_preview)

    def apply_edit(self, edit: Edit) -> str:
        """Add or undo a correction, and return a report of it. Raises UserError if invalid."""
        with self._map_lock:
            corrections, report = evaluate_edit(self.create_snapshot().graph, edit)
            self._annotator.set_corrections(corrections)
            self.revision += 1
            return report

    def extract_objects(self, store: TrackStore | None = None) -> list[Candidate]:
        """Return the candidates that are listed, of `store` or else of the map's own tracks."""
        if self.frontend is None:
            return []
        candidates = [
            c for c in self.compute_candidates(store) if self.mapper.is_published(c.track)
        ]
        return select_objects(candidates, self.get_class_context().vocabulary)

    def compute_candidates(self, store: TrackStore | None = None) -> list[Candidate]:
        """Return every track that may be an object, scored. The frontend must have loaded."""
        with self._map_lock:
            return self._object_extractor.compute_candidates(
                store or self.mapper.track_store,
                self.mapper.submap_integrator.voxel_map,
                self._crop_embeddings,
                self.get_class_context(),
            )

    def get_class_context(self) -> ClassContext:
        """Return the frontend's classes with the object model; the same until they change."""
        frontend = self.frontend
        assert frontend
        self._class_context = self._class_context or ClassContext(
            frontend.vocabulary, frontend.detector_classes, frontend.classifier, self._object_model
        )
        return self._class_context

    def export_state(self) -> MapState:
        """Return the state that `reset_map` restores. Keyframes not yet lifted are left out."""
        with self._map_lock:
            mapper, viewpoints = self.mapper, self.sensor_input.copy_viewpoints()
            return MapState(
                self.sensor_input.map_frame,
                self._classifier_weights,
                mapper.submap_integrator.export_state(),
                mapper.track_store.copy(),
                dict(self._crop_embeddings),
                mapper.export_viewpoints(viewpoints),
                self._annotator.export_state(),
            )

    def capture_state(self) -> tuple[Snapshot, MapState]:
        """Return the snapshot and the map state of one and the same moment."""
        with self._map_lock:
            return self.create_snapshot(), self.export_state()

    def export_detection_log(self) -> DetectionLog:
        """Return every keyframe's detections with their tracks. Not available in live mode."""
        assert self.frontend
        probabilities_by_track_id = {
            candidate.track.id: candidate.class_probabilities
            for candidate in self.compute_candidates()
        }
        return build_detection_log(self.mapper, probabilities_by_track_id, self.frontend.prompts)

    def _integrate_queued_scans(self) -> bool:
        integrator, scans = self.mapper.submap_integrator, self.sensor_input.pop_scans()
        initial_submap_count = integrator.closed_submap_count
        with self._map_lock:
            while scans:
                integrator.add_scan(scans.popleft())
            if self.sensor_input.has_lidar_timed_out:
                integrator.close_submap()
            elif self._live:
                self.mapper.flush_submap_for_newest_keyframe()
            if has_new_submap := integrator.closed_submap_count > initial_submap_count:
                self._update_localization()
                self._annotator.remove_departed_tracks(self.sensor_input.robot_state[0])
        return has_new_submap

    def _update_localization(self, *, force: bool = False) -> bool:
        has_moved, cause = self.mapper.update_localization(force=force), "not relocalised"
        self.sensor_input.exchange_viewpoints(self.mapper.exchange_viewpoints)
        if self.mapper.is_relocalizing:
            self.faults.set_warning("map", BadMessageError(cause, self.mapper.localization_status))
        else:
            self.faults.clear_warning("map", cause)
        return has_moved

    def _detect_next_keyframe(self) -> bool:
        if not (self.frontend and (keyframe := self.sensor_input.pop_keyframe())):
            return False
        with self._map_lock:
            roi_mask = self.mapper.compute_roi_mask(keyframe)
        if roi_mask is None:
            self.counts["explained"] += 1
            return True
        image = replace(keyframe.image, roi_mask=roi_mask)
        with self._record_model_errors(keyframe.frame.topic):
            detections = self.frontend.detect_objects(image)
            self.counts["looks"] += 1
            keyframe_id = next(self.mapper.keyframe_id_counter)
            result = KeyframeDetections(
                keyframe_id, keyframe.viewpoint_id, keyframe.camera_pose, image.camera, detections
            )
            self.latest_detections = image, detections
            self.mapper.add_detections(result, image)
            if self.frontend.has_region_proposals:
                self._proposal_queue.append((result, image))
        return True

    def _propose_next_regions(self) -> bool:
        if not (self._proposal_queue and self.frontend):
            return False
        result, image = self._proposal_queue.popleft()
        roi_mask = image.roi_mask
        assert roi_mask is not None
        # A detector with fixed classes also misses what the map cannot show, such as a picture.
        if self.frontend.is_open_vocabulary:
            with self._map_lock:
                roi_mask = roi_mask & self.mapper.compute_unexplained_mask(result)
        with self._record_model_errors("discovery"):
            proposals = self.frontend.propose_regions(image, roi_mask, result.detections)
            self.latest_detections = image, result.detections + proposals
            result = replace(result, detections=proposals)
            self.mapper.add_detections(result, image, is_first_batch=False)
        return True

    def _lift_next_keyframe(self) -> bool:
        with self._map_lock:
            return self.mapper.lift_next_keyframe(force=self.sensor_input.has_lidar_timed_out)

    def _triangulate_window(self, min_new_keyframe_count: int) -> bool:
        with self._map_lock:
            return self.mapper.triangulate_window(min_new_keyframe_count)

    def _embed_next_crops(self, *, unclassified_only: bool) -> bool:
        if not (self.frontend and (embedder := self.frontend.embedder)):
            return False
        observations = select_crops_to_embed(
            self.compute_candidates(),
            self._crop_embeddings,
            self.priority_labels,
            unclassified_only=unclassified_only,
        )
        if not observations:
            return False
        # An empty embedding marks a failure, so that the crop is not tried again.
        embeddings: Floats = np.empty((len(observations), 0), np.float32)
        with self._record_model_errors("the namer"):
            images = [render_classifier_input(o.detection, o.view.camera) for o in observations]
            embeddings = embedder.embed_images(images)
        with self._map_lock:
            detections = (observation.detection for observation in observations)
            self._crop_embeddings.update(zip(detections, embeddings, strict=True))
        return True

    @contextmanager
    def _record_model_errors(self, source: str) -> Iterator[None]:
        """Count a model's exception as a dropped input, so that one frame cannot end a run."""
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            self.faults.record_drop(source, BadMessageError("a model failed", repr(error)))
