"""Which client settings a job accepts."""

from collections.abc import Mapping

ClientValue = str | bool | int | float

# Setting: (the only values that keep the guarantees, what to do instead).
_RESERVED: dict[str, tuple[tuple[str, ...], str]] = {
    "group.id": ((), "the group takes the job's name, so set name"),
    "transactional.id": ((), "set worker.id"),
    "auto.offset.reset": (("error",), "it would hide lost records, so set worker.start"),
    "enable.auto.commit": (("false",), "offsets must be committed with the output"),
    "auto.commit.enable": (("false",), "offsets must be committed with the output"),
    "enable.auto.offset.store": (("false",), "offsets must be committed with the output"),
    "enable.partition.eof": (("false",), "the worker finds the end of a partition itself"),
    "isolation.level": (("read_committed",), "aborted records must not reach a model"),
    "enable.idempotence": (("true",), "retries must not reorder or repeat the output"),
    "acks": (("all", "-1"), "output must be replicated before it counts as written"),
    "request.required.acks": (("all", "-1"), "output must be replicated before it counts"),
    "group.protocol": (("classic",), "others can refuse the commits of a healthy worker"),
    "partition.assignment.strategy": (
        ("range", "roundrobin", "range,roundrobin", "roundrobin,range"),
        "cooperative rebalancing can refuse a healthy worker's commits, so use range or roundrobin",
    ),
    "allow.auto.create.topics": (("false",), "the job creates its topics with their settings"),
}


def refuse_unsafe(client: Mapping[str, ClientValue]) -> None:
    for name, value in client.items():
        # The client also takes its per-topic settings with this prefix.
        if reserved := _RESERVED.get(name.removeprefix("topic.")):
            allowed, cure = reserved
            if str(value).lower() not in allowed:
                raise ValueError(f"{name} cannot be set: {cure}")
