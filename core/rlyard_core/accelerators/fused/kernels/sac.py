"""The update of SAC. `algorithms/sac/kernels.py` has the equations."""

import math
from typing import NamedTuple

from rlyard_core.accelerators.fused.jit import (
    Indices,
    Matrices,
    Matrix,
    Vector,
    entry_point,
    f32,
    kernel,
)
from rlyard_core.accelerators.fused.kernels.acting import Policy
from rlyard_core.accelerators.fused.kernels.arithmetic import copy, fill, mean, require
from rlyard_core.accelerators.fused.kernels.distributions import (
    check_actions,
    clamped_log_std,
    log_softmax,
    sample_squashed,
)
from rlyard_core.accelerators.fused.kernels.layers import Network, backward, forward, keep_rows
from rlyard_core.accelerators.fused.kernels.optimizers import (
    OptimizerState,
    gradient_norm,
    shortening_of,
    step,
)
from rlyard_core.accelerators.fused.kernels.replay import Ring, Transitions, gather

Twins = tuple[Network, Network]


class Agent(NamedTuple):
    """The networks, a batch, and space with a row for each of its transitions."""

    policy: Policy
    critics: Twins
    targets: Twins
    batch: Transitions
    joined: Matrix  # An observation and a continuous action: what a critic is shown.
    values: Vector  # Of the states that the policy was last run on.
    entropies: Vector
    d_actions: Matrix
    chosen: Indices


class Training(NamedTuple):
    actor: OptimizerState
    critics: OptimizerState
    target_weights: Vector
    tau: float
    max_grad_norm: float


@kernel
def _lower(first: float, second: float) -> float:
    return first if first <= second or math.isnan(first) else second


@kernel
def _sampled_values(
    agent: Agent, critics: Twins, shown: Matrix, outputs: Matrix, noise: Matrix, alpha: float
) -> tuple[Matrix, Matrix]:
    """V = min_i Q_i(s, a) - alpha log pi(a|s), for one drawn action. Returns both Q."""
    size = shown.shape[1]
    for row in range(len(shown)):
        copy(shown[row], agent.joined[row])
        agent.entropies[row] = -sample_squashed(outputs[row], noise[row], agent.joined[row][size:])
    first, second = forward(critics[0], agent.joined), forward(critics[1], agent.joined)
    for row in range(len(shown)):
        agent.values[row] = _lower(first[row, 0], second[row, 0]) + alpha * agent.entropies[row]
    return first, second


@kernel
def _expected_values(
    agent: Agent, critics: Twins, shown: Matrix, logits: Matrix, alpha: float
) -> None:
    """V = sum_a p (min_i Q_i - alpha log p). The logits become the gradient of -mean(V).

    That is p (V - min_i Q_i + alpha log p) / rows.
    """
    first, second = forward(critics[0], shown), forward(critics[1], shown)
    for row in range(len(shown)):
        log_probs, soft_q, value = logits[row], first[row], 0.0
        agent.entropies[row] = log_softmax(log_probs, shown[row][agent.policy.network.inputs :])
        for option in range(len(log_probs)):
            prob = math.exp(log_probs[option])
            bonus = -alpha * log_probs[option] if prob else 0.0
            soft_q[option] = _lower(soft_q[option], second[row, option]) + bonus
            value += prob * soft_q[option]
            log_probs[option] = prob
        for option in range(len(log_probs)):
            log_probs[option] *= (value - soft_q[option]) / len(shown)
        agent.values[row] = value


@kernel
def _fit_critic(
    critic: Network, inputs: Matrix, actions: Matrix, is_discrete: bool, targets: Vector
) -> tuple[float, float]:
    """Its part of the twins' mean squared error, and of their mean Q."""
    q, share = forward(critic, inputs), 0.5 / len(inputs)
    squares = total = 0.0
    for row in range(len(q)):
        taken = int(actions[row, 0]) if is_discrete else 0
        error = q[row, taken] - targets[row]
        squares, total = squares + error * error, total + q[row, taken]
        fill(q[row], 0.0)
        q[row, taken] = 2 * share * error
    backward(critic, inputs, q, True)
    return share * squares, share * total


@entry_point
def critic_gradients(agent: Agent, alpha: float, noise: Matrix) -> tuple[float, float, float]:
    """Returns the fields of a `CriticReport`."""
    batch, is_discrete = agent.batch, not agent.policy.distribution.is_squashed
    require(noise.shape == (len(batch.rewards), agent.policy.noise_size))
    check_actions(agent.policy.distribution, batch.actions)
    outputs = forward(agent.policy.network, batch.successors)
    if is_discrete:
        _expected_values(agent, agent.targets, batch.successors, outputs, alpha)
    else:
        _sampled_values(agent, agent.targets, batch.successors, outputs, noise, alpha)
    targets = agent.values
    for row in range(len(targets)):
        targets[row] = batch.rewards[row] + batch.discounts[row] * targets[row]
        if not is_discrete:
            copy(batch.observations[row], agent.joined[row])
            copy(batch.actions[row], agent.joined[row][batch.observations.shape[1] :])

    inputs = batch.observations if is_discrete else agent.joined
    loss = q_mean = 0.0
    for twin in range(2):
        error, q = _fit_critic(agent.critics[twin], inputs, batch.actions, is_discrete, targets)
        loss, q_mean = loss + error, q_mean + q
    return loss, q_mean, mean(targets)


