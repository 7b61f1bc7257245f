"""Distributions over actions, one row at a time, in place on the outputs of a policy's head.

Outputs are a mean for each continuous dimension, then a logit for each option of each choice. A
squashed Gaussian has its log deviations in place of the logits. An action is a value for each
dimension, then the index of each choice. `allowed` has a flag for each option, or is empty.
"""

import math
from typing import NamedTuple

from rlyard_core.accelerators.fused.jit import Indices, Matrix, Vector, f32, kernel
from rlyard_core.accelerators.fused.kernels.arithmetic import require
from rlyard_core.maths.distributions import FORBIDDEN_LOGIT, HALF_LOG_TWO_PI
from rlyard_core.networks.heads import LOG_STD_MAX, LOG_STD_MIN

_LOG_TWO = math.log(2)


class Distribution(NamedTuple):
    continuous: int
    edges: Indices  # Each choice's options lie between two neighbours.
    is_squashed: bool
    log_std: Vector  # Unless it is squashed.
    d_log_std: Vector


@kernel
def action_width(distribution: Distribution) -> int:
    return distribution.continuous + len(distribution.edges) - 1


@kernel
def check_actions(distribution: Distribution, actions: Matrix) -> None:
    edges, first = distribution.edges, distribution.continuous
    require(actions.shape[1] == action_width(distribution))
    for row in range(len(actions)):
        for choice in range(len(edges) - 1):
            if not 0 <= actions[row, first + choice] < edges[choice + 1] - edges[choice]:
                raise ValueError("An action names an option that its space does not have.")


@kernel
def log_softmax(logits: Vector, allowed: Vector) -> float:
    """Turns the logits into log-probabilities, and returns the entropy."""
    largest = f32(-math.inf)
    for i in range(len(logits)):
        if len(allowed) and not allowed[i] > 0:
            logits[i] = FORBIDDEN_LOGIT
        largest = max(largest, logits[i])
    total = weighted = 0.0
    for i in range(len(logits)):
        logits[i] -= largest
        weight = math.exp(logits[i])
        total += weight
        weighted += weight * logits[i]
    log_total = math.log(total)
    for i in range(len(logits)):
        logits[i] -= log_total
    return log_total - weighted / total


@kernel
def _pick(logits: Vector, noise: Vector, allowed: Vector) -> int:
    """argmax(logits + Gumbel noise). Even with NaN logits, it is an allowed option."""
    best, highest = -1, f32(0)
    for i in range(len(logits)):
        score = logits[i] + noise[i]
        if (len(allowed) == 0 or allowed[i] > 0) and (best < 0 or score > highest):
            best, highest = i, score
    return max(best, 0)


@kernel
def clamped_log_std(value: float) -> float:
    return LOG_STD_MAX if value > LOG_STD_MAX else LOG_STD_MIN if value < LOG_STD_MIN else value


@kernel
def sample_squashed(outputs: Vector, noise: Vector, action: Vector) -> float:
    """a = tanh(mean + std noise). Returns its log-density, as `squashed_gaussian` gives it."""
    size, log_prob = len(noise), 0.0
    for i in range(size):
        log_std = clamped_log_std(outputs[size + i])
        raw = outputs[i] + math.exp(f32(log_std)) * noise[i]
        small = math.exp(-2.0 * abs(raw))
        action[i] = math.copysign((1 - small) / (1 + small), raw)
        squashing = 2 * (_LOG_TWO - abs(raw) - math.log(1 + small))
        log_prob -= 0.5 * noise[i] * noise[i] + log_std + HALF_LOG_TWO_PI + squashing
    return log_prob


@kernel
def sample(
    distribution: Distribution, outputs: Vector, noise: Vector, allowed: Vector, action: Vector
) -> None:
    if distribution.is_squashed:
        sample_squashed(outputs, noise, action)
        return
    size, edges = distribution.continuous, distribution.edges
    for i in range(size):
        action[i] = outputs[i] + math.exp(distribution.log_std[i]) * noise[i]
    for choice in range(len(edges) - 1):
        start, end = edges[choice], edges[choice + 1]
        logits, draws = outputs[size + start : size + end], noise[size + start : size + end]
        action[size + choice] = _pick(logits, draws, allowed[start:end])


@kernel
def evaluate(
    distribution: Distribution, outputs: Vector, allowed: Vector, action: Vector
) -> tuple[float, float]:
    """The action's log-probability, and the entropy.

    Means become scores, z = (a - mean) / std, and logits become log-probabilities.
    """
    size, edges = distribution.continuous, distribution.edges
    log_prob = entropy = 0.0
    for i in range(size):
        log_std = distribution.log_std[i]
        outputs[i] = score = (action[i] - outputs[i]) / math.exp(log_std)
        log_prob -= 0.5 * score * score + log_std + HALF_LOG_TWO_PI
        entropy += 0.5 + log_std + HALF_LOG_TWO_PI
    for choice in range(len(edges) - 1):
        start, end = edges[choice], edges[choice + 1]
        options = outputs[size + start : size + end]
        entropy += log_softmax(options, allowed[start:end])
        log_prob += options[int(action[size + choice])]
    return log_prob, entropy


@kernel
def _differentiate_choice(
    log_probs: Vector, allowed: Vector, pick: int, weight: float, bonus: float
) -> None:
    """d_logits = weight (p - onehot(a)) + bonus p (log p + H), or 0 for a forbidden option."""
    entropy = 0.0
    for i in range(len(log_probs) if bonus else 0):
        entropy -= math.exp(log_probs[i]) * log_probs[i]
    for i in range(len(log_probs)):
        slope = math.exp(log_probs[i]) * (weight + bonus * (log_probs[i] + entropy))
        is_forbidden = len(allowed) > 0 and not allowed[i] > 0
        log_probs[i] = 0.0 if is_forbidden else slope - weight * (i == pick)


@kernel
def differentiate(
    distribution: Distribution,
    outputs: Vector,
    allowed: Vector,
    action: Vector,
    weight: float,
    bonus: float,
) -> None:
    """Turn what `evaluate` left into the gradient of -(weight log p(a) + bonus H).

    d_mean = -weight z / std, and weight (1 - z^2) - bonus is added to d_log_std.
    """
    size, edges = distribution.continuous, distribution.edges
    for i in range(size):
        score = outputs[i]
        distribution.d_log_std[i] += weight * (1 - score * score) - bonus
        outputs[i] = -weight * score / math.exp(distribution.log_std[i])
    for choice in range(len(edges) - 1):
        start, end = edges[choice], edges[choice + 1]
        options, pick = outputs[size + start : size + end], int(action[size + choice])
        _differentiate_choice(options, allowed[start:end], pick, weight, bonus)
