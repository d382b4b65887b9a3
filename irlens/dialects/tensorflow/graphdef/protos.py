"""TensorFlow's protocol buffer messages, without TensorFlow.

`descriptors.binpb` is TensorFlow's `graph.proto` and the files that it imports, compiled by
`scripts/make_descriptors.py`. They are the work of the TensorFlow Authors, under the Apache License 2.0
(https://www.apache.org/licenses/LICENSE-2.0). They are whole, because a graph in text is refused for a field that they
lack. The messages that only carry a graph are declared here, with the fields in use.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from irlens.formats import schema

_CARRIERS = {
    "SavedModel": "1 int64 saved_model_schema_version; 2 MetaGraphDef[] meta_graphs",
    "MetaGraphDef": "1 MetaInfoDef meta_info_def; 2 tensorflow.GraphDef graph_def; 5 NamedSignature[] signature_def",
    "MetaInfoDef": "2 tensorflow.OpList stripped_op_list; 4 string[] tags",
    "NamedSignature": "1 string key; 2 SignatureDef value",
    "SignatureDef": "1 NamedTensor[] inputs; 2 NamedTensor[] outputs",
    "NamedTensor": "1 string key; 2 TensorInfo value",
    "TensorInfo": "1 string name; 2 tensorflow.DataType dtype; 3 tensorflow.TensorShapeProto tensor_shape; "
    "4 CooSparse coo_sparse; 5 CompositeTensor composite_tensor",
    "CooSparse": "1 string values_tensor_name; 2 string indices_tensor_name; 3 string dense_shape_tensor_name",
    "CompositeTensor": "2 TensorInfo[] components",
    "Event": "4 bytes graph_def; 5 Summary summary; 8 TaggedRunMetadata tagged_run_metadata; 9 bytes meta_graph_def",
    "Summary": "1 SummaryValue[] value",
    "SummaryValue": "1 string tag; 8 tensorflow.TensorProto tensor; 9 SummaryMetadata metadata",
    "SummaryMetadata": "1 PluginData plugin_data",
    "PluginData": "1 string plugin_name",
    "TaggedRunMetadata": "1 string tag; 2 bytes run_metadata",
    "RunMetadata": "4 FunctionGraphs[] function_graphs",
    "FunctionGraphs": "1 tensorflow.GraphDef[] partition_graphs; 2 tensorflow.GraphDef pre_optimization_graph; "
    "3 tensorflow.GraphDef post_optimization_graph",
}
_declared = schema.declare(_CARRIERS, imports=Path(__file__).with_name("descriptors.binpb").read_bytes())

SavedModel = _declared["SavedModel"]
MetaGraphDef = _declared["MetaGraphDef"]
Event = _declared["Event"]
RunMetadata = _declared["RunMetadata"]

_pool = SavedModel.DESCRIPTOR.file.pool
GraphDef: Any = GetMessageClass(_pool.FindMessageTypeByName("tensorflow.GraphDef"))
OpList: Any = GetMessageClass(_pool.FindMessageTypeByName("tensorflow.OpList"))
AttrValue: Any = GetMessageClass(_pool.FindMessageTypeByName("tensorflow.AttrValue"))


def _names(enum: str) -> dict[int, str]:
    return {value.number: value.name for value in _pool.FindEnumTypeByName(enum).values}


DATA_TYPES = _names("tensorflow.DataType")
FULL_TYPES = _names("tensorflow.FullTypeId")
