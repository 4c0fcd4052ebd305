import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from streamdet.config.input import InputSettings
from streamdet.core.records import Messages
from streamdet.errors import UsageError
from streamdet.ingest.decoder import Decoder
from streamdet.ingest.formats.registry import open_registry
from streamdet.ingest.refusals import RegistryUnavailable
from tests.decoding.samples import NAMES, avro_schema, readings, vectors
from tools.broker import free_port
from tools.fuzz import Trace, avro_message, trace
from tools.registry import StandInRegistry


@pytest.fixture
def stand_in():
    with StandInRegistry() as running:
        yield running


def settings_for(url, name="avro", login=None, **options):
    return InputSettings(format=name, registry={"url": url, **(login or {})}, **options)


def decode(values, settings, **columns):
    return trace(values, settings, registry=open_registry(settings), **columns)


def registered(stand_in, schema, rows):
    schema_id = stand_in.register("pumps-value", {"schema": json.dumps(schema)})["id"]
    return [avro_message(schema_id, schema, row) for row in rows]


@pytest.mark.parametrize("in_header", [False, True])
@pytest.mark.parametrize("name", ["avro", "json_schema"])
def test_what_confluents_serialisers_write(stand_in, name, in_header):
    client = SchemaRegistryClient({"url": stand_in.url})
    config = {"subject.name.strategy.type": "TOPIC"}
    config |= {"schema.id.serializer": header_schema_id_serializer} if in_header else {}
    if name == "avro":
        serialise = AvroSerializer(client, json.dumps(avro_schema()), conf=config)
    else:
        serialise = JSONSerializer('{"title": "R", "type": "object"}', client, conf=config)
    contexts = [SerializationContext("pumps", MessageField.VALUE, []) for _ in range(100)]
    values = list(map(serialise, readings(), contexts, strict=False))
    headers = [context.headers for context in contexts]
    assert all(headers) == in_header
    seen = decode(
        values, settings_for(stand_in.url, name), headers=headers, size=30, restoring=True
    )
    np.testing.assert_array_equal(seen.values, vectors())


def test_schema_evolution(stand_in):
    evolved = avro_schema(rpm="float", volts="int", temp=["null", "double"])
    later = [{**row, "volts": 230} for row in readings(300)]
    values = registered(stand_in, avro_schema(), readings()) + registered(stand_in, evolved, later)
    seen = decode(values, settings_for(stand_in.url))
    np.testing.assert_array_equal(seen.values[100:, :3], vectors(300) * [1, np.nan, 1])
    assert set(seen.values[120:, 3]) == {230}
    assert ["volts" in seen.notices[1], "flow" in seen.notices[2]] == [True, True]


def test_avro_logical_types(stand_in):
    schema = avro_schema(
        at={"type": "long", "logicalType": "timestamp-millis"},
        price={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
        mode={"type": "enum", "name": "Mode", "symbols": ["eco"]},
        blob="bytes",
    )
    start = datetime(2027, 1, 1, tzinfo=UTC)
    rows = [
        {"at": start + timedelta(seconds=n), "price": Decimal(n) / 4, "mode": "eco", "blob": b"\1"}
        for n in range(100)
    ]
    seen = decode(registered(stand_in, schema, rows), settings_for(stand_in.url, time="at"))
    assert seen.fields.numeric == ("price",)
    np.testing.assert_array_equal(seen.values[:, 0], np.arange(100) / 4)
    np.testing.assert_array_equal(seen.times_s, start.timestamp() + np.arange(100))


def test_avro_fields_are_copied_as_json_without_asking_the_registry_again(stand_in):
    schema = avro_schema(
        at={"type": "long", "logicalType": "timestamp-millis"},
        price={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
        blob="bytes",
        tags={"type": "map", "values": "string"},
    )
    row = {"at": datetime(2027, 1, 1, tzinfo=UTC), "blob": b"\1", "tags": {"shop": "a"}}
    values = registered(stand_in, schema, [row | {"price": Decimal(n) / 4} for n in range(100)])
    settings, names = settings_for(stand_in.url), ("at", "price", "blob", "tags.shop")
    decoder = Decoder(settings, registry=open_registry(settings), include=names)
    batch = decoder.decode(Messages(values, np.arange(100))).batch
    stand_in.outage = 503
    assert batch.copy(np.array([90])) == [
        {"at": "2027-01-01T00:00:00Z", "price": 22.5, "blob": "AQ==", "tags.shop": "a"}
    ]


@pytest.mark.parametrize("outage", ["hang up", 503, 429, 401, 404])
def test_an_outage_loses_and_rejects_nothing(stand_in, outage):
    settings = settings_for(stand_in.url)
    decoder, seen = Decoder(settings, registry=open_registry(settings)), Trace()
    for part in range(5):  # each part ends in a new schema, before and after the fields settle
        rows = readings()[20 * part : 20 * part + 20]
        values = registered(stand_in, avro_schema(), rows[:-1])
        values += registered(stand_in, {**avro_schema(), "doc": str(part)}, rows[-1:])
        batch = Messages(values, np.arange(20) + 20 * part)
        stand_in.outage = outage
        with pytest.raises(RegistryUnavailable):
            decoder.decode(batch)
        stand_in.outage = None
        seen.add(decoder.decode(batch))
    assert (seen.rejects, seen.scored) == ([], 100)
    np.testing.assert_array_equal(seen.values, vectors())


@pytest.mark.parametrize(
    ("value", "kind", "reason"),
    [
        (b"\0\0\0\0\x63abc", "schema", "no schema"),
        (b"\0\xff\xff\xff\xffabcd", "schema", "no schema"),
        (b"\0\0\0\0\1abc", "malformed", "not valid avro: it ends before"),
        (b"\7abcdefgh", "malformed", "neither starts with a schema's id nor has the header"),
        (b"\0\0\0\0\2{}", "format", "input.format: json_schema"),
        (b"\0\0\0\0\3\0\x08\x01", "format", "input.format: protobuf"),
        (b'{"temp": 1}', "format", "input.format: json."),
    ],
)
def test_rejects(stand_in, value, kind, reason):
    registered(stand_in, avro_schema(), [])
    stand_in.register("j", {"schema": "{}", "schemaType": "JSON"})
    stand_in.register("p", {"schema": 'syntax = "proto3";', "schemaType": "PROTOBUF"})
    [reject] = decode([value], settings_for(stand_in.url)).rejects
    assert reject.kind == kind
    assert reason in reject.reason


def test_login_and_its_secrets():
    with StandInRegistry(login="ann:hunter2") as stand_in:
        values = registered(stand_in, avro_schema(), readings())
        right = settings_for(stand_in.url, login={"username": "ann", "password": "hunter2"})
        assert decode(values, right).fields.numeric == NAMES
        wrong = settings_for(stand_in.url.replace("//", "//ann:hunter3@"))
        with pytest.raises(RegistryUnavailable, match=r"401.*password") as refused:
            decode(values, wrong)
    with pytest.raises(RegistryUnavailable, match="no answer") as unreachable:
        decode(values, settings_for(f"http://ann:hunter2@127.0.0.1:{free_port()}"))
    with pytest.raises(UsageError, match="starts with http") as invalid:
        open_registry(settings_for("ann:hunter2@127.0.0.1"))
    shown = [right, wrong, refused.value, unreachable.value, invalid.value]
    assert "hunter" not in repr(shown)
