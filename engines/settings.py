"""How a suite sets an engine up, and which class that makes."""

import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from boostbench.base.config import StrictModel
from boostbench.engines.job import Engine, Job
from boostbench.engines.registry import ENGINES
from boostbench.errors import suggest

Scalar = str | bool | int | float
_SPARK, _BEAM = {"master", "conf"}, {"runner", "options"}
_KEYS = {"spark": _SPARK, "spark-ml": _SPARK, "beam": _BEAM, "beam-rows": _BEAM, None: {"options"}}

# Not DirectRunner, which chooses among the first two without saying which.
RUNNERS = [f"{name}Runner" for name in ["FnApi", "Prism", "Flink", "Spark", "Portable", "Dataflow"]]
# The masters that stand for a session which was passed to `boostbench.run`.
SESSION, LOCAL_SESSION = "session", "local-session"
_MASTER = re.compile(rf"local(-cluster)?(\[.+\])?|yarn|(spark|k8s|sc)://.+|(local-)?{SESSION}")
_PATHS = ("requirements_file", "setup_file", "extra_package", "extra_packages")
# FnApiRunner runs on our own pool of `workers` processes, where these would change nothing.
_PLACING = (
    *_PATHS,
    *("direct_num_workers", "direct_running_mode", "environment_type", "environment_config"),
    *("job_endpoint", "flink_master", "parallelism", "sdk_worker_parallelism"),
    *("num_workers", "max_num_workers", "machine_type", "sdk_container_image"),
)
_DEADLINE = 120
_STORES = ("s3", "gs", "gcs", "hdfs", "viewfs", "abfs", "abfss", "file")


