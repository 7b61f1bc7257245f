"""An actor as it was at one step, with all that it needs to act: the content of a policy file."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import torch

from rlyard_core.arrays import Array, State
from rlyard_core.envs import open_envs
from rlyard_core.envs.batch import Purpose
from rlyard_core.envs.factory import make_env
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.restarts import Restarts
from rlyard_core.evaluation import Evaluator
from rlyard_core.networks.actors import Actor, Blueprint
from rlyard_core.networks.heads import HEADS, Head, SdeHead, head_for
from rlyard_core.networks.passes import ForwardPasses, Sequences
from rlyard_core.networks.precision import Precision
from rlyard_core.policies.normalization import Standardizer, standardized
from rlyard_core.runtime.seeding import VERSION_1_SEED_BITS
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.evaluated import evaluated_attributes, evaluated_env
from rlyard_schemas.spec.job import EnvSpec, EvaluationSpec, JobSpec, NetworkSpec
from rlyard_schemas.spec.support import FUSED


class Snapshot:
    def __init__(self, content: State, code: UserCode) -> None:
        self.content, self.code = content, code
        self._env = EnvSpec(**content["env"])
        self.spaces = Spaces.from_description(content["spaces"])
        statistics, codec = content["observation_statistics"], self.spaces.observations
        self.standardizer = Standardizer.from_description(statistics, codec) if statistics else None
        plan = Blueprint(self.spaces, NetworkSpec(**content["network"]), code)
        self.actor = plan.actor(self._head_class()).requires_grad_(False)
        self.actor.load_state_dict({k: torch.tensor(v) for k, v in content["actor"].items()})
        self._passes = ForwardPasses(self.actor, Precision())
        is_plain = not isinstance(self.actor.head, SdeHead)
        obstacle = FUSED.obstacle(plan.spec, self.spaces.features, prefix="network.")
        self._can_fuse = is_plain and not obstacle

    @classmethod
    def of(
        cls,
        spec: JobSpec,
        spaces: Spaces,
        code: UserCode,
        actor: Actor,
        standardizer: Standardizer | None,
        evaluation_seed_bits: int,
    ) -> "Snapshot":
        content = {
            "algorithm": spec.algorithm.name,
            **spec.model_dump(mode="json", include={"env", "network", "evaluation", "seed"}),
            "evaluation_seed_bits": evaluation_seed_bits,
            "spaces": spaces.describe(),
            "distribution": actor.head.name,
            "observation_statistics": standardizer and standardizer.describe(spaces.observations),
            "actor": {name: each.cpu().numpy().copy() for name, each in actor.state_dict().items()},
        }
        return cls(content, code)

    def make_env(self, **kwargs: Any) -> Any:
        """One environment for the user. Several agents get their job's time limit as a wrapper."""
        env = make_env(self._env, self.code, **kwargs)
        if not (self.spaces.agents and self._env.max_episode_steps):
            return env
        from rlyard_core.envs.sources.pettingzoo_limit import ParallelTimeLimit

        return ParallelTimeLimit(env, self._env.max_episode_steps)

    @contextmanager
    def evaluator(
        self, episodes: int | None = None, seed: int | None = None, **kwargs: Any
    ) -> Iterator[Evaluator]:
        changes = {} if episodes is None else {"episodes": episodes}
        settings = EvaluationSpec(**self.content["evaluation"] | changes)
        seed = self.content["seed"] if seed is None else seed
        bits = self.content.get("evaluation_seed_bits", VERSION_1_SEED_BITS)
        copies, restarts = range(settings.side_by_side), Restarts(self._env.max_restarts)
        env = evaluated_env(self._env, settings)
        attributes = evaluated_attributes(env, settings)
        plan = BatchPlan(
            env, self.code, Purpose.EVALUATION, copies, seed, kwargs, attributes=attributes
        )
        with closing(open_envs(plan, self.spaces, restarts, settings.processes)) as envs:
            yield Evaluator(envs, settings, seed, bits)

    def act(
        self, rows: Array, starts: Array, memory: Array | None, rng: np.random.Generator | None
    ) -> tuple[Array, Array | None]:
        head = self.actor.head
        noise = (
            head.noise(rng, len(rows))
            if rng
            else np.zeros((len(rows), head.noise_size), np.float32)
        )
        if self._fused:
            return self._fused.act(rows, noise, self.standardizer), None
        observations = standardized(rows, self.standardizer)
        if self.actor.reader.state_size:
            return self._passes.act_recurrent(observations, noise, Sequences(starts[None], memory))
        return self._passes.act(observations, noise), None

    def _head_class(self) -> type[Head]:
        head, actions = HEADS[self.content["distribution"]], self.spaces.actions
        fitting = {
            head_for(actions, squashed=a, sde=b) for a, b in product((True, False), repeat=2)
        }
        if head not in fitting:
            raise ValueError(f"a {head.name} distribution cannot act in {actions.space}")
        return head

    @cached_property
    def _fused(self) -> Any:
        """Several times quicker than torch. Numba is imported only by a program that needs it."""
        if not self._can_fuse:
            return None
        from rlyard_core.accelerators.fused.acting import finished_actor

        return finished_actor(self.actor)
