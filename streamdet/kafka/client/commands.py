"""A job's commands topic. Only its partition 0 is used, so that commands have one order."""

from collections.abc import Iterable, Iterator

import msgspec
from confluent_kafka import Message

from streamdet.core.commands import Command, Mute, Reset, Teach, Unmute, Unteach
from streamdet.kafka.client.clients import Cluster
from streamdet.kafka.client.columns import offset_of
from streamdet.kafka.client.history import read_messages, whole_spans
from streamdet.kafka.client.produce import deliver
from streamdet.kafka.client.topics import COMMANDS, CONFIGS, create_topic

MAX_COMMAND_BYTES = 2**19
_DECODER: msgspec.json.Decoder[Command] = msgspec.json.Decoder(Command)


def commands_topic(job: str) -> str:
    return f"{job}.{COMMANDS}"


def parse_command(message: Message) -> Command | str:
    """The command, or why the message is none. The reason quotes none of its values."""
    if len(message) > MAX_COMMAND_BYTES:
        return f"it is over {MAX_COMMAND_BYTES >> 10} KiB long"
    try:
        return _DECODER.decode(message.value() or b"")
    except msgspec.ValidationError as error:
        place = str(error).rpartition(" - at `")[2].rstrip("`") if " - at `" in str(error) else "$"
        return f"its {place[:80]!r} is not as in a command"
    except ValueError, RecursionError:
        return "it is not JSON"


def read_commands(cluster: Cluster, job: str) -> Iterator[tuple[int, Command | str]]:
    """With their offsets. There are none if the topic does not exist."""
    topic = commands_topic(job)
    with cluster.explained(f"read the topic {topic}", topic):
        span = whole_spans(cluster, topic).get(0, range(0))
        for message in read_messages(cluster, topic, {0: span}):
            yield offset_of(message), parse_command(message)


def send_command(cluster: Cluster, job: str, command: Command, replicas: int | None) -> None:
    topic = commands_topic(job)
    with cluster.explained(f"write to the topic {topic}", topic):
        if not cluster.partition_count(topic):
            create_topic(cluster, topic, 1, CONFIGS[COMMANDS], replicas)
        deliver(cluster, [(topic, 0, None, msgspec.json.encode(command))])


def standing(commands: Iterable[Command | str], now_s: float) -> tuple[list[Mute], list[Teach]]:
    """The mutes and the lessons that these commands leave in force."""
    mutes: dict[str, Mute] = {}
    lessons: dict[str, Teach] = {}
    for command in commands:
        if isinstance(command, Mute):
            mutes[command.key] = command
        elif isinstance(command, Unmute):
            mutes = {key: mute for key, mute in mutes.items() if not command.ends(key)}
        elif isinstance(command, Teach):
            lessons[command.id] = command
        elif isinstance(command, Unteach):
            lessons.pop(command.id, None)
        elif isinstance(command, Reset):
            lessons.clear()
    return [mute for mute in mutes.values() if mute.until_s > now_s], [*lessons.values()]
