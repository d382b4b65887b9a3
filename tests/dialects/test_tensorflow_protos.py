import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from tensorflow.core.framework import graph_pb2
from tensorflow.core.protobuf import config_pb2, saved_model_pb2
from tensorflow.core.util import event_pb2

from irlens.dialects.tensorflow.graphdef import protos


def definitions(file):
    """The messages and enums of a file and of all that it imports."""
    proto = FileDescriptorProto.FromString(file.serialized_pb)
    found = {file.name: (proto.syntax, list(proto.message_type), list(proto.enum_type))}
    for dependency in file.dependencies:
        found |= definitions(dependency)
    return found


def test_a_graph_has_all_of_tensorflows_fields():
    ours, theirs = protos.GraphDef.DESCRIPTOR.file, graph_pb2.DESCRIPTOR
    assert ours.pool is not theirs.pool
    assert definitions(ours) == definitions(theirs), "run scripts/make_descriptors.py"


@pytest.mark.parametrize("root", [saved_model_pb2.SavedModel, event_pb2.Event, config_pb2.RunMetadata])
def test_the_declared_fields_are_tensorflows(root):
    pairs = [(getattr(protos, root.__name__).DESCRIPTOR, root.DESCRIPTOR)]
    for ours, theirs in pairs:
        for field in ours.fields:
            twin = theirs.fields_by_name[field.name]
            assert (field.number, field.type, field.is_repeated) == (twin.number, twin.type, twin.is_repeated)
            kind, their_kind = field.message_type or field.enum_type, twin.message_type or twin.enum_type
            if kind and kind.file != ours.file:
                assert kind.full_name == their_kind.full_name
            elif kind and (kind, their_kind) not in pairs:
                pairs.append((kind, their_kind))
