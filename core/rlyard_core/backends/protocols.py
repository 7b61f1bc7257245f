"""What an algorithm asks of a back end.

Arrays are float32 with one row for each sample, and discrete actions are int64. A method that
computes gradients overwrites the `.grad` of the parameters that its loss depends on. Every loss
is a mean over the rows.
"""

from typing import NamedTuple, Protocol

from torch import Tensor

from rlyard_core.arrays import Array
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec


class PolicyBatch(NamedTuple):
    observations: Array
    actions: Array
    advantages: Array
    returns: Array | None  # None leaves the critic out of the loss.


class PolicyLosses(NamedTuple):
    policy: float
    entropy: float
    value: float | None


class ActorCriticKernels(Protocol):
    def act(self, observations: Array, noise: Array) -> Array: ...

    def values(self, observations: Array) -> Array: ...

    def gradients(self, batch: PolicyBatch, entropy_coef: float, value_coef: float) -> PolicyLosses:
        """Of -A log pi(a|s) - entropy_coef H(pi(.|s)) + value_coef (V(s) - R)^2."""

    def value_gradients(self, observations: Array, returns: Array, value_coef: float) -> float:
        """Of value_coef (V(s) - R)^2. Returns the squared error, unweighted."""


class ReplayBatch(NamedTuple):
    observations: Array
    actions: Array
    rewards: Array  # Discounted and summed over the n steps.
    successors: Array  # The observation n steps later.
    discounts: Array  # gamma^n, or 0 if the episode terminated.


class CriticReport(NamedTuple):
    loss: float
    q_mean: float
    target_mean: float


class ActorReport(NamedTuple):
    loss: float
    entropy: float


class SacKernels(Protocol):
    def act(self, observations: Array, noise: Array) -> Array: ...

    def critic_gradients(self, batch: ReplayBatch, alpha: float, noise: Array) -> CriticReport:
        """Of (Q_i(s, a) - y)^2, averaged over both critics.

        y = r + discount (min_i target_i(s', a') - alpha log pi(a'|s')), with a' drawn by `noise`.
        """

    def actor_gradients(self, observations: Array, alpha: float, noise: Array) -> ActorReport:
        """Of alpha log pi(a|s) - min_i Q_i(s, a), with a drawn by `noise`; for the actor only."""


class OptimizerVectors(NamedTuple):
    weights: Tensor
    gradients: Tensor
    square: Tensor  # The running average of the squared gradient.
    mean: Tensor | None  # That of the gradient, for Adam.


class OptimizerKernels(Protocol):
    def gradient_norm(self) -> float: ...

    def scale_gradients(self, factor: float) -> None: ...

    def adam(self, spec: AdamSpec, rate: float, steps: int) -> None: ...

    def rmsprop(self, spec: RmspropSpec, rate: float) -> None: ...
