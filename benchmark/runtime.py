"""Caches the outputs of slow networks on disk, so that every system receives identical outputs."""

import hashlib
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from benchmark.scenes import CACHE_DIRECTORY
from xiao_hei_vln.files import write_atomically
from xiao_hei_vln.vision.device_arrays import move_to_host
from xiao_hei_vln.vision.runtime import Job, Network, Runner, Runtime


class CachingRuntime(Runtime):
    """A runtime that caches the outputs of `cached_networks`, keyed by a hash of the inputs."""

    cached_networks: tuple[str, ...] = ("detr", "owl-vit")

    def create_runner(self, network: Network) -> Runner:
        """Return a lazy runner for `network`, with caching if it is in `cached_networks`."""
        get_runner = cache(partial(super().create_runner, network))

        def run_jobs(jobs: Sequence[Job]) -> list[Job]:
            # The runner is created lazily, so that a fully cached run does not wait for it.
            return get_runner()(jobs)

        def run_cached_jobs(jobs: Sequence[Job]) -> list[Job]:
            inputs = (b"".join(move_to_host(x).tobytes() for x in job) for job in jobs)
            keys = (hashlib.sha256(data).hexdigest() for data in inputs)
            paths = [
                CACHE_DIRECTORY / "outputs" / f"{network.name}-{self.precision}" / f"{key[:24]}.npz"
                for key in keys
            ]
            missing_jobs = {
                path: job for path, job in zip(paths, jobs, strict=True) if not path.exists()
            }
            for path, outputs in zip(
                missing_jobs, run_jobs(list(missing_jobs.values())), strict=True
            ):
                with write_atomically(path) as temp_path:
                    np.savez(temp_path, *map(move_to_host, outputs))
            return [list(map(self.move_to_device, np.load(path).values())) for path in paths]

        return run_cached_jobs if network.name in self.cached_networks else run_jobs