class Settings(StrictModel):
    """A suite's `[engine.NAME]`."""

    type: str | None = None
    class_: str | None = Field(None, alias="class", pattern=r"^[\w.]+:[\w.]+$")
    master: str | None = None
    conf: dict[str, Scalar] = {}
    runner: str | None = None
    options: dict[str, Any] = {}
    """Beam's pipeline options, or the keyword arguments of a user's class."""
    declared_remote: bool = Field(False, alias="remote")
    """Whether a user's class trains on other machines."""
    staging: str | None = None
    ship: Literal["all", "code", "none"] = "all"
    """What remote workers are sent: boostbench and, on Beam, the libraries; the first; neither."""
    deadline: float = Field(_DEADLINE, gt=0)
    price: float | None = Field(None, ge=0)
    """For an hour of the whole engine."""
    worker_price: float | None = Field(None, ge=0)
    """For an hour of one worker."""

    @field_validator("conf", mode="before")
    @classmethod
    def _dotted(cls, table: Any) -> Any:
        """Unquoted, `spark.executor.memory` is three nested tables to TOML."""
        while isinstance(table, dict) and any(isinstance(v, dict) for v in table.values()):
            each = (
                {f"{key}.{k}": v for k, v in value.items()}
                if isinstance(value, dict)
                else {key: value}
                for key, value in table.items()
            )
            table = {key: value for part in each for key, value in part.items()}
        return table

    @field_validator("runner")
    @classmethod
    def _known_runner(cls, name: str | None) -> str | None:
        if name == "DirectRunner":
            raise ValueError('it chooses a runner by itself. Name "FnApiRunner" or "PrismRunner".')
        if name is not None and name not in RUNNERS:
            raise ValueError(f'no runner "{name}". {suggest(name, RUNNERS)}')
        return name

    @field_validator("master")
    @classmethod
    def _known_master(cls, master: str | None) -> str | None:
        if master is not None and not _MASTER.fullmatch(master):
            raise ValueError("give local[N], local-cluster, yarn, spark://, k8s:// or sc://.")
        return master

    @field_validator("staging")
    @classmethod
    def _known_store(cls, uri: str | None) -> str | None:
        if uri and "://" in uri and (scheme := uri.partition("://")[0]) not in _STORES:
            raise ValueError(f'no file system "{scheme}". {suggest(scheme, _STORES)}')
        return uri

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if (self.type is None) == (self.class_ is None):
            raise ValueError("give either `type`, a built-in engine, or `class`.")
        if self.type is not None and self.type not in ENGINES:
            raise ValueError(f'no engine "{self.type}". {suggest(self.type, ENGINES)}')
        for key in sorted((_SPARK | _BEAM) - _KEYS.get(self.type, set())):
            if getattr(self, key):
                raise ValueError(f"`{key}` is no setting of {self.type or 'a class'}.")
        for key, own in (("spark.master", "master"), ("spark.remote", "master")):
            if key in self.conf:
                raise ValueError(f"give `{key}` as the engine's `{own}`.")
        if self.type and "runner" in self.options:
            raise ValueError("give the runner as the engine's `runner`, not among its options.")
        if self.price is not None and self.worker_price is not None:
            raise ValueError("give either `price`, for the whole engine, or `worker_price`.")
        if self.type and self.declared_remote:
            raise ValueError(
                "`remote` is for a `class`. A built-in engine is remote by its master or runner."
            )
        if self.type and self.remote and not self.staging:
            raise ValueError("workers on other machines need `staging`, a place that all reach.")
        return self

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        if self.type in ("local", "beam-rows") and self.deadline != _DEADLINE:
            raise ValueError(
                f"`deadline` has no effect on {self.type}, whose workers wait for no peers. "
                "The suite's `timeout` limits a sample."
            )
        if self.class_ and self.ship != "all":
            raise ValueError("`ship` has no effect on a class, which sets up its own workers.")
        # A Spark engine without a master may yet be given a notebook's session.
        may_borrow = self.borrows or (self.type in ("spark", "spark-ml") and not self.master)
        if self.ship != "all" and not self.remote and not may_borrow:
            raise ValueError("`ship` has no effect, since the workers are on this machine.")
        if self.type and not self.portable:
            for key in (key for key in _PLACING if key in self.options):
                raise ValueError(
                    f"the option `{key}` has no effect on FnApiRunner, which runs the suite's "
                    "`workers` in this environment. Remove it, or name another `runner`."
                )
        return self

    @property
    def portable(self) -> bool:
        """Whether pipelines are submitted to a service, as opposed to run in the engine process."""
        return self.runner not in (None, "FnApiRunner")

    @property
    def remote(self) -> bool:
        """Whether workers may be on other machines."""
        if self.class_:
            return self.declared_remote
        if not self.portable:
            return not (self.master or "local").startswith("local")
        # Left to themselves, these two start on this machine.
        return (
            self.runner not in ("PrismRunner", "FlinkRunner")
            or "job_endpoint" in self.options
            or self.options.get("flink_master", "[local]") != "[local]"
            or self.options.get("environment_type", "LOOPBACK") != "LOOPBACK"
        )

    @property
    def borrows(self) -> bool:
        """Whether the engine uses the caller's Spark session, and so the caller's process."""
        return self.master in (SESSION, LOCAL_SESSION)

    @property
    def spawns_here(self) -> bool:
        return self.type not in (None, "local") and not self.remote

    def most_threads(self, job: Job) -> int:
        """The most that one of the engine's processes may use. A user's engine may use all."""
        return ENGINES[self.type].most_threads(job) if self.type else job.cores

    def anchored(self, folder: Path) -> Self:
        """Return a copy whose relative paths are resolved against `folder`."""

        def anchor(place: Any) -> Any:
            if isinstance(place, list):
                return [anchor(each) for each in place]
            if not isinstance(place, str) or "://" in place:
                return place
            return str(folder / Path(place).expanduser())

        paths = {k: anchor(v) for k, v in self.options.items() if self.type and k in _PATHS}
        return self.model_copy(
            update={"staging": anchor(self.staging), "options": self.options | paths}
        )

    def build(self) -> Engine:
        if self.class_:
            return resolve_name(self.class_)(**self.options)
        return resolve_name(ENGINES[str(self.type)].factory)(self)
