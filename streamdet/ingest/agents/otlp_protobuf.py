"""OTLP metrics in Protobuf. This module loads the library, so import it only when it is needed."""

from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2

from streamdet.ingest.agents.otlp import OtlpParser
from streamdet.ingest.agents.otlp_series import Attributes
from streamdet.ingest.agents.otlp_wire import RESOURCE_TAG, signal_of
from streamdet.ingest.refusals import Unusable


def _request_class() -> Any:
    """The published schema, but with each attribute left as bytes, which serve as a key.

    MetricsData is the export request's twin on the wire, and does not bring in gRPC's services.
    """
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, metrics_pb2):
        file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in file.message_type:
            for member in message.field:
                if member.name == "attributes":
                    member.type = FieldDescriptorProto.TYPE_BYTES
                    member.ClearField("type_name")
        pool.AddSerializedFile(file.SerializeToString())
    name = metrics_pb2.MetricsData.DESCRIPTOR.full_name
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


_REQUEST = _request_class()


class OtlpProtobufParser(OtlpParser):
    def resources(self, value: bytes) -> Sequence[Any]:
        if value.startswith(RESOURCE_TAG) and signal_of(value) in ("metrics", None):
            try:
                resources: Sequence[Any] = _REQUEST.FromString(value).resource_metrics
                return resources
            except DecodeError, UnicodeDecodeError:
                pass
        raise Unusable("malformed", "The message is not OTLP metrics in Protobuf.")

    def points(self, data: Any, shape: str) -> Iterable[Any]:
        points: Iterable[Any] = data.data_points[:]  # A slice is quicker than iteration.
        return points

    def spelling(self, attributes: Any) -> Attributes:
        return tuple(attributes[:])

    def key_values(self, spelling: Attributes) -> Iterable[Any]:
        try:
            return list(map(common_pb2.KeyValue.FromString, spelling))
        except DecodeError as error:
            raise ValueError("not an attribute") from error
