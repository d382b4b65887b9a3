import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from samples import GRAPHS, XLA, nodes, read, structure

import irlens


@pytest.fixture
def converted(cli, tmp_path):
    def call(path, *flags):
        outcome = cli("convert", path, "--verify", "-o", tmp_path / "out.mlir", *flags)
        assert outcome.status == 0, outcome.err
        return tmp_path / "out.mlir"

    return call


def reprinted(text):
    return tf.mlir.experimental.run_pass_pipeline(text, "", False)


@pytest.mark.parametrize("binary", sorted(GRAPHS.glob("*.pb")), ids=lambda file: file.name)
def test_the_text_is_the_same_graph(converted, binary):
    assert structure(read(converted(binary))) == structure(read(binary))


CONSTANTS = [
    np.float32([1e-45, 0.1, 3.4028235e38, -np.inf, -0.0, 1 / 3]),
    np.float64([[0.1, 1e308], [5e-324, 1 / 3]]),
    np.float16([0.1, 65504, np.inf]),
    np.uint64([2**64 - 1, 0]),
    np.int8([[[-128], [127]]]),
    np.arange(300) % 3 == 0,
    np.arange(300, dtype=np.float32) / 7,
    np.zeros([0, 2], np.int32),
]


def test_every_kind_of_attribute_survives_tensorflows_own_parser(converted, write):
    with tf.Graph().as_default() as graph:
        for value in [*CONSTANTS, ['a\n"\\', "é"], 1 + 2j]:
            tf.constant(value)
        tf.constant([0.1, 7.0], tf.bfloat16)
        tf.constant([(1,), (2,)], tf.qint8)
    proto = graph.as_graph_def()
    attr = proto.node[0].attr
    attr["_s"].s, attr["_f"].f, attr["_t"].type, attr["_odd key"].i = (
        b"\xff\x00",
        1e-7,
        tf.float16._as_ref.as_datatype_enum,
        -1,
    )
    attr["_shape"].shape.unknown_rank = True
    attr["_lists"].list.f.extend([0.5, float("inf")])
    attr["_func"].func.name = "a-b"
    attr["_func"].func.attr["inner"].list.b.append(True)
    binary = write(proto.SerializeToString(), "g.pb")
    module = read(write(reprinted(converted(binary).read_text()), "again.mlir"))
    assert structure(module) == structure(read(binary))
    for op, value in zip(module["graph"].ops, CONSTANTS):
        assert op.attributes["value"].values == tuple(value.ravel().tolist())


def test_large_constants_are_elided_unless_asked_for(converted, write):
    with tf.Graph().as_default() as graph:
        tf.constant(np.arange(5000, dtype=np.int32))
    binary = write(graph.as_graph_def().SerializeToString(), "g.pb")
    assert "__elided__" in converted(binary).read_text()
    assert np.arange(5000, dtype="<i4").tobytes().hex().upper() in converted(binary, "--all-constants").read_text()


def test_source_lines_are_kept_and_a_capture_needs_no_tensorflow(tmp_path, converted):
    irlens.export(tf.function(lambda x: tf.sin(x)), tf.ones([2]), to=tmp_path / "dump")
    source = read(converted(tmp_path / "dump"))["graph"].by_name["Sin"].source
    assert source.file == __file__
    script = "import sys; sys.modules['tensorflow'] = None; from irlens.__main__ import main; main()"
    without = [sys.executable, "-c", script, "convert"]
    assert 'name("Sin")' in subprocess.run([*without, tmp_path / "dump"], capture_output=True, text=True).stdout
    bare = subprocess.run([*without, GRAPHS / "forward_mode.traced.pb"], capture_output=True, text=True)
    assert bare.returncode == 2 and "pip install tensorflow" in bare.stderr


def test_refusals(refused, write):
    assert "unknown op 'MyOp'" in refused("convert", write(nodes("a MyOp")))
    assert "HLO" in refused("convert", XLA / "loops-cpu")
    file = write(nodes("a NoOp"))
    assert "is an input" in refused("convert", file, "-o", file)
