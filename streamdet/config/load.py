"""Gathers settings from flags, then the environment, then a YAML file."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
lazy from pydantic_settings import EnvSettingsSource

from streamdet.config.detector import Rule
from streamdet.config.job import Settings
from streamdet.config.kafka import nearest_client_setting
from streamdet.config.section import without_value
from streamdet.core.wording import nearest
from streamdet.errors import UsageError

_PREFIX = "STREAMDET_"
_SERVICE_VARIABLE = re.compile(r"_SERVICE_(HOST|PORT)|_PORT_\d+_|_PORT=(tcp|udp|sctp)://")
"""Kubernetes sets these for each service, and one may well be called streamdet-metrics."""
_FILE_REFERENCE = re.compile(r"\$\{file:(.+)\}")

Tree = dict[str, Any]


def load_settings(path: Path | None = None, flags: Mapping[str, object] | None = None) -> Settings:
    """Flags go by dotted name, and None is ignored: {"input.topic": t, "kafka": {"acks": a}}."""
    tree = _read_yaml(path) if path else {}
    for name, value in (*_from_environment().items(), *(flags or {}).items()):
        _merge(tree, name.split("."), value)
    return validate_settings(_read_secrets(tree))


def validate_settings(tree: object) -> Settings:
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise UsageError(_explain(error)) from None


def _read_yaml(path: Path) -> Tree:
    try:
        tree = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read the settings file {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise UsageError(f"{path} is not valid YAML{where}; check indents and quotes") from None
    if not isinstance(tree, dict | None):
        raise UsageError(f"{path} must hold sections of settings, such as 'input:'")
    # A section whose lines are all commented out reads as null.
    return {name: value for name, value in (tree or {}).items() if value is not None}


def _from_environment() -> Tree:
    variables = {}
    for variable, text in os.environ.items():
        if not (variable.startswith(_PREFIX) and text):
            continue
        parts = variable.removeprefix(_PREFIX).split("__")
        place = [part.lower() for part in parts]
        if place[0] == "kafka" and len(place) > 1:
            place = ["kafka", ".".join(place[1:]).replace("_", ".")]
        elif place[:2] == ["detector", "rules"]:
            place[2:3] = parts[2:3]  # a field's name keeps its case
        if place[0] in Settings.model_fields:
            variables["__".join(place)] = text
        elif len(place) > 1:
            raise UsageError(f"{variable}: {_unknown(place[:1])}")
        elif not _SERVICE_VARIABLE.search(f"{variable}={text[:8]}") and (
            meant := _meant_variable(place[0])
        ):
            raise UsageError(f"{variable} is no setting; did you mean {_PREFIX}{meant}?")
    return _nested(variables) if variables else {}


def _nested(variables: dict[str, str]) -> Tree:
    class Source(EnvSettingsSource):
        def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
            """A list may also be written with commas. Validation names what is neither."""
            if not value.startswith(("[", "{")):
                return [item.strip() for item in value.split(",")]
            with suppress(yaml.YAMLError):
                return yaml.safe_load(value)
            return value

    source = Source(cast(Any, Settings), case_sensitive=True, env_nested_delimiter="__")
    source.env_vars = variables
    return source()


def _meant_variable(name: str) -> str | None:
    """The setting that a name without `__` resembles. Others may use the prefix for their own."""
    if rule := re.fullmatch(rf"(?:detector_)?rules_(.+)_({'|'.join(Rule.model_fields)})", name):
        return f"DETECTOR__RULES__{rule[1]}__{rule[2].upper()}"
    places = list(_places(Settings))
    known = {"_".join(place[start:]): place for start in (2, 1, 0) for place in places}
    known["brokers"] = known["kafka_brokers"] = ["kafka", "bootstrap_servers"]
    client = nearest_client_setting(name.removeprefix("kafka_"))
    if client and ("." in client or name.startswith("kafka_")):
        known.setdefault(name, ["kafka", client.replace(".", "_")])
    near = nearest(name, known, 0.9)
    return near and "__".join(known[near]).upper()


def _places(section: Any) -> Iterator[list[str]]:
    for name, annotation in _fields_of(section).items():
        yield [name]
        if get_origin(annotation) is not dict:
            yield from ([name, *inner] for inner in _places(annotation))


def _merge(tree: Tree, place: Sequence[str], value: object) -> None:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            _merge(tree, [*place, name], inner)
    elif value is not None:
        for name in place[:-1]:
            if not isinstance(tree.get(name), dict):
                tree[name] = {}
            tree = tree[name]
        tree[place[-1]] = value


def _read_secrets(value: object) -> object:
    """Replaces each `${file:PATH}` by that file's contents."""
    if isinstance(value, dict):
        return {name: _read_secrets(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_read_secrets(inner) for inner in value]
    if isinstance(value, str) and (reference := _FILE_REFERENCE.fullmatch(value)):
        try:
            return Path(reference[1]).read_text(encoding="utf-8").rstrip("\r\n")
        except (OSError, UnicodeDecodeError) as error:
            cause = getattr(error, "strerror", "it is not text")
            raise UsageError(f"cannot read the secret file {reference[1]}: {cause}") from None
    return value


def _fields_of(annotation: Any) -> dict[str, Any]:
    for kind in (annotation, *get_args(annotation)):
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return {name: field.annotation for name, field in kind.model_fields.items()}
    return {}


def _unknown(place: Sequence[str]) -> str:
    """Offers a name that is near, in the same section or else in any; or lists the section's."""
    section: Any = Settings
    for step in place[:-1]:
        section = get_args(section)[1] if get_origin(section) is dict else _fields_of(section)[step]
    siblings, name = _fields_of(section), ".".join(place)
    known = {inner[-1]: inner for inner in _places(Settings)}
    known |= {sibling: [*place[:-1], sibling] for sibling in siblings}
    word = place[-1].rpartition(".")[2]
    if not (
        near := (word if word in known else nearest(word, siblings) or nearest(word, known, 0.85))
    ):
        where = ".".join(place[:-1]) or "the top level"
        return f"unknown setting {name}; {where} has {', '.join(siblings)}"
    if ".".join(known[near]) == name:
        outer, _, setting = name.partition(".")
        return f"write {name} as '{setting}:' indented under '{outer}:'"
    return f"unknown setting {name}; did you mean {'.'.join(known[near])}?"


def _explain(error: ValidationError) -> str:
    problem = error.errors(include_input=False)[0]
    place = [str(part) for part in problem["loc"]]
    for depth, part in enumerate(place):
        if place[:depth] != ["detector", "rules"] and (shown := without_value(part)) != part:
            name = ".".join([*place[:depth], shown])
            return f"unknown setting {name}; write each as 'name: value'"
    name = ".".join(place)
    if problem["type"] == "extra_forbidden":
        return _unknown(place)
    if problem["type"] == "string_pattern_mismatch":
        return f"{name} may hold only letters, digits, '.', '_' and '-', at most 239 of them"
    if place[:1] == ["kafka"] and len(place) > 1:
        return f"kafka.{place[1]} must be one value; write names in full, like bootstrap.servers"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    message = message.replace("valid tuple", "list")
    return f"wrong setting {name}: {message}" if name else message
