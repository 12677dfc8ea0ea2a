"""The compiled loops between the matrix products."""

import numpy as np

from unity_reacher.compiling import compiled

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
