"""Rewrite irlens/dialects/tensorflow/graphdef/descriptors.binpb from the installed TensorFlow."""

from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from tensorflow.core.framework import graph_pb2

files = FileDescriptorSet()


def add(file) -> None:
    """After what it imports, which is the order that a descriptor pool needs."""
    if all(file.name != added.name for added in files.file):
        for dependency in file.dependencies:
            add(dependency)
        file.CopyToProto(files.file.add())


add(graph_pb2.DESCRIPTOR)
target = Path(__file__).parent.parent / "irlens/dialects/tensorflow/graphdef/descriptors.binpb"
target.write_bytes(files.SerializeToString(deterministic=True))
