"""Whole programs in eager PyTorch, in torch.compile or in jax.jit: those of src/programs/cases.ts, by the same names.

Arguments: "torch", "compile" or "jax", and the job as JSON. The libraries take the same spellings, so each program is
written once. One that writes inputs in place returns them first, since JAX can only give new ones for donated ones.
"""

import math
import sys

from cases import load_peer, measure_cases

peer = load_peer(sys.argv[1])
xp, cast, assign, arange, take_along_rows = peer.xp, peer.cast, peer.assign, peer.arange, peer.take_along_rows

programs = {}
rows = {"axis": -1, "keepdims": True}
before, inner, after = slice(0, -2), slice(1, -1), slice(2, None)


def program(name):
    return lambda body: programs.setdefault(name, body)


def log_sum_exp(x):
    most = xp.amax(x, **rows)
    return xp.log(xp.exp(x - most).sum(**rows)) + most


def silu(x):
    return x / (xp.exp(-x) + 1)


def normal_cdf(x):
    return (xp.tanh((x + x * x * x * 0.044715) * 0.7978846) + 1) * 0.5


@program("softmax")
def softmax(x):
    powers = xp.exp(x - xp.amax(x, **rows))
    return powers / powers.sum(**rows)


@program("layer norm")
def layer_norm(x, gain, bias):
    centred = x - x.mean(**rows)
    return centred / xp.sqrt((centred**2).mean(**rows) + 1e-5) * gain + bias


@program("SwiGLU")
def swiglu(a, b):
    return silu(a) * b


@program("mean squared error")
def mean_squared_error(x, y):
    return ((x - y) ** 2).mean()


@program("rotary embedding")
def rotary_embedding(x, cos, sin):
    half = x.shape[-1] // 2
    rotated = xp.concatenate([-x[..., half:], x[..., :half]], axis=-1)
    return x * cos + rotated * sin


@program("embedding and RMS norm")
def embedding(table, ids, gain):
    x = cast(table[ids], xp.float32)
    return cast(x / xp.sqrt((x**2).mean(**rows) + 1e-6), xp.float16) * gain


@program("cross-entropy")
def cross_entropy(logits, labels):
    return (log_sum_exp(logits) - take_along_rows(logits, labels)).mean()


@program("causal attention weights")
def causal_attention(scores):
    positions = arange(scores.shape[-1])
    return softmax(xp.where(positions[:, None] >= positions, scores * 0.125, -math.inf))


@program("group norm and SiLU")
def group_norm(x, gain, bias):
    group = {"axis": (2, 3, 4), "keepdims": True}
    return silu((x - x.mean(**group)) / xp.sqrt(xp.var(x, correction=0, **group) + 1e-5) * gain + bias)


@program("layer norm backward")
def layer_norm_backward(dy, normed, gain):
    scaled = dy * gain
    dx = scaled - scaled.mean(**rows) - normed * (scaled * normed).mean(**rows)
    return dx, (dy * normed).sum(0), dy.sum(0)


@program("quantise rows to int8")
def quantise(weights):
    step = xp.amax(abs(weights), **rows) / 127
    return cast(xp.clip(xp.round(weights / step), -127, 127), xp.int8), step


@program("Adam")
def adam(weights, m, v, gradient):
    m = assign(m, m * 0.9 + gradient * 0.1)
    v = assign(v, v * 0.999 + gradient**2 * 0.001)
    weights -= m * 0.001 / (xp.sqrt(v) + 1e-8)
    return weights, m, v


@program("clipped momentum")
def clipped_momentum(weights, velocity, gradient):
    norm = xp.sqrt((gradient**2).sum())
    velocity = assign(velocity, velocity * 0.9 + gradient * xp.clip(1000 / norm, None, 1))
    weights -= velocity * 0.1
    return weights, velocity, norm


@program("five-point stencil")
def stencil(u):
    return u[before, inner] + u[after, inner] + u[inner, before] + u[inner, after] - u[inner, inner] * 4


