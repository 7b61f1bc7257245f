"""The updates of A2C, A3C and PPO. `maths/losses.py` has the equations."""

import math
from typing import NamedTuple

from rlyard_core.accelerators.fused.jit import (
    Indices,
    Matrix,
    Sums,
    Vector,
    entry_point,
    f32,
    kernel,
)
from rlyard_core.accelerators.fused.kernels.acting import Policy
from rlyard_core.accelerators.fused.kernels.arithmetic import (
    add_scaled,
    copy,
    dot,
    fill,
    mean,
    require,
)
from rlyard_core.accelerators.fused.kernels.distributions import (
    check_actions,
    differentiate,
    evaluate,
)
from rlyard_core.accelerators.fused.kernels.layers import (
    Network,
    backward,
    backward_stack,
    features_of,
    forward,
    forward_stack,
)
from rlyard_core.accelerators.fused.kernels.optimizers import (
    OptimizerState,
    gradient_norm,
    shortening_of,
    step,
)
from rlyard_core.maths.losses import LARGEST_LOG_RATIO

# The rows of `totals`, each a sum and a count.
POLICY_LOSS, ENTROPY, KL, CLIP_FRACTION, VALUE_LOSS, ACTOR_NORM, SHARED_NORM, CRITIC_NORM = range(8)


class Samples(NamedTuple):
    observations: Matrix
    actions: Matrix
    advantages: Vector
    returns: Vector
    old_log_probs: Vector


class Objective(NamedTuple):
    trains_policy: bool
    trains_value: bool
    is_clipped: bool  # PPO's loss, and not the plain policy gradient.
    standardizes: bool  # The advantages of each minibatch.
    max_grad_norm: float
    max_kl: float


class Trainee(NamedTuple):
    """The networks, the optimisers of the actor, a shared body and the critic, and their space."""

    policy: Policy
    critic: Network
    is_shared: bool
    optimizers: tuple[OptimizerState, OptimizerState, OptimizerState]
    minibatch: Samples
    totals: Sums


@entry_point
def log_probs(policy: Policy, observations: Matrix, actions: Matrix, found: Vector) -> None:
    network = policy.network
    require(observations.shape == (len(actions), policy.observation_size))
    require(len(found) == len(actions))
    check_actions(policy.distribution, actions)
    for start in range(0, len(actions), network.capacity):
        outputs = forward(network, observations[start : start + network.capacity])
        for row in range(start, start + len(outputs)):
            allowed, action = observations[row][network.inputs :], actions[row]
            found[row], _ = evaluate(policy.distribution, outputs[row - start], allowed, action)


@kernel
def _add(totals: Sums, name: int, value: float) -> None:
    totals[name, 0] += value
    totals[name, 1] += 1


@kernel
def _gather(batch: Samples, chosen: Indices, space: Samples) -> Samples:
    """An empty vector is one that the objective does not read."""
    rows = len(chosen)
    require(0 < rows <= len(space.advantages))
    for place in range(rows):
        row = chosen[place]
        require(0 <= row < len(batch.observations))
        copy(batch.observations[row], space.observations[place])
        if len(batch.advantages):
            copy(batch.actions[row], space.actions[place])
            space.advantages[place] = batch.advantages[row]
        if len(batch.returns):
            space.returns[place] = batch.returns[row]
        if len(batch.old_log_probs):
            space.old_log_probs[place] = batch.old_log_probs[row]
    return Samples(
        space.observations[:rows],
        space.actions[:rows],
        space.advantages[:rows],
        space.returns[:rows],
        space.old_log_probs[:rows],
    )


@kernel
def _standardize(samples: Vector) -> None:
    if len(samples) < 2:
        return
    centre = mean(samples)
    for i in range(len(samples)):
        samples[i] -= centre
    deviation = math.sqrt(dot(samples, samples) / (len(samples) - 1)) + 1e-8
    for i in range(len(samples)):
        samples[i] /= deviation


@kernel
def _clipped_gain(
    log_ratio: float, advantage: float, clip_range: float
) -> tuple[float, float, float, bool]:
    """min(r A, clip(r) A), its slope in log r, r - 1 - log r, and whether r was clipped."""
    is_held = log_ratio > LARGEST_LOG_RATIO
    log_ratio = LARGEST_LOG_RATIO if is_held else log_ratio
    ratio = math.exp(log_ratio)
    low, high = 1 - clip_range, 1 + clip_range
    clipped = low if ratio < low else high if ratio > high else ratio
    gain, capped, kl = ratio * advantage, clipped * advantage, ratio - 1 - log_ratio
    if gain > capped:
        return capped, 0.0, kl, True
    return gain, 0.0 if is_held else gain, kl, clipped != ratio


