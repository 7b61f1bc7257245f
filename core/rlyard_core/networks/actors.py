"""Whole networks: an actor, and the critics that each algorithm pairs it with."""

import math
from copy import deepcopy
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from rlyard_core.networks.encoders import ObservationBatch
from rlyard_core.networks.extractor import FeatureExtractor
from rlyard_core.networks.heads import Head, head_for
from rlyard_core.networks.memory import RecurrentInput
from rlyard_core.networks.mlp import Mlp, init_orthogonal, init_uniform, linear
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import NetworkSpec


class Actor(nn.Module):
    """Policy files name its parts `reader` (the feature extractor), `body` and `head`."""

    def __init__(self, extractor: FeatureExtractor, body: Mlp, head: Head) -> None:
        super().__init__()
        self.reader, self.body, self.head = extractor, body, head

    def forward(
        self, batch: ObservationBatch, noise: Tensor, past: RecurrentInput | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The actions, and with a memory its next state."""
        features, state = self.reader(batch, past)
        return self.head.act(self.body(features), noise, batch.masks), state


class Critic(nn.Module):
    def __init__(self, extractor: FeatureExtractor, body: Mlp, outputs: int = 1) -> None:
        super().__init__()
        self.reader, self.body = extractor, body
        self.head = linear(body.output_size, outputs)


@dataclass(frozen=True)
class Blueprint:
    """What networks are built from."""

    spaces: Spaces
    spec: NetworkSpec
    code: UserCode = field(default_factory=UserCode)
    sde: bool = False
    log_std: float = 0.0

    def extractor(self, generator: torch.Generator | None) -> FeatureExtractor:
        return FeatureExtractor(self.spaces.observations, self.spec, self.code, generator)

    def actor(self, head: type[Head], generator: torch.Generator | None = None) -> Actor:
        body = Mlp((extractor := self.extractor(generator)).output_size, self.spec)
        return Actor(extractor, body, head(body.output_size, self.spaces.actions, self.log_std))


class ActorCritic:
    """The networks of the on-policy algorithms."""

    def __init__(
        self, plan: Blueprint, use_critic: bool, generator: torch.Generator, orthogonal: bool = True
    ) -> None:
        def initialize(module: nn.Module, gain: float) -> None:
            if orthogonal:
                init_orthogonal(module, gain, generator)
            else:
                init_uniform(module, generator)

        head = head_for(plan.spaces.actions, squashed=False, sde=plan.sde)
        self.actor = plan.actor(head, generator)
        initialize(self.actor.body, math.sqrt(2))
        initialize(self.actor.head, 0.01)  # The first policy is all but uniform.
        self.shared = plan.spec.shared
        self.critic: Critic | None = None
        if self.shared:
            self.critic = Critic(self.actor.reader, self.actor.body)
        elif use_critic:
            extractor = plan.extractor(generator)
            self.critic = Critic(extractor, Mlp(extractor.output_size, plan.spec.of_critics))
            initialize(self.critic.body, math.sqrt(2))
        if self.critic:
            initialize(self.critic.head, 1.0)

    def groups(self) -> dict[str, nn.Module]:
        """Every parameter once, in the groups that are optimised together."""
        if self.critic is None:
            return {"actor": self.actor}
        if self.shared:
            trunk = nn.ModuleDict({"reader": self.actor.reader, "body": self.actor.body})
            return {"actor": self.actor.head, "shared": trunk, "critic": self.critic.head}
        return {"actor": self.actor, "critic": self.critic}


class SoftActorCritic:
    """The networks of SAC. The twin critics share a feature extractor.

    A critic's body takes the extractor's features joined to a continuous action. For a discrete
    action it takes the features alone, and gives the value of each option.
    """

    def __init__(self, plan: Blueprint, generator: torch.Generator) -> None:
        actions = plan.spaces.actions
        self.actor = plan.actor(head_for(actions, squashed=True, sde=plan.sde), generator)
        extractor = plan.extractor(generator)
        inputs, outputs = extractor.output_size + actions.continuous, sum(actions.choices) or 1
        twins = [Critic(extractor, Mlp(inputs, plan.spec.of_critics), outputs) for _ in range(2)]
        networks: list[Actor | Critic] = [self.actor, *twins]
        for network in networks:
            init_uniform(network.body, generator)
            init_uniform(network.head, generator)
        self.critics = nn.ModuleList(twins)
        self.targets = deepcopy(self.critics).requires_grad_(False)


def twins_of(critics: nn.ModuleList) -> list[Critic]:
    return [each for each in critics if isinstance(each, Critic)]
