"""A batch of small networks, each trained on its own data: two dense ELU layers, Adam, squared error.

Backpropagation and Adam are written out because a run's whole round then stays in the CPU cache.
That is over twice as fast as torch's autograd and Adam on the same batch (`torch_backend.py`, for
other devices); `python -m benchmarks.speed solvers` compares the two.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rscg_env.arrays import Ints
from rscg_env.compiled import kernel, summing_kernel

Floats32 = NDArray[np.float32]

BETAS, EPSILON = (0.9, 0.999), 1e-8  # Adam's defaults
_PREDICTION_BATCH_SIZE = 128  # coalitions per forward pass when predicting


class Networks(NamedTuple):
    hidden: int  # units in each of the two layers
    state: Floats32  # [runs, 3, parameters]: the parameters and Adam's two moments
    steps: Ints  # [runs]: of Adam, so far


class Batch(NamedTuple):
    """`steps` [runs] full-batch steps on Σ weights·(output − targets)², over coalitions [runs, 2**n]."""

    targets: Floats32
    weights: Floats32
    steps: Ints
    learning_rate: float


def get_layer_shapes(n_players: int, hidden: int) -> list[tuple[int, int]]:
    """Inputs and outputs of each layer. Its parameters are weights [inputs, outputs], then biases."""
    return [(n_players, hidden), (hidden, hidden), (hidden, 1)]


def initialize_networks(runs: int, n_players: int, hidden: int, rng: np.random.Generator) -> Networks:
    shapes = get_layer_shapes(n_players, hidden)
    bounds = np.concatenate([[math.sqrt(6 / (i + o))] * (i * o) + [0.0] * o for i, o in shapes])
    state = np.zeros((runs, 3, len(bounds)), np.float32)
    state[:, 0] = rng.uniform(-1, 1, (runs, len(bounds))) * bounds
    return Networks(hidden, state, np.zeros(runs, np.int64))


def train_networks(networks: Networks, inputs: Floats32, batch: Batch) -> tuple[Networks, Floats32]:
    """Trained copies, and their outputs [runs, 2**n]. `inputs` [2**n, n + 1] is membership, then a 1."""
    state, outputs = np.empty_like(networks.state), np.empty_like(batch.targets)
    _train_runs(networks, inputs, batch, state, outputs)
    return Networks(networks.hidden, state, networks.steps + batch.steps), outputs


@kernel
def _train_runs(
    networks: Networks, inputs: Floats32, batch: Batch, state: Floats32, outputs: Floats32
) -> None:
    """Fill `state` and `outputs`, one run at a time, on the coalitions whose weight is not 0."""
    (size, width), hidden, gradient = inputs.shape, networks.hidden, np.empty(state.shape[2], np.float32)
    capacity = _PREDICTION_BATCH_SIZE
    for run in range(len(state)):
        capacity = max(capacity, _count_examples(batch.weights[run]))
    examples = np.empty((capacity, width), np.float32)
    targets = np.empty(capacity, np.float32)
    weights = np.empty(capacity, np.float32)
    errors = np.empty(capacity, np.float32)
    first_activations, second_activations = (
        np.empty((capacity, hidden), np.float32),
        np.empty((capacity, hidden), np.float32),
    )
    scratch = np.empty((capacity, hidden), np.float32)
    for run in range(len(state)):
        run_state, previous, count = state[run], networks.state[run], 0
        for part in range(3):
            for index in range(len(gradient)):
                run_state[part, index] = previous[part, index]
        for coalition in range(size):
            if batch.weights[run, coalition]:
                for column in range(width):
                    examples[count, column] = inputs[coalition, column]
                targets[count] = batch.targets[run, coalition]
                weights[count] = batch.weights[run, coalition]
                count += 1
        for step in range(batch.steps[run] if count else 0):
            _run_forward(
                run_state[0], examples[:count], first_activations[:count], second_activations[:count], errors
            )
            for example in range(count):
                errors[example] = 2 * weights[example] * (errors[example] - targets[example])
            _run_backward(
                run_state[0],
                examples[:count],
                first_activations[:count],
                second_activations[:count],
                errors,
                scratch[:count],
                gradient,
            )
            _apply_adam(
                run_state[0],
                run_state[1],
                run_state[2],
                gradient,
                networks.steps[run] + step + 1,
                batch.learning_rate,
            )
        count = min(size, _PREDICTION_BATCH_SIZE)
        for first in range(0, size, count):
            _run_forward(
                run_state[0],
                inputs[first : first + count],
                first_activations[:count],
                second_activations[:count],
                outputs[run, first:],
            )


@kernel
def _count_examples(weights: Floats32) -> int:
    count = 0
    for weight in weights:
        count += weight != 0
    return count


@kernel
def _split_parameters(
    parameters: Floats32, width: int, hidden: int
) -> tuple[Floats32, Floats32, Floats32, Floats32]:
    """Views: the first layer with its biases as a last row; the second's weights; its biases; the third."""
    second, biases = width * hidden, (width + hidden) * hidden
    return (
        parameters[:second].reshape(width, hidden),
        parameters[second:biases].reshape(hidden, hidden),
        parameters[biases : biases + hidden],
        parameters[biases + hidden :],
    )


