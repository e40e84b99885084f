"""Decides which pipeline job runs next."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto

# In live mode, each second of detection adds this many seconds to the refinement budget.
REFINEMENT_TIME_RATIO = 0.5
REFINEMENT_BUDGET_RANGE_SECONDS = (-5.0, 10.0)


class Job(Enum):
    """A unit of work of one pipeline stage."""

    INTEGRATE_SCANS = auto()
    LIFT_MASKS = auto()
    DETECT_OBJECTS = auto()
    TRIANGULATE_BATCH = auto()  # waits for several new keyframes
    TRIANGULATE = auto()  # runs after any new keyframe
    PROPOSE_REGIONS = auto()
    CLASSIFY_NEW_TRACKS = auto()
    RECLASSIFY_TRACKS = auto()


MAPPING_JOBS = (Job.INTEGRATE_SCANS, Job.LIFT_MASKS)  # these run no model
REFINEMENT_JOBS = (
    Job.TRIANGULATE,
    Job.CLASSIFY_NEW_TRACKS,
    Job.PROPOSE_REGIONS,
    Job.RECLASSIFY_TRACKS,
)


@dataclass(frozen=True)
class SchedulerState:
    """All that a scheduling decision depends on."""

    pending_jobs: Collection[Job]
    is_proposal_queue_full: bool = False
    is_input_finished: bool = False
    refinement_budget_seconds: float = 0.0


Policy = Callable[[SchedulerState], tuple[Job, ...]]


def rank_live_jobs(state: SchedulerState) -> tuple[Job, ...]:
    """Rank new keyframes above refinement, unless refinement has a positive time budget."""
    if state.is_proposal_queue_full:
        return (*MAPPING_JOBS, Job.PROPOSE_REGIONS)
    if state.refinement_budget_seconds > 0:
        return (*MAPPING_JOBS, *REFINEMENT_JOBS, Job.DETECT_OBJECTS)
    return (*MAPPING_JOBS, Job.DETECT_OBJECTS, *REFINEMENT_JOBS)


def rank_replay_jobs(state: SchedulerState) -> tuple[Job, ...]:
    """Rank jobs independently of time, so that a replay is deterministic; classify at the end."""
    jobs = (*MAPPING_JOBS, Job.PROPOSE_REGIONS, Job.DETECT_OBJECTS, Job.TRIANGULATE_BATCH)
    return (*jobs, *REFINEMENT_JOBS) if state.is_input_finished else jobs


def select_next_job(policy: Policy, state: SchedulerState) -> Job | None:
    """Return the pending job that `policy` ranks highest, or None if it allows none."""
    return next((job for job in policy(state) if job in state.pending_jobs), None)


def update_refinement_budget(budget_seconds: float, job: Job, elapsed_seconds: float) -> float:
    """Return the refinement budget after `job` has run for `elapsed_seconds`."""
    if job is Job.DETECT_OBJECTS:
        budget_seconds += REFINEMENT_TIME_RATIO * elapsed_seconds
    elif job in REFINEMENT_JOBS:
        budget_seconds -= elapsed_seconds
    lower, upper = REFINEMENT_BUDGET_RANGE_SECONDS
    return min(max(budget_seconds, lower), upper)


class Scheduler:
    """Applies `policy` and accounts for the time of jobs, in seconds read from `clock`."""

    def __init__(self, policy: Policy, clock: Callable[[], float]) -> None:
        self.job_seconds = dict.fromkeys(Job, 0.0)
        self._policy, self._clock = policy, clock
        self._refinement_budget_seconds = 0.0

    def select_job(
        self,
        pending_jobs: Collection[Job],
        *,
        is_proposal_queue_full: bool,
        is_input_finished: bool,
    ) -> Job | None:
        """Return the job to run among `pending_jobs`, or None if the policy allows none."""
        state = SchedulerState(
            pending_jobs, is_proposal_queue_full, is_input_finished, self._refinement_budget_seconds
        )
        return select_next_job(self._policy, state)

    @contextmanager
    def charge_job(self, job: Job) -> Iterator[None]:
        """Charge the duration of the block to `job` and to the refinement budget."""
        start_time = self._clock()
        yield
        elapsed_seconds = self._clock() - start_time
        self.job_seconds[job] += elapsed_seconds
        self._refinement_budget_seconds = update_refinement_budget(
            self._refinement_budget_seconds, job, elapsed_seconds
        )
