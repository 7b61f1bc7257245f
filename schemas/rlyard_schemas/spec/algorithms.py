"""The settings of each algorithm."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from rlyard_schemas.limits import MAX_ACTORS, MAX_BUFFER_SIZE
from rlyard_schemas.spec.fields import (
    COUNT,
    KEYWORD,
    NUMBER,
    BatchSize,
    Block,
    Fraction,
    NonNegative,
    Number,
    Positive,
    Step,
    named,
    preset,
)
from rlyard_schemas.spec.schedules import Schedule

Decay = Annotated[float, Field(ge=0, lt=1), NUMBER]


class AdamSpec(Block):
    """Adam (Kingma and Ba, 2015)."""

    name: Literal["adam"]
    eps: Positive = Field(1e-8, description="Added to the denominator.")
    betas: tuple[Decay, Decay] = Field((0.9, 0.999), description="Decay of the two averages.")


class RmspropSpec(Block):
    """RMSprop. `rmsprop_tf` puts `eps` inside the root and starts its average at 1."""

    name: Literal["rmsprop", "rmsprop_tf"]
    eps: Positive = Field(1e-5, description="Added to the denominator.")
    alpha: Decay = Field(0.99, description="Decay of the average squared gradient.")


_AnyOptimizer = Annotated[AdamSpec | RmspropSpec, Discriminator("name")]
OptimizerSpec = Annotated[
    _AnyOptimizer,
    BeforeValidator(
        named, json_schema_input_type=Literal["adam", "rmsprop", "rmsprop_tf"] | _AnyOptimizer
    ),
]


def _auto_or_number(value: Any) -> str:
    is_word = isinstance(value, str) and value.strip()[:1].isalpha()
    return "<auto>" if is_word else "<number>"


_Auto = Annotated[Literal["auto"], KEYWORD, Tag("<auto>")]


class LearnerSpec(Block):
    """What every algorithm takes."""

    name: str
    gamma: Fraction = preset(0.99, "Discount of future rewards.")
    learning_rate: Schedule = preset(3e-4, "Step size of the actor, and of shared layers.")
    critic_learning_rate: Schedule | None = preset(
        None, "Step size of the critic. Null follows `learning_rate`."
    )
    optimizer: OptimizerSpec = preset(AdamSpec(name="adam"), "A name, or a name with options.")
    max_grad_norm: Positive | None = preset(None, "Longest gradient. Null turns clipping off.")
    sde: bool = preset(False, "Explore with state-dependent noise (gSDE). For Box actions.")
    sde_steps: BatchSize = preset(16, "Steps for which gSDE holds its noise.")
    initial_log_std: Annotated[float, Field(ge=-20, le=2), NUMBER] = preset(
        0.0, "Where the noise of Box actions starts. SAC uses it only with `sde`."
    )


class AutoSpec(LearnerSpec):
    """PPO or SAC, whichever suits the environment and the budget."""

    name: Literal["auto"]


class ActorCriticSpec(LearnerSpec):
    """What A2C, A3C and PPO share: the rollout and its advantages."""

    rollout_steps: BatchSize = preset(5, "Steps of each environment in one rollout.")
    gae_lambda: Fraction = preset(1.0, "GAE's trace decay. 1 gives plain n-step returns.")
    entropy_coef: Schedule = preset(0.0, "Weight of the entropy bonus.")
    value_coef: Schedule = preset(0.5, "Weight of the critic's mean squared error.")
    normalize_advantage: bool = preset(False, "Standardise the advantages of each update.")
    normalize_returns: bool = preset(
        False, "Divide value targets and advantages by the running deviation of returns."
    )
    use_critic: bool = Field(
        True, description="False learns from the rollout's discounted rewards alone (REINFORCE)."
    )
    orthogonal_init: bool = Field(
        True, description="False starts the layers after the encoder as torch does, and smaller."
    )


class A2CSpec(ActorCriticSpec):
    """Advantage actor-critic: one update from each rollout of parallel environments."""

    name: Literal["a2c"]
    critic_batch_size: BatchSize | None = Field(
        None,
        description="Train the critic after the actor, in shuffled minibatches of this size. "
        "Null trains both in one step.",
    )


class A3CSpec(ActorCriticSpec):
    """Asynchronous advantage actor-critic: processes that update shared weights without locks."""

    name: Literal["a3c"]
    actors: Annotated[int, Field(ge=1, le=MAX_ACTORS), COUNT] = preset(
        2, "Processes, each with `env.num_envs` environments of its own."
    )


class PPOSpec(ActorCriticSpec):
    """Proximal policy optimisation: epochs of clipped updates from each rollout."""

    name: Literal["ppo"]
    epochs: Annotated[int, Field(ge=1, le=1000), COUNT] = preset(10, "Passes over each rollout.")
    batch_size: Annotated[int, Field(ge=1, le=MAX_BUFFER_SIZE), COUNT] = preset(
        64, "Most steps in one update. With `network.recurrent`, a multiple of `rollout_steps`."
    )
    clip_range: Schedule = preset(0.2, "How far from 1 an action's probability ratio still gains.")
    target_kl: Positive | None = preset(
        None, "End the epochs when `policy/kl` passes 1.5 times this. Null never does."
    )


class SACSpec(LearnerSpec):
    """Soft actor-critic: off-policy, for bounded continuous actions or one discrete choice."""

    name: Literal["sac"]
    batch_size: BatchSize = preset(256, "Transitions in one update.")
    buffer_size: Annotated[int, Field(ge=1, le=MAX_BUFFER_SIZE), COUNT] = preset(
        1_000_000, "Transitions that replay holds."
    )
    learning_starts: Step = preset(1000, "Steps of random actions before the first update.")
    warmup_hold_steps: BatchSize = preset(
        1,
        "Steps for which each of those actions is held, on average. Held actions travel further "
        "than fresh ones. Masked actions are never held.",
    )
    train_every: BatchSize = preset(1, "Steps of each environment between rounds of updates.")
    gradient_steps: BatchSize = preset(1, "Updates in each round.")
    actor_every: BatchSize = preset(1, "The actor learns at one in this many updates.")
    tau: Annotated[float, Field(gt=0, le=1), NUMBER] = preset(
        0.005, "How far the target critics move towards the critics at each update."
    )
    alpha: Annotated[
        _Auto | Annotated[NonNegative, Tag("<number>")], Discriminator(_auto_or_number)
    ] = Field("auto", description="The temperature. `auto` learns it, at `learning_rate`.")
    initial_alpha: Positive = preset(1.0, "Where a learned temperature starts.")
    target_entropy: Annotated[
        _Auto | Annotated[Number, Tag("<number>")], Discriminator(_auto_or_number)
    ] = Field(
        "auto",
        description="What a learned temperature aims for. `auto` is -1 for each Box dimension, "
        "or a share of a uniform choice's entropy.",
    )
    n_step: Annotated[int, Field(ge=1, le=100), COUNT] = preset(
        1, "Rewards in a target before it bootstraps."
    )
    sequence_steps: Annotated[int, Field(ge=1, le=1024), COUNT] = Field(
        16,
        description="With `network.recurrent`: the length of the sequences that make up a batch.",
    )
    burn_in_steps: Annotated[int, Field(ge=0, le=1024), COUNT] = Field(
        16, description="Steps before each sequence that only warm the memory up."
    )


ALGORITHMS: dict[str, type[LearnerSpec]] = {
    "a2c": A2CSpec,
    "a3c": A3CSpec,
    "ppo": PPOSpec,
    "sac": SACSpec,
}


def _auto_unless_named(value: Any) -> Any:
    is_nameless = isinstance(value, dict) and value.get("name") is None
    return value | {"name": "auto"} if is_nameless else named(value)


_AnyAlgorithm = Annotated[AutoSpec | A2CSpec | A3CSpec | PPOSpec | SACSpec, Discriminator("name")]
AlgorithmSpec = Annotated[
    _AnyAlgorithm,
    BeforeValidator(
        _auto_unless_named,
        json_schema_input_type=Literal["auto", "a2c", "a3c", "ppo", "sac"] | _AnyAlgorithm,
    ),
]
