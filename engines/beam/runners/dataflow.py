"""Google Cloud Dataflow."""

from typing import Any

from boostbench.engines.beam.runners.submitter import Submitter
from boostbench.engines.job import Job


class Dataflow(Submitter):
    def options(self, job: Job) -> dict[str, Any]:
        # A fixed number of machines, each of which takes one bundle at a time.
        return {
            "num_workers": job.workers,
            "autoscaling_algorithm": "NONE",
            "number_of_worker_harness_threads": 1,
            "experiments": ["no_use_multiple_sdk_containers"],
        }
