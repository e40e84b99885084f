import itertools

import pytest

from xiao_hei_vln.pipeline.scheduler import (
    MAPPING_JOBS,
    Job,
    Scheduler,
    SchedulerState,
    rank_live_jobs,
    rank_replay_jobs,
    select_next_job,
)

MODEL_JOBS = {Job.DETECT_OBJECTS, Job.CLASSIFY_NEW_TRACKS, Job.PROPOSE_REGIONS}


@pytest.mark.parametrize("policy", [rank_live_jobs, rank_replay_jobs])
def test_mapping_jobs_precede_model_jobs_and_only_pending_jobs_are_selected(policy, rng):
    for flags in itertools.product((False, True), repeat=2):
        pending_jobs = {job for job in Job if rng.random() < 0.4}
        job = select_next_job(policy, SchedulerState(pending_jobs, *flags, rng.uniform(-5, 10)))
        assert job is None or job in pending_jobs
        assert (job in MAPPING_JOBS) == bool(pending_jobs & set(MAPPING_JOBS))


def test_replay_defers_classification_until_input_is_finished():
    pending_jobs = {Job.CLASSIFY_NEW_TRACKS}
    assert select_next_job(rank_replay_jobs, SchedulerState(pending_jobs)) is None
    finished = SchedulerState(pending_jobs, is_input_finished=True)
    assert select_next_job(rank_replay_jobs, finished) is Job.CLASSIFY_NEW_TRACKS


def test_full_proposal_queue_blocks_live_detection():
    state = SchedulerState(MODEL_JOBS, is_proposal_queue_full=True)
    assert select_next_job(rank_live_jobs, state) is Job.PROPOSE_REGIONS


def test_overloaded_live_scheduler_gives_refinement_one_third_of_the_time():
    clock = itertools.count(step=0.25)
    scheduler = Scheduler(rank_live_jobs, lambda: next(clock))
    for _ in range(300):
        job = scheduler.select_job(
            MODEL_JOBS, is_proposal_queue_full=False, is_input_finished=False
        )
        with scheduler.charge_job(job):
            pass
    assert scheduler.job_seconds[Job.DETECT_OBJECTS] == pytest.approx(50, abs=0.5)
    assert scheduler.job_seconds[Job.CLASSIFY_NEW_TRACKS] == pytest.approx(25, abs=0.5)
