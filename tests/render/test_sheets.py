"""`--csv` and `records()` have the rows of the JSON."""

import csv
import io

import pandas
import pytest
from samples import FIXTURES, XLA, nodes

import irlens

SHARDED = XLA / "sharded-h100"
PROFILED = FIXTURES / "format-1"


def cells(text):
    return list(csv.reader(io.StringIO(text)))


def as_cell(value):
    if isinstance(value, list):
        return ",".join(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


@pytest.mark.parametrize(
    ("question", "key"),
    [
        (["top", XLA / "transformer-h100", "--by", "op"], "rows"),
        (["top", SHARDED], "rows"),
        (["top", SHARDED, "--by", "op", "--cost", "ops"], "rows"),
        (["top", PROFILED, "--by", "line"], "rows"),
        (["top", PROFILED, "--by", "module"], "rows"),
        (["collectives", SHARDED], "collectives"),
        (["memory", SHARDED], "buffers"),
        (["memory", SHARDED, "--by", "line"], "rows"),
    ],
)
def test_csv_has_the_keys_and_values_of_the_json(cli, ask, question, key):
    rows = ask(*question)[key]
    assert cells(cli(*question, "--csv").out) == [list(rows[0]), *([*map(as_cell, row.values())] for row in rows)]


def test_no_rows_leave_the_header(cli):
    assert cli("collectives", XLA / "softmax-cpu", "--csv").out.startswith("name,kind,bytes,")
    assert cli("query", SHARDED, "SELECT name, kind FROM ops WHERE 0", "--csv").out == "name,kind\n"


def test_notes_stay_out_of_the_table(cli):
    outcome = cli("query", SHARDED, "SELECT phase, sum(seconds) FROM ops GROUP BY 1", "--csv")
    assert {len(row) for row in cells(outcome.out)} == {2}
    assert "Times are estimates" in outcome.err
    assert "`shares`" in outcome.err


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t1", "\r1", "  =1", " \t1", "\n=1", "＝1"])
def test_text_never_becomes_a_formula(cli, text):
    header, row = cells(cli("query", SHARDED, f"SELECT '{text}' AS \"{text}\", -1 AS a, -0.5 AS b", "--csv").out)
    assert header[0][0] == row[0][0] == "'"
    assert row[1:] == ["-1", "-0.5"]


def test_nor_does_a_name_from_a_dump(cli, write):
    file = write(nodes("=cmd|x Exp"), "graph.pbtxt")
    assert cells(cli("top", file, "--by", "op", "--csv").out)[1][0] == "'=cmd|x"
    assert irlens.load(file).graph().top("op").records()[0]["name"] == "=cmd|x"


@pytest.mark.parametrize("command", ["top", "collectives", "memory", "query"])
def test_csv_and_json_exclude_each_other(refused, command):
    assert "choose one" in refused(command, SHARDED, "--csv", "--json")


def test_pandas_takes_the_records(ask):
    dump = irlens.load(SHARDED)
    graph = dump.graph()
    assert graph.collectives().records() == ask("collectives", SHARDED)["collectives"]
    total = pytest.approx(graph.top().total)
    assert pandas.DataFrame(graph.top("line").records())["self"].sum() == total
    assert pandas.DataFrame(dump.query("SELECT * FROM ops").records())["seconds"].sum() == total
    assert pandas.DataFrame(graph.memory().records())["bytes"].sum() == graph.memory().peak_bytes
    assert list(pandas.DataFrame(graph.collectives().records())["kind"]) == ["all-gather", "reduce-scatter"]


def test_records_keep_columns_of_one_name():
    assert irlens.load(SHARDED).query("SELECT 1 AS a, 2 AS a, 3 AS a_2").records() == [{"a": 1, "a_3": 2, "a_2": 3}]
