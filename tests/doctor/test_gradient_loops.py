"""A mapped function under a gradient makes two loops, and one change removes both."""

import inspect

import jax
import jax.numpy as jnp
import tensorflow as tf

import irlens


def only_finding(dump):
    (finding,) = (each for each in dump.doctor().findings if each.rule == "vectorizable-loop")
    return finding


def test_in_tensorflow_with_the_gradients_at_the_forward_lines(tmp_path):
    weights = tf.Variable(tf.ones([16, 16]))

    def distance(row):
        return tf.sqrt(tf.reduce_sum(tf.tanh(row) ** 2) + 1)

    @tf.function
    def step(rows):
        with tf.GradientTape() as tape:
            losses = tf.map_fn(distance, rows @ weights)
        return tape.gradient(losses, weights)

    dump = irlens.export(step, tf.ones([200, 16]), to=tmp_path / "dump")
    assert only_finding(dump).gain.time > 0.9
    assert len({loop.source.line for loop in dump.graph("step").loops().loops}) == 1
    lines = {row.source.line: row for row in dump.graph("step").top("line", phase="backward").rows if row.source}
    assert lines[inspect.getsourcelines(distance)[1] + 1].runs >= 200 * 4  # the gradients of its four ops


def test_in_jax_where_the_gradient_adds_up_over_the_rows(tmp_path):
    def loss(weights, rows):
        return jax.lax.map(lambda row: jnp.sort(jnp.tanh(row @ weights))[3], rows).sum()

    dump = irlens.export(jax.jit(jax.grad(loss)), jnp.ones((16, 16)), jnp.ones((200, 16)), to=tmp_path / "dump")
    assert "Its gradient is a loop too" in " ".join(only_finding(dump).evidence)