@program("n-body forces")
def n_body(positions, masses):
    apart = positions[None] - positions[:, None]
    squared = (apart**2).sum(**rows) + 0.01
    return (apart * masses[:, None] / (squared * xp.sqrt(squared))).sum(1)


@program("bouncing particles")
def particles(x, v, gravity):
    following = v + gravity * 0.01
    x += following * 0.01
    v = assign(v, xp.where(abs(x) > 1, following * -0.9, following))
    return x, v, (v**2).sum() * 0.5


@program("game of life")
def life(board):
    shifts = before, inner, after
    first, *others = [board[i, j] for i in shifts for j in shifts]
    count = sum(others, first)
    return cast((count == 3) | ((count == 4) & (board[inner, inner] == 1)), xp.uint8)


@program("30 operations on 256 elements")
def thirty_operations(x, force):
    for _ in range(10):
        x = xp.tanh(x * 0.9 + force)
    return x


@program("nearest centre")
def nearest_centre(points, centres):
    return ((points[:, None] - centres) ** 2).sum(-1).argmin(1)


@program("standardise columns")
def standardise(x):
    return (x - x.mean(0)) / xp.std(x, axis=0, correction=0)


@program("skewness and kurtosis")
def moments(logs):
    x = xp.exp(logs)
    z = (x - x.mean(**rows)) / xp.std(x, correction=0, **rows)
    return (z**3).mean(1), (z**4).mean(1) - 3


@program("correlation of rows")
def correlation(x, y):
    a, b = x - x.mean(**rows), y - y.mean(**rows)
    spread = (a**2).sum(**rows) * (b**2).sum(**rows)
    return (a * b).sum(**rows) / xp.sqrt(spread)


@program("Gaussian mixture")
def mixture(x, means, widths):
    log_densities = ((x - means) / widths) ** 2 * -0.5 - xp.log(widths)
    total = log_sum_exp(log_densities)
    return xp.exp(log_densities - total), total.mean()


@program("Sinkhorn step")
def sinkhorn(cost):
    kernel = xp.exp(-cost)
    by_rows = kernel / kernel.sum(**rows)
    return by_rows / by_rows.sum(0)


@program("Black-Scholes")
def black_scholes(spot, strike, years):
    rate, volatility = 0.02, 0.3
    spread = xp.sqrt(years) * volatility
    d1 = (xp.log(spot / strike) + years * (rate + volatility**2 / 2)) / spread
    discounted = strike * xp.exp(years * -rate)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


@program("Sharpe ratios")
def sharpe(prices):
    returns = prices[1:] / prices[:-1] - 1
    volatility = xp.std(returns, axis=0, correction=0)
    return returns.mean(0) / volatility * math.sqrt(252), volatility, xp.amin(returns, axis=0)


@program("grey and gamma")
def grey_and_gamma(frames, weights):
    grey = (cast(frames, xp.float32) / 255 * weights).sum(-1)
    return cast(xp.round(grey**0.4545 * 255), xp.uint8)


@program("Sobel edges")
def sobel(image):
    x = cast(image, xp.float32)
    down = x[before] + x[inner] * 2 + x[after]
    across = x[:, before] + x[:, inner] * 2 + x[:, after]
    dx, dy = down[:, after] - down[:, before], across[after] - across[before]
    return xp.sqrt(dx**2 + dy**2)


@program("bias, ReLU and max pool")
def max_pool(x, bias):
    batch, channels, height, width = x.shape
    windows = xp.clip(x + bias, 0, None).reshape(batch, channels, height // 2, 2, width // 2, 2)
    return xp.amax(windows, axis=(3, 5))


@program("FIR filter")
def fir_filter(signal, taps):
    length = signal.shape[1] - len(taps) + 1
    first, *others = [signal[:, i : i + length] * taps[i] for i in range(len(taps))]
    return sum(others, first)


@program("spectrogram in decibels")
def decibels(spectra):
    levels = xp.log10(abs(spectra) ** 2 + 1e-10) * 10
    return xp.clip(levels - levels.max(), -80, None)


measure_cases(peer, programs.__getitem__)
