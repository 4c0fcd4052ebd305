"""Why a message is not used, and the limits past which it is refused."""

from collections.abc import Sequence
from typing import Literal, get_args

from streamdet.errors import StreamdetError

Kind = Literal["malformed", "format", "schema", "shape", "length", "value", "empty", "limit"]
KINDS: tuple[Kind, ...] = get_args(Kind)

MAX_MESSAGE_BYTES = 16 * 2**20
MAX_MESSAGE_VALUES = 2**22
MAX_DEPTH = 256
MAX_NAME_CHARS = 1024


class Unusable(Exception):
    """A message or record that will be rejected. The reason quotes none of its values."""

    def __init__(self, kind: Kind, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind
        self.reason = reason


class RegistryUnavailable(StreamdetError):
    """The Schema Registry gave no answer about a schema. The same call may succeed later."""


def listed(names: Sequence[str], most: int = 12) -> str:
    """Field names for a sentence: quoted where they hold control characters, and not too many."""
    shown = ", ".join(name if name.isprintable() and name else repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
