"""What an algorithm asks of a back end.

Arrays have one row for each sample, laid out by the codecs in `rlyard_core.spaces`. A method that
computes gradients overwrites the `.grad` of the parameters that its loss depends on. Every loss
is a mean over the rows.
"""

from typing import NamedTuple, Protocol

from torch import Tensor

from rlyard_core.arrays import Array, Scalar
from rlyard_schemas.spec.algorithms import AdamSpec, RmspropSpec


class Sequences(NamedTuple):
    """For a network with memory: the observations are consecutive steps, one after another."""

    starts: Array  # (steps, sequences): where an episode begins.
    state: Array | None = None  # (sequences, size), before the first step. None is zeros.
    kept: Array | None = None  # The rows that count, which other arrays hold alone. None is all.
    burn_in: Array | None = None  # Earlier observations, which only warm the state up.


class PolicyBatch(NamedTuple):
    observations: Array
    actions: Array
    advantages: Array
    returns: Array | None  # None leaves the critic out of the loss.
    sequences: tuple[Sequences, Sequences] | None = None  # The actor's and the critic's.


class PolicyLosses(NamedTuple):
    policy: Scalar
    entropy: Scalar
    value: Scalar | None


class Acting(Protocol):
    def act(self, observations: Array, noise: Array) -> Array: ...


class ActorCriticKernels(Acting, Protocol):
    def values(self, observations: Array) -> Array: ...

    def gradients(
        self, batch: PolicyBatch, entropy_coef: Scalar, value_coef: Scalar
    ) -> PolicyLosses:
        """Of -A log pi(a|s) - entropy_coef H(pi(.|s)) + value_coef (V(s) - R)^2."""

    def value_gradients(self, observations: Array, returns: Array, value_coef: Scalar) -> Scalar:
        """Of value_coef (V(s) - R)^2. Returns the squared error, unweighted."""


class ReplayBatch(NamedTuple):
    observations: Array
    actions: Array
    rewards: Array  # Discounted and summed over the n steps.
    successors: Array  # The observation n steps later.
    discounts: Array  # gamma^n, or 0 if the episode terminated.
    sequences: Sequences | None = None


class CriticReport(NamedTuple):
    loss: Scalar
    q_mean: Scalar
    target_mean: Scalar


class ActorReport(NamedTuple):
    loss: Scalar
    entropy: Scalar
    freedom: Scalar = 1.0  # The most entropy that the masks allow, as a share of that without.


class SacKernels(Acting, Protocol):
    def critic_gradients(self, batch: ReplayBatch, alpha: Scalar, noise: Array) -> CriticReport:
        """Of (Q_i(s, a) - y)^2, averaged over both critics.

        y = r + discount (min_i target_i(s', a') - alpha log pi(a'|s')), with a' drawn by `noise`.
        """

    def actor_gradients(self, batch: ReplayBatch, alpha: Scalar, noise: Array) -> ActorReport:
        """Of alpha log pi(a|s) - min_i Q_i(s, a), with a drawn by `noise`; for the actor only."""


class OptimizerVectors(NamedTuple):
    weights: Tensor
    gradients: Tensor
    square: Tensor  # The running average of the squared gradient.
    mean: Tensor | None  # That of the gradient, for Adam.


class OptimizerKernels(Protocol):
    def gradient_norm(self) -> Scalar: ...

    def shorten_gradients(self, norm: Scalar, limit: float) -> None:
        """Scale them by limit / norm, if that is below 1."""

    def adam(self, spec: AdamSpec, rate: Scalar, steps: Scalar) -> None: ...

    def rmsprop(self, spec: RmspropSpec, rate: Scalar) -> None: ...
