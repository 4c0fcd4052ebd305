"""All of a job's settings."""

from typing import Literal, Self

from pydantic import ByteSize, Field, field_validator, model_validator

from streamdet.config.detector import DetectorSettings
from streamdet.config.duration import Seconds
from streamdet.config.input import InputSettings
from streamdet.config.kafka import ClientValue, refuse_unsafe
from streamdet.config.notify import NotifySettings
from streamdet.config.section import Section

DEFAULT_METRICS_PORT = 9464
MAX_INCLUDED_FIELDS, MAX_INCLUDED_CHARS = 32, 2048
"""Even in escapes of 6 bytes a character, an alert then fits Kafka's default limit of 1 MB."""
_KAFKA_NAME = r"^[A-Za-z0-9._-]{1,239}$"


class StateSettings(Section):
    max_memory: ByteSize = Field(ByteSize(2**30), gt=0)
    """The cap on all of the job's models. Partitions share it by their need."""
    snapshot_records: int = Field(1_000_000, ge=1)
    """Save a partition's models after this many records, which bounds the replay after a crash."""
    snapshot_interval: Seconds = 60.0
    """Save changed models this often, in seconds or like `5m`; less often if saving is slow."""


class WorkerSettings(Section):
    id: str | None = Field(None, pattern=_KAFKA_NAME)
    """This worker's own lasting name, with which a restart ends its open transaction at once."""
    guarantee: Literal["exactly_once", "at_least_once"] = "exactly_once"
    """`at_least_once` needs no transactions, and may repeat output after a crash."""
    start: Literal["earliest", "latest"] = "earliest"
    """Where a new job starts to read."""
    warm_up: Seconds = 0.0
    """With `start: latest`, first learn from this much history without alerting, like `6h`."""

    @model_validator(mode="after")
    def _warm_up_needs_latest(self) -> Self:
        if self.warm_up and self.start != "latest":
            raise ValueError("warm_up only applies with start: latest, so set that or remove it")
        return self


class OutputSettings(Section):
    include: tuple[str, ...] = ()
    """Up to 32 fields to copy into each alert's `record`. A value is cut at 2,048 characters."""
    scores: bool = False
    """Publish every record's score to `JOB.scores`."""
    copy_payload: bool = False
    """Copy the first 16 KiB of a rejected message into its first reject, in base64."""
    replication_factor: int | None = Field(None, ge=1)
    """The replicas of the topics that the job creates. By default, the broker's."""

    @field_validator("include")
    @classmethod
    def _few_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(names))
        if len(names) > MAX_INCLUDED_FIELDS:
            raise ValueError(f"it may name at most {MAX_INCLUDED_FIELDS} fields")
        if not all(0 < len(name) <= 1024 for name in names):
            raise ValueError("each name must have 1 to 1,024 characters")
        return names


class MetricsSettings(Section):
    enabled: bool = True
    """Serve `/metrics`, `/healthz` and `/readyz`."""
    host: str = "127.0.0.1"
    """The address to serve on; `0.0.0.0` opens it to the network."""
    port: int | None = Field(None, ge=0, le=65_535)
    """The port to serve on. By default 9464, or a free one if that is taken; 0 picks a free one."""
    stall_after: Seconds = 120.0
    """`/healthz` fails once input has waited this long without progress, like `90s` or `2m`."""


class LogSettings(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least important lines to write."""
    format: Literal["auto", "text", "json"] = "auto"
    """`auto` writes text on a terminal and JSON elsewhere."""


class Settings(Section):
    name: str | None = Field(None, pattern=_KAFKA_NAME)
    """The job's name, which its group and its topics take. By default, the input topic's."""
    kafka: dict[str, ClientValue] = Field(default_factory=dict, repr=False)
    """librdkafka settings for every client, such as `bootstrap.servers` and `sasl.password`."""
    input: InputSettings = InputSettings()
    detector: DetectorSettings = DetectorSettings()
    state: StateSettings = StateSettings()
    worker: WorkerSettings = WorkerSettings()
    output: OutputSettings = OutputSettings()
    notify: NotifySettings = NotifySettings()
    metrics: MetricsSettings = MetricsSettings()
    log: LogSettings = LogSettings()

    @field_validator("kafka")
    @classmethod
    def _keep_guarantees(cls, client: dict[str, ClientValue]) -> dict[str, ClientValue]:
        refuse_unsafe(client)
        return client

    @model_validator(mode="after")
    def _share_rules(self) -> Self:
        """Fields are chosen from the input settings alone, and a counter must be among them."""
        object.__setattr__(self, "input", self.input.with_rules(self.detector.rules))
        return self
