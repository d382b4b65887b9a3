"""The shipped messages on each of protobuf's implementations, which a process chooses when it starts."""

import json
import os
import subprocess
import sys

import pytest
from samples import GRAPHS, nodes

SAVED_MODEL = f"""saved_model_schema_version: 1
meta_graphs {{
  meta_info_def {{
    tags: "serve"
    any_info {{ [type.googleapis.com/someones.Message] {{ size: 3 inner {{ name: "x" }} }} }}
  }}
  graph_def {{
{nodes("x Placeholder", "sin Sin x", "cos Cos x", "sum AddV2 sin cos")}
  }}
  collection_def {{
    key: "assets"
    value {{ any_list {{ value {{ type_url: "type.googleapis.com/tensorflow.AssetFileDef" value: "\\022\\001a" }} }} }}
  }}
  signature_def {{
    key: "serving_default"
    value {{
      inputs {{ key: "x" value {{ name: "x:0" dtype: DT_FLOAT tensor_shape {{ dim {{ size: -1 }} }} }} }}
      outputs {{ key: "y" value {{ name: "sum:0" dtype: DT_FLOAT }} }}
      method_name: "tensorflow/serving/predict"
    }}
  }}
}}
"""


def ask_with(implementation, *arguments):
    environment = os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": implementation}
    command = [sys.executable, "-m", "irlens", *arguments, "--json"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("implementation", ["upb", "python"])
def test_a_saved_model_in_text_may_hold_fields_and_types_that_are_not_declared(implementation, write):
    result = ask_with(implementation, "width", write(SAVED_MODEL, "saved_model.pbtxt"), "--only", "Sin,Cos")
    assert sorted(result["ops"]) == ["cos", "sin"]


def test_pure_python_reads_a_graph_as_tensorflow_printed_it():
    text = GRAPHS / "branches_chained.traced.mlir"
    difference = ask_with("python", "diff", text, text.with_suffix(".pb"))
    assert difference["added"] + difference["removed"] + difference["changed"] == []