@kernel
def _policy_loss(
    policy: Policy,
    outputs: Matrix,
    batch: Samples,
    is_clipped: bool,
    clip_range: float,
    entropy_coef: float,
    totals: Sums,
) -> float:
    """Turns the head's outputs into their gradient. Returns the KL from the old policy."""
    distribution, share = policy.distribution, 1 / len(outputs)
    fill(distribution.d_log_std, 0.0)
    gains = entropies = kl = clips = 0.0
    for row in range(len(outputs)):
        allowed, action = batch.observations[row][policy.network.inputs :], batch.actions[row]
        log_prob, entropy = evaluate(distribution, outputs[row], allowed, action)
        slope = float(batch.advantages[row])
        gain = slope * log_prob
        if is_clipped:
            log_ratio = f32(log_prob) - batch.old_log_probs[row]
            gain, slope, distance, was_clipped = _clipped_gain(log_ratio, slope, clip_range)
            kl, clips = kl + distance, clips + was_clipped
        gains, entropies = gains + gain, entropies + entropy
        weight, bonus = share * slope, share * entropy_coef
        differentiate(distribution, outputs[row], allowed, action, weight, bonus)
    _add(totals, POLICY_LOSS, -share * gains)
    _add(totals, ENTROPY, share * entropies)
    if is_clipped:
        _add(totals, KL, share * kl)
        _add(totals, CLIP_FRACTION, share * clips)
    return share * kl


@kernel
def _value_loss(values: Matrix, returns: Vector, value_coef: float, totals: Sums) -> None:
    """Turns the values into their gradient."""
    rows, squares = len(values), 0.0
    for row in range(rows):
        error = values[row, 0] - returns[row]
        squares += error * error
        values[row, 0] = 2 * value_coef / rows * error
    _add(totals, VALUE_LOSS, squares / rows)


@kernel
def _gradients(
    trainee: Trainee,
    objective: Objective,
    batch: Samples,
    clip_range: float,
    entropy_coef: float,
    value_coef: float,
) -> float:
    """Returns the KL from the old policy."""
    actor, critic, shown = trainee.policy.network, trainee.critic, batch.observations
    is_joint = trainee.is_shared and objective.trains_policy and objective.trains_value
    if objective.trains_value and not is_joint:
        values = forward(critic, shown)
        _value_loss(values, batch.returns, value_coef, trainee.totals)
        backward(critic, shown, values, True)
    if not objective.trains_policy:
        return 0.0

    outputs, features = forward(actor, shown), features_of(actor, shown)
    is_clipped, totals = objective.is_clipped, trainee.totals
    kl = _policy_loss(trainee.policy, outputs, batch, is_clipped, clip_range, entropy_coef, totals)
    d_features = backward_stack(actor.head, features, outputs, True, True)
    if is_joint:
        values = forward_stack(critic.head, features)
        _value_loss(values, batch.returns, value_coef, totals)
        d_more = backward_stack(critic.head, features, values, True, True)
        for row in range(len(d_more)):
            add_scaled(d_more[row], 1.0, d_features[row])
    backward_stack(actor.body, shown, d_features, True, False)
    return kl


@kernel
def _apply(trainee: Trainee, limit: float, actor_rate: float, critic_rate: float) -> None:
    """Shorten the joint gradient to the limit, and take each optimiser's step."""
    total = 0.0
    for group in range(3):
        if len(trainee.optimizers[group].steps):
            norm = gradient_norm(trainee.optimizers[group])
            _add(trainee.totals, ACTOR_NORM + group, norm)
            total += norm * norm
    shortening = shortening_of(math.sqrt(total), limit)
    for group in range(3):
        if len(trainee.optimizers[group].steps):
            step(trainee.optimizers[group], critic_rate if group == 2 else actor_rate, shortening)


@kernel
def _check(policy: Policy, objective: Objective, batch: Samples) -> None:
    rows = len(batch.observations)
    require(batch.observations.shape[1] == policy.observation_size)
    require(len(batch.advantages) == (rows if objective.trains_policy else 0))
    require(len(batch.returns) == (rows if objective.trains_value else 0))
    require(len(batch.old_log_probs) == (rows if objective.is_clipped else 0))
    if objective.trains_policy:
        require(len(batch.actions) == rows)
        check_actions(policy.distribution, batch.actions)


@entry_point
def learn(
    trainee: Trainee,
    objective: Objective,
    observations: Matrix,
    actions: Matrix,
    estimates: Vector,
    returns: Vector,
    old_log_probs: Vector,
    order: Indices,
    edges: Indices,
    clip_range: float,
    entropy_coef: float,
    value_coef: float,
    actor_rate: float,
    critic_rate: float,
) -> bool:
    """An update for each minibatch, which is the part of `order` between two edges.

    Returns False if it stopped at `max_kl`. What it measured is added to the trainee's totals.
    """
    batch = Samples(observations, actions, estimates, returns, old_log_probs)
    _check(trainee.policy, objective, batch)
    for index in range(len(edges) - 1):
        minibatch = _gather(batch, order[edges[index] : edges[index + 1]], trainee.minibatch)
        if objective.standardizes:
            _standardize(minibatch.advantages)
        kl = _gradients(trainee, objective, minibatch, clip_range, entropy_coef, value_coef)
        if kl > objective.max_kl:
            return False
        _apply(trainee, objective.max_grad_norm, actor_rate, critic_rate)
    return True
