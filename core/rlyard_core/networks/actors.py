"""Whole networks: an actor, and the critics that each algorithm pairs it with."""

import math
from copy import deepcopy
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from rlyard_core.envs.spaces import DiscreteActions, Spaces
from rlyard_core.networks.heads import CategoricalHead, GaussianHead, Head, SquashedGaussianHead
from rlyard_core.networks.mlp import Mlp, init_orthogonal, init_uniform, linear
from rlyard_schemas.spec.job import NetworkSpec

AnyHead = TypeVar("AnyHead", bound=Head)


class Actor(nn.Module, Generic[AnyHead]):
    def __init__(self, encoder: Mlp, head: AnyHead) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head

    def forward(self, observations: Tensor, noise: Tensor) -> Tensor:
        return self.head.act(self.encoder(observations), noise)


class Critic(nn.Module):
    """Gives one number for each row."""

    def __init__(self, encoder: Mlp) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = linear(encoder.output_size, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.read(self.encoder(inputs))

    def read(self, features: Tensor) -> Tensor:
        return torch.squeeze(self.head(features), -1)


class ActorCritic:
    """The networks of A2C and A3C."""

    def __init__(
        self, spaces: Spaces, spec: NetworkSpec, use_critic: bool, generator: torch.Generator
    ) -> None:
        def new_encoder() -> Mlp:
            encoder = Mlp(spaces.observation_size, spec)
            init_orthogonal(encoder, math.sqrt(2), generator)
            return encoder

        encoder = new_encoder()
        kind = CategoricalHead if isinstance(spaces.actions, DiscreteActions) else GaussianHead
        head: CategoricalHead | GaussianHead = kind(encoder.output_size, spaces.actions.size)
        init_orthogonal(head, 0.01, generator)  # The first policy is all but uniform.
        self.actor = Actor(encoder, head)
        self.shared = spec.shared
        self.critic = Critic(encoder if spec.shared else new_encoder()) if use_critic else None
        if self.critic:
            init_orthogonal(self.critic.head, 1.0, generator)

    def groups(self) -> dict[str, nn.Module]:
        """Every parameter once, in the groups that are optimised together."""
        if self.critic is None:
            return {"actor": self.actor}
        if self.shared:
            return {
                "actor": self.actor.head,
                "shared": self.actor.encoder,
                "critic": self.critic.head,
            }
        return {"actor": self.actor, "critic": self.critic}


class SoftActorCritic:
    """The networks of SAC. A critic reads an observation joined to an action."""

    def __init__(self, spaces: Spaces, spec: NetworkSpec, generator: torch.Generator) -> None:
        encoder = Mlp(spaces.observation_size, spec)
        self.actor = Actor(encoder, SquashedGaussianHead(encoder.output_size, spaces.actions.size))
        joined = spaces.observation_size + spaces.actions.size
        self.critics = nn.ModuleList(Critic(Mlp(joined, spec)) for _ in range(2))
        init_uniform(self.actor, generator)
        init_uniform(self.critics, generator)
        self.targets = deepcopy(self.critics).requires_grad_(False)
