"""A traced TensorFlow function has only handles for its variables, whose bytes count all the same."""

import keras
import pytest
import tensorflow as tf

import irlens

WEIGHTS = 300 * 200 * 4


def arguments(function, *inputs):
    memory = irlens.load(function.get_concrete_function(*inputs)).graph().memory()
    return memory.roles["argument"], " ".join(memory.notes)


@pytest.mark.parametrize(("optimizer", "copies"), [(keras.optimizers.SGD, 1), (keras.optimizers.Adam, 3)])
def test_weights_and_an_optimizers_state(optimizer, copies):
    layer, optimizer = keras.layers.Dense(200, use_bias=False), optimizer()
    layer.build((1, 300))
    optimizer.build(layer.weights)

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer(x))
        optimizer.apply(tape.gradient(loss, layer.weights), layer.weights)

    assert arguments(step, tf.ones((1, 300)))[0] == pytest.approx(copies * WEIGHTS + 300 * 4, abs=32)


def test_slots_that_only_an_optimizers_kernel_uses():
    weights, momentum = tf.Variable(tf.ones((300, 200))), tf.Variable(tf.ones((300, 200)))

    @tf.function
    def step():
        tf.raw_ops.ResourceApplyMomentum(
            var=weights.handle, accum=momentum.handle, lr=0.1, grad=tf.random.normal((300, 200)), momentum=0.9
        )

    assert arguments(step)[0] == 2 * WEIGHTS


def test_a_variable_that_is_read_only_inside_a_loop():
    weights = tf.Variable(tf.ones((300, 200)))

    @tf.function
    def step():
        total = 0.0
        for _ in tf.range(3):
            total += tf.reduce_sum(weights)
        return total

    assert arguments(step)[0] == WEIGHTS


def test_a_table_whose_size_no_op_shows_is_said_to_be_left_out():
    table = tf.Variable(tf.ones((300, 200)))
    size, notes = arguments(tf.function(lambda: tf.gather(table, [1, 2])))
    assert size < WEIGHTS
    assert "variables of unknown size are left out: 1" in notes


def test_an_open_batch_size_leaves_open_whether_it_fits():
    function = tf.function(lambda x: x * x).get_concrete_function(tf.TensorSpec((None, 1000)))
    verdicts = [irlens.load(function, batch=batch).graph(device="h100").memory().fits for batch in (None, 8, 10**8)]
    assert verdicts == [None, True, False]
