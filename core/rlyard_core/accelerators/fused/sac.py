"""SAC, with one call for acting and one for each update."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from rlyard_core.accelerators.fused.acting import UNCHANGED, FusedActor
from rlyard_core.accelerators.fused.compiler import bind
from rlyard_core.accelerators.fused.kernels import sac
from rlyard_core.accelerators.fused.kernels.layers import Network
from rlyard_core.accelerators.fused.kernels.replay import Ring, Transitions
from rlyard_core.accelerators.fused.kernels.sac import Agent, Training
from rlyard_core.accelerators.fused.networks import network_of, policy_of, space
from rlyard_core.accelerators.fused.optimizer import state_of
from rlyard_core.algorithms.learner import Setup
from rlyard_core.algorithms.sac.kernels import ActorReport, CriticReport, SacKernels
from rlyard_core.algorithms.sac.learner import SAC, actor_metrics, critic_metrics
from rlyard_core.algorithms.sac.replay.sampling import ReplayBatch
from rlyard_core.arrays import Array, Report
from rlyard_core.networks.actors import SoftActorCritic, twins_of
from rlyard_core.networks.precision import Precision


def agent_of(networks: SoftActorCritic, rows: int) -> Agent:
    policy = policy_of(networks.actor, rows)
    first, second, third, fourth = (
        network_of(each, rows) for each in twins_of(networks.critics) + twins_of(networks.targets)
    )
    # Networks that take turns share their space, which then stays in cache.
    if _widths(policy.network) == _widths(first):
        policy = policy._replace(network=_sharing("d_inputs", policy.network, first))
    critics = first, _sharing("d_inputs", second, first)
    targets = _sharing("outputs", third, first), _sharing("outputs", fourth, second)
    size, width = policy.observation_size, networks.actor.head.action_width
    batch = Transitions(
        space(rows, size), space(rows, width), space(rows), space(rows, size), space(rows)
    )
    return Agent(
        policy,
        critics,
        targets,
        batch,
        joined=space(rows, size + width),
        values=space(rows),
        entropies=space(rows),
        d_actions=space(rows, width),
        chosen=np.zeros(rows, np.int64),
    )


def _widths(network: Network) -> list[int]:
    return list(network.body.layers["outputs"])


def _sharing(field: str, guest: Network, host: Network) -> Network:
    """The host has the guest's hidden layers, and at least its inputs."""
    body, head = (
        ours._replace(**{field: getattr(theirs, field)})
        for ours, theirs in ((guest.body, host.body), (guest.head, host.head))
    )
    return guest._replace(body=body, head=head)


class _Passes(NamedTuple):
    batch: Transitions
    critic: Callable[..., tuple[float, float, float]]
    actor: Callable[..., tuple[float, float, float]]

    @classmethod
    def of(cls, networks: SoftActorCritic, rows: int) -> "_Passes":
        agent = agent_of(networks, rows)
        return cls(agent.batch, bind(sac.critic_gradients, agent), bind(sac.actor_gradients, agent))


class FusedSacKernels(SacKernels):
    def __init__(self, networks: SoftActorCritic, precision: Precision) -> None:
        super().__init__(networks, precision)
        self._actor = FusedActor(networks.actor)
        self._passes = cache(partial(_Passes.of, networks))

    def act(self, observations: Array, noise: Array) -> Array:
        return self._actor.act(observations, noise)

    def critic_gradients(self, batch: ReplayBatch, alpha: float, noise: Array) -> CriticReport:
        return CriticReport(*self._holding(batch).critic(alpha, noise))

    def actor_gradients(self, batch: ReplayBatch, alpha: float, noise: Array) -> ActorReport:
        return ActorReport(*self._holding(batch).actor(alpha, noise))

    def _holding(self, batch: ReplayBatch) -> _Passes:
        passes = self._passes(len(batch.rewards))
        given: tuple[Array, ...] = batch[:5]
        for target, values in zip(passes.batch, given, strict=True):
            target[:] = values.reshape(target.shape)
        return passes


class FusedSAC(SAC):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        settings, column = self._settings, self._replay.column
        self._acting = FusedActor(self._networks.actor)
        limit = math.inf if settings.max_grad_norm is None else settings.max_grad_norm
        training = Training(
            state_of(self._actor),
            state_of(self._critics),
            self._targets.values.numpy(),
            float(settings.tau),
            float(limit),
        )
        is_index = setup.spaces.actions.is_index
        ring = Ring(
            observations=column("observations"),
            successors=column("successors"),
            kept=self._replay.packing.kept,
            actions=space(0, 0) if is_index else column("actions"),
            picks=column("actions") if is_index else np.zeros(0, np.int64),
            rewards=column("rewards"),
            ended=column("ended"),
            terminated=column("terminated"),
            rows=self._replay.rows,
            n_step=settings.n_step,
            gamma=float(settings.gamma),
            clips_rewards=setup.spec.env.clip_rewards,
        )
        agent = agent_of(self._networks, settings.batch_size)
        self._fused_update = bind(sac.update, agent, training, ring)

    def _act(self, noise: Array) -> Array:
        raw, standardizer = self._runner.buffers.observations, self._normalizers.standardizer()
        return self._acting.act(raw, noise, standardizer)

    def _sample_and_update(
        self, alpha: float, actor_rate: float | None, critic_rate: float
    ) -> Report:
        normalizers, rows = self._normalizers, self._settings.batch_size
        found = self._fused_update(
            self._sampler.draw(self._rng, rows),
            self._networks.actor.head.noise(self._rng, 1 if actor_rate is None else 2, rows),
            *normalizers.standardizer() or UNCHANGED,
            normalizers.reward_unit(),
            self._replay.written,
            alpha,
            actor_rate or 0.0,
            critic_rate,
        )
        report = critic_metrics(CriticReport(*found[:3]), found[3])
        if actor_rate is not None:
            report |= actor_metrics(ActorReport(*found[4:7]), found[7])
        return report