@kernel
def _action_gradients(agent: Agent, first: Matrix, second: Matrix) -> None:
    """Of -mean(min_i Q_i). Each critic passes back only the rows in which it is the lower."""
    rows, size = len(first), agent.batch.observations.shape[1]
    firsts = 0
    for row in range(rows):
        firsts += first[row, 0] <= second[row, 0]
    ahead, behind = 0, firsts
    for row in range(rows):
        is_first = first[row, 0] <= second[row, 0]
        agent.chosen[ahead if is_first else behind] = row
        ahead, behind = ahead + is_first, behind + (not is_first)

    for twin in range(2):
        critic, won = agent.critics[twin], agent.chosen[firsts:] if twin else agent.chosen[:firsts]
        if len(won):
            keep_rows(critic.body, won)
            d_q = first[: len(won)]
            for place in range(len(won)):
                d_q[place, 0] = -1 / rows
            d_joined = backward(critic, agent.joined[: len(won)], d_q, False)
            for place in range(len(won)):
                copy(d_joined[place][size:], agent.d_actions[won[place]])


@kernel
def _back_through_sampling(agent: Agent, outputs: Matrix, noise: Matrix, alpha: float) -> None:
    """Turn the head's outputs into their gradient, where a = tanh(u) and u = mean + std noise.

    log pi depends on u through -log(1 - a^2), whose slope is 2 a.
    """
    (rows, size), start = noise.shape, agent.batch.observations.shape[1]
    for row in range(rows):
        for i in range(size):
            action, unclamped = agent.joined[row, start + i], outputs[row, size + i]
            log_std = clamped_log_std(unclamped)
            d_raw = agent.d_actions[row, i] * (1 - action * action) + 2 * alpha / rows * action
            d_log_std = d_raw * math.exp(f32(log_std)) * noise[row, i] - alpha / rows
            outputs[row, i], outputs[row, size + i] = d_raw, d_log_std * (log_std == unclamped)


@kernel
def _entropy_share(shown: Matrix, first_flag: int) -> float:
    """The most entropy that the masks allow, over that without them."""
    options, total = shown.shape[1] - first_flag, 0.0
    if options <= 1:
        return 1.0
    for row in range(len(shown)):
        allowed = 0.0
        for column in range(first_flag, shown.shape[1]):
            allowed += shown[row, column] > 0
        total += math.log(allowed)
    return total / len(shown) / math.log(options)


@entry_point
def actor_gradients(agent: Agent, alpha: float, noise: Matrix) -> tuple[float, float, float]:
    """Returns the fields of an `ActorReport`."""
    actor, shown = agent.policy.network, agent.batch.observations
    require(noise.shape == (len(shown), agent.policy.noise_size))
    outputs = forward(actor, shown)
    if agent.policy.distribution.is_squashed:
        first, second = _sampled_values(agent, agent.critics, shown, outputs, noise, alpha)
        _action_gradients(agent, first, second)
        _back_through_sampling(agent, outputs, noise, alpha)
    else:
        _expected_values(agent, agent.critics, shown, outputs, alpha)
    backward(actor, shown, outputs, True)
    return -mean(agent.values), mean(agent.entropies), _entropy_share(shown, actor.inputs)


@kernel
def _descend(optimizer: OptimizerState, limit: float, rate: float) -> float:
    """Returns the gradient's norm from before it was shortened."""
    norm = gradient_norm(optimizer)
    step(optimizer, rate, shortening_of(norm, limit))
    return norm


@kernel
def _move_towards(targets: Vector, weights: Vector, tau: float) -> None:
    require(len(targets) == len(weights))
    share = f32(tau)
    for i in range(len(targets)):
        targets[i] += share * (weights[i] - targets[i])


@entry_point
def update(
    agent: Agent,
    training: Training,
    ring: Ring,
    slots: Indices,
    noise: Matrices,
    mean: Vector,
    scale: Vector,
    reward_unit: float,
    written: int,
    alpha: float,
    actor_rate: float,
    critic_rate: float,
) -> tuple[float, ...]:
    """The actor learns too if it is given noise.

    Returns a `CriticReport`'s fields and that gradient's norm, then the same for the actor.
    """
    require(1 <= len(noise) <= 2)
    gather(ring, slots, written, mean, scale, reward_unit, agent.batch)
    critic = critic_gradients(agent, alpha, noise[0])
    critic_norm = _descend(training.critics, training.max_grad_norm, critic_rate)
    _move_towards(training.target_weights, training.critics.weights, training.tau)
    if len(noise) == 1:
        return (*critic, critic_norm, 0.0, 0.0, 0.0, 0.0)
    actor = actor_gradients(agent, alpha, noise[1])
    actor_norm = _descend(training.actor, training.max_grad_norm, actor_rate)
    return (*critic, critic_norm, *actor, actor_norm)
