"""XLA's warnings, in the words of its source."""

from irlens.records.xla_messages import read_warnings

FOLDING = """Constant folding an instruction is taking > 1s:

  %reduce_sum.7 = f32[1500000]{0} reduce(%constant.5, %constant.4), dimensions={1}, metadata={op_name="jit(f)/reduce_sum"}

This isn't necessarily a bug.
"""
LOG = f"""E1225 11:23:11.293529   14755 slow_operation_alarm.cc:73] {FOLDING}
E1225 11:24:13.293529   14754 slow_operation_alarm.cc:140] The operation took 1m3.5s
{FOLDING}
2025-01-02 03:04:05.678: E xla/service/spmd/spmd_partitioner.cc:645] [spmd] Involuntary full rematerialization. The \
compiler was not able to go from sharding {{devices=[4,1]}} to {{devices=[1,4]}} without doing a full rematerialization \
of the tensor for HLO operation: %copy.5 = f32[8,8] copy(%x), metadata={{op_name="x"}}. You probably want to
"""


def test_a_warning_alone_is_not_taken_for_a_tpu_module(cli, write):
    outcome = cli("fusions", write(LOG))
    assert "has no graph" in outcome.err and "TPU" not in outcome.out + outcome.err


def test_a_warning_names_its_op_once():
    assert [(each.kind, each.op, each.origin, each.seconds) for each in read_warnings(LOG)] == [
        ("constant-folding", "reduce_sum.7", "jit(f)/reduce_sum", 63.5),
        ("rematerialization", "copy.5", "x", None),
    ]


def test_folding_that_took_hours():
    assert read_warnings(LOG.replace("1m3.5s", "2h1m3.5s"))[0].seconds == 2 * 3600 + 63.5