@summing_kernel
def _run_forward(
    parameters: Floats32,
    inputs: Floats32,
    first_activations: Floats32,
    second_activations: Floats32,
    outputs: Floats32,
) -> None:
    """Fill the activations of the two layers [examples, hidden], and `outputs` [examples]."""
    count, hidden = first_activations.shape
    first, second, biases, third = _split_parameters(parameters, inputs.shape[1], hidden)
    np.dot(inputs, first, first_activations)
    _apply_elu(first_activations.reshape(count * hidden))
    np.dot(first_activations, second, second_activations)
    for example in range(count):
        for unit in range(hidden):
            second_activations[example, unit] += biases[unit]
    _apply_elu(second_activations.reshape(count * hidden))
    for example in range(count):
        output = third[hidden]
        for unit in range(hidden):
            output += second_activations[example, unit] * third[unit]
        outputs[example] = output


@summing_kernel
def _apply_elu(sums: Floats32) -> None:
    """In place: x if x > 0, else eˣ − 1.

    numba cannot vectorise `exp`. So take six terms of the series at x/16, and double the argument four
    times by e²ʸ − 1 = (eʸ − 1)(eʸ + 1). That is accurate to float32, where e⁻¹⁶ − 1 is −1 within one bit.
    """
    float32 = np.float32
    for index in range(len(sums)):
        x = sums[index]
        y = max(x, float32(-16)) * float32(1 / 16)
        series = float32(1 / 24) + y * (float32(1 / 120) + y * float32(1 / 720))
        negative = y + y * y * (float32(1 / 2) + y * (float32(1 / 6) + y * series))
        for _ in range(4):
            negative *= negative + float32(2)
        sums[index] = x if x > 0 else negative


@summing_kernel
def _run_backward(
    parameters: Floats32,
    inputs: Floats32,
    first_activations: Floats32,
    second_activations: Floats32,
    errors: Floats32,
    scratch: Floats32,
    gradient: Floats32,
) -> None:
    """Fill `gradient`, from the loss's derivatives `errors` at the outputs.

    It overwrites `second_activations`. ELU's derivative is 1 + min(activation, 0).
    """
    (count, hidden), zero, one = first_activations.shape, np.float32(0), np.float32(1)
    _, second, _, third = _split_parameters(parameters, inputs.shape[1], hidden)
    first_gradient, second_gradient, bias_gradient, third_gradient = _split_parameters(
        gradient, inputs.shape[1], hidden
    )
    for unit in range(hidden):
        bias_gradient[unit] = third_gradient[unit] = 0
    third_gradient[hidden] = 0
    for example in range(count):
        error = errors[example]
        third_gradient[hidden] += error
        for unit in range(hidden):
            activation = second_activations[example, unit]
            sum_gradient = error * third[unit] * (one + min(activation, zero))
            third_gradient[unit] += error * activation
            bias_gradient[unit] += sum_gradient
            second_activations[example, unit] = sum_gradient
    np.dot(first_activations.T, second_activations, second_gradient)
    np.dot(second_activations, second.T, scratch)
    sum_gradients, activations = scratch.reshape(count * hidden), first_activations.reshape(count * hidden)
    for index in range(count * hidden):
        sum_gradients[index] *= one + min(activations[index], zero)
    np.dot(inputs.T, scratch, first_gradient)


@summing_kernel
def _apply_adam(
    parameters: Floats32, mean: Floats32, square: Floats32, gradient: Floats32, step: int, rate: float
) -> None:
    """Adam's update number `step`, with both bias corrections folded into the rate and ε."""
    correction = math.sqrt(1 - BETAS[1] ** step)
    step_size, epsilon = (
        np.float32(rate * correction / (1 - BETAS[0] ** step)),
        np.float32(EPSILON * correction),
    )
    for index in range(len(parameters)):
        derivative = gradient[index]
        first = mean[index] + np.float32(1 - BETAS[0]) * (derivative - mean[index])
        second = square[index] + np.float32(1 - BETAS[1]) * (derivative * derivative - square[index])
        mean[index], square[index] = first, second
        parameters[index] -= step_size * first / (np.sqrt(second) + epsilon)
