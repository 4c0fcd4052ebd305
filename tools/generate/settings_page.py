"""docs/settings.md, from the settings' types, defaults and docstrings."""

import json
from typing import get_args

from pydantic import ByteSize

from streamdet.config.duration import Seconds
from streamdet.config.job import Settings
from streamdet.config.kafka import _RESERVED
from tools.generate.markdown import listed, page, table

INTRODUCTION = """
# Settings

Only a broker and a topic are needed: `streamdet run -b HOST:PORT -t sensors`. A flag beats a
variable, and a variable beats the YAML file given with `-c`. An unknown setting is an error that
suggests a near one, or else lists the section's settings.

```yaml
kafka:
  bootstrap.servers: localhost:9092
input:
  topic: sensors
  key: device
  ignore: [firmware]
detector:
  alert_rate: 0.0001
  rules:
    temp_c: {direction: up, min_change: 2}
```

| Setting | As a variable |
|---|---|
| `detector.alert_rate` | `STREAMDET_DETECTOR__ALERT_RATE=0.0001` |
| `input.ignore` | `STREAMDET_INPUT__IGNORE=firmware,serial` |
| `bootstrap.servers` under `kafka` | `STREAMDET_KAFKA__BOOTSTRAP_SERVERS=localhost:9092` |

A value written as `${file:PATH}` is read from that file; see [security](security.md).
"""
RESERVED = """
## Refused client settings

Everything under `kafka` goes to the client as it stands, except these.
"""
NOUNS = {
    "boolean": "`true`, `false`",
    "integer": "whole number",
    "number": "number",
    "string": "text",
    "array": "list",
    "object": "mapping",
}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def each_setting(section=Settings, prefix=""):
    """The dotted name, field and JSON schema of every setting."""
    schemas = section.model_json_schema()["properties"]
    for name, field in section.model_fields.items():
        if hasattr(field.annotation, "model_fields"):
            yield from each_setting(field.annotation, f"{prefix}{name}.")
            continue
        yield prefix + name, field, schemas[name]
        for entry in get_args(field.annotation):
            if hasattr(entry, "model_fields"):
                yield from each_setting(entry, f"{prefix}{name}.FIELD.")


def _values(field, schema):
    if field.annotation is ByteSize:
        return "size, like `512MiB`"
    if get_args(Seconds)[1] in field.metadata:
        return "seconds, or like `5m`"
    schema, *others = schema.get("anyOf", [schema])
    if any(other.get("type") == "array" for other in others):
        return f"{NOUNS[schema['type']]}, or a list"
    if "enum" in schema:
        return listed(schema["enum"])
    if schema.get("format") == "password":
        return "secret"
    limits = [f"{sign} {_number(schema[key])}" for key, sign in BOUNDS.items() if key in schema]
    return ", ".join([NOUNS[schema["type"]], *limits])


def _number(value):
    if value == 2**63:
        return "2^63"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _default(field):
    value = field.get_default(call_default_factory=True)
    if value in (None, (), {}):
        return ""
    if isinstance(value, ByteSize):
        return f"`{value.human_readable()}`"
    if isinstance(value, bool | tuple):
        return f"`{json.dumps(value)}`"
    return f"`{_number(value)}`"


def render():
    sections = {}
    for name, field, schema in each_setting():
        title = f"`{name.partition('.')[0]}`" if "." in name else "The job"
        row = f"`{name}`", _values(field, schema), _default(field), field.description or ""
        sections.setdefault(title, []).append(row)
    header = "Setting", "Values", "Default", "Meaning"
    reserved = [
        (f"`{name}`", listed(allowed) or "none", f"{cure[0].upper()}{cure[1:]}.")
        for name, (allowed, cure) in _RESERVED.items()
    ]
    return page(
        INTRODUCTION,
        *(f"## {title}\n\n{table(header, rows)}" for title, rows in sections.items()),
        RESERVED,
        table(("Setting", "Allowed values", "Why"), reserved),
    )
