"""The compiled loops between the matrix products."""

import numpy as np

from ...inputs import LIMIT, MIN_VARIANCE
from ...support.compiling import compiled

F32 = np.float32
TINY = F32(1e-30)  # Adam's moments of a dead unit decay into subnormals, which are slow

# Not all of fastmath: a NaN must survive, for the trainer to see it.
kernel = compiled(error_model="numpy", fastmath={"contract", "reassoc", "nsz"})


@kernel
def add_bias_relu(y: np.ndarray, bias: np.ndarray) -> None:
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            value = y[i, j] + bias[j]
            y[i, j] = F32(0) if value < 0 else value


@kernel
def back_through_relu(dy: np.ndarray, y: np.ndarray, dbias: np.ndarray) -> None:
    for j in range(len(dbias)):
        dbias[j] = 0
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            value = dy[i, j] * F32(y[i, j] > 0)
            dy[i, j] = value
            dbias[j] += value


@kernel
def adam_step(
    table: np.ndarray, lr: float, step: int, betas: tuple[float, float], eps: float, decay: float
) -> None:
    weights, grads, first, second = table[0], table[1], table[2], table[3]
    beta1, beta2 = betas
    root = np.sqrt(1 - beta2**step)
    rate, floor = F32(lr * root / (1 - beta1**step)), F32(eps * root)
    gain1, gain2 = F32(1 - beta1), F32(1 - beta2)
    for i in range(len(weights)):
        grad = grads[i] + F32(decay) * weights[i]
        m = first[i] + gain1 * (grad - first[i])
        v = second[i] + gain2 * (grad * grad - second[i])
        first[i] = F32(0) if abs(m) < TINY else m
        second[i] = F32(0) if v < TINY else v
        weight = weights[i] - rate * m / (np.sqrt(v) + floor)
        weights[i] = F32(0) if abs(weight) < TINY else weight


@kernel
def lerp(target: np.ndarray, source: np.ndarray, tau: float) -> None:
    for i in range(len(target)):
        target[i] += F32(tau) * (source[i] - target[i])


@kernel
def extend(states: np.ndarray, out: np.ndarray) -> None:
    """`Inputs.extended`: copy the states and, if `out` has room, add the way to the goal."""
    n = states.shape[1]
    for i in range(len(states)):
        s = out[i]
        for j in range(n):
            s[j] = states[i, j]
        if len(s) > n:
            x, y, z, w = s[16], s[17], s[18], s[19]
            s[n] = s[26] - s[13] - F32(6) * (x * y - z * w)
            s[n + 1] = s[27] - s[14] - F32(3) + F32(6) * (x * x + z * z)
            s[n + 2] = s[28] - s[15] - F32(6) * (y * z + x * w)
            s[n + 3] = np.sqrt(s[n] * s[n] + s[n + 1] * s[n + 1] + s[n + 2] * s[n + 2])


@kernel
def standardise(x: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
    for j in range(x.shape[1]):
        gain = F32(1) / np.sqrt(variance[j] + F32(MIN_VARIANCE))
        for i in range(x.shape[0]):
            x[i, j] = min(max((x[i, j] - mean[j]) * gain, F32(-LIMIT)), F32(LIMIT))
