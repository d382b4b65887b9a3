"""A small model whose costs can be counted by hand, and a way to read a page without a browser."""

import json
import re
from html import unescape

from samples import entry

SOURCE = """\
PASSWORD = "far from any line that costs"




def model(x):
    a = encoder_attention(x)  # three ops
    b = encoder_mlp(a)  # two ops
    return head_of_the_model(b)  # one op
"""
# The name, scope and line of each op. Under `--cost ops`, each costs 1.
OPS = [
    ("query", "encoder/attention", 7),
    ("key", "encoder/attention", 7),
    ("value", "encoder/attention", 7),
    ("up", "encoder/mlp", 8),
    ("down", "encoder/mlp", 8),
    ("logits", "head", 9),
]


def chain(ops, file="model.py"):
    lines, previous = ["x = f32[64] parameter(0)"], "x"
    for name, scope, line in ops:
        metadata = (
            f"op_name={json.dumps(f'jit(model)/{scope}/tanh')} source_file={json.dumps(str(file))} source_line={line}"
        )
        lines.append(f"{name} = f32[64] tanh({previous}), metadata={{{metadata}}}")
        previous = name
    return entry(*lines)


def model(write, ops=OPS):
    """Its HLO file, with the source beside it."""
    return write(chain(ops, write(SOURCE, "project/model.py")), "project/model.hlo")


def text_of(file, section=None):
    """What a reader sees, with the lists of ops."""
    html = re.sub(r'(?s)<(style|script type="module")>.*?</(style|script)>', "", file.read_text("utf-8"))
    if section:
        html = re.search(rf'(?s)<section id="{section}".*?</section>', html)[0]
    return unescape(re.sub(r"<[^>]*>", "", re.sub(r"</t[dh]>", " ", html)))
