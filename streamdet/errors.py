"""Expected failures. Each message is one sentence that gives the cause and the cure."""


class StreamdetError(Exception):
    """The work failed for a reason that the user can act on."""

    exit_code = 1


class UsageError(StreamdetError, ValueError):
    """The arguments, the settings or the input are wrong."""

    exit_code = 2


class SnapshotError(StreamdetError):
    """Saved state is damaged, or comes from a newer release."""


class IncompatibleStateError(UsageError):
    """Saved state is whole, but was learned under settings that the models cannot survive."""
