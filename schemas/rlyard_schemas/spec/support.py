"""What each accelerator supports. It is declared here so that the API can refuse at submission.

Accelerators opt in: a setting that one does not list must be at its default, or the job runs the
definition instead. So a new setting is never silently ignored.
"""

from collections.abc import Collection, Iterator
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from rlyard_schemas.spec.fields import Block


class SpaceFeature(StrEnum):
    """What an environment may have beyond one agent with vectors in, and a Box or a choice out."""

    IMAGES = "images"
    MASKS = "action masks"
    FACTORED_ACTIONS = "several choices in one action"
    AGENTS = "several agents"
    FILLERS = "steps that do not count"


class Support(NamedTuple):
    """`settings` holds `path` for any value of a setting or block, and `path: value` for one."""

    settings: set[str]
    features: set[SpaceFeature]

    def obstacle(
        self, block: Block, features: Collection[SpaceFeature] = (), prefix: str = ""
    ) -> str | None:
        """The first setting or feature that is not supported. `prefix` is the path to a block."""
        unsupported = (each for each in features if each not in self.features)
        return next(chain(self._unsupported(block, prefix), unsupported), None)

    def _unsupported(self, block: Block, prefix: str) -> Iterator[str]:
        for name, field in type(block).model_fields.items():
            path, value = prefix + name, getattr(block, name)
            if path in self.settings:
                continue
            if isinstance(value, Block):
                yield from self._unsupported(value, f"{path}.")
            elif value != field.get_default(call_default_factory=True):
                if not any(each.startswith(f"{path}: ") for each in self.settings):
                    yield path
                elif f"{path}: {value}" not in self.settings:
                    yield f"{path}: {value}"


def _in(block: str, *names: str) -> set[str]:
    return {f"{block}.{name}" for name in names}


# What only the service and the training loop read.
_AROUND_THE_LEARNER = {
    *("name", "project", "labels", "bundle", "start_from", "total_steps", "seed", "stop"),
    *("evaluation", "metrics", "checkpoints", "priority", "max_retries", "stall_seconds"),
    *_in("resources", "cpus", "memory_gb", "gpu_share", "backend", "tags"),
}
_COMMON = {
    *_AROUND_THE_LEARNER,
    *_in("env", "id", "entry_point", "kwargs", "wrappers", "info_metrics", "num_envs", "processes"),
    *_in("env", "max_episode_steps", "max_training_episode_steps", "end_on_life_loss"),
    *_in("env", "normalize_observations", "normalize_rewards", "clip_rewards"),
    *_in("env", "from_pixels", "frame_skip", "frame_stack", "action_masks", "float_images"),
    *_in("env", "fmu", "isolate", "max_copies", "step_timeout_seconds", "variables", "secrets"),
    "env.curriculum",
    *_in("network", "hidden", "critic_hidden", "activation: relu", "shared"),
    *_in("algorithm", "gamma", "learning_rate", "critic_learning_rate", "max_grad_norm"),
    *_in("algorithm", "initial_log_std"),
    *_in("algorithm.optimizer", "name: adam", "name: rmsprop", "name: rmsprop_tf"),
    *_in("algorithm.optimizer", "eps", "betas", "alpha"),
    # These do nothing without `network.recurrent` or `algorithm.sde`.
    *("network.memory_size", *_in("algorithm", "sde_steps", "sequence_steps", "burn_in_steps")),
}
_A2C = {
    *_in("algorithm", "name: a2c", "rollout_steps", "gae_lambda", "entropy_coef", "value_coef"),
    *_in("algorithm", "normalize_advantage", "normalize_returns", "use_critic", "orthogonal_init"),
}
_A3C = _A2C | _in("algorithm", "name: a3c", "actors")
_PPO = _A2C | _in("algorithm", "name: ppo", "epochs", "batch_size", "clip_range", "target_kl")
_SAC = {
    *_in("algorithm", "name: sac", "batch_size", "buffer_size", "train_every", "gradient_steps"),
    *_in("algorithm", "learning_starts", "warmup_hold_steps", "tau", "n_step", "actor_every"),
    *_in("algorithm", "alpha", "initial_alpha", "target_entropy"),
}
_AUTO = {"algorithm.name: auto"}  # It becomes PPO or SAC.
_BY_AUTOGRAD = {"algorithm.sde", *_in("network", "layer_norm", "entry_point", "kwargs")}

FUSED = Support(
    {
        *(_COMMON | _A2C | _A3C | _PPO | _SAC | _AUTO),
        *("algorithm.critic_batch_size", *_in("resources", "device: cpu", "learners")),
        *("network.layer_norm", "env.max_restarts"),
    },
    {SpaceFeature.AGENTS, SpaceFeature.FILLERS, SpaceFeature.MASKS, SpaceFeature.FACTORED_ACTIONS},
)

# A graph has fixed shapes, and cannot wait for the host or for other learners.
CUDA_GRAPH = Support(
    {
        *(_COMMON | _A2C | _PPO | _SAC | _AUTO | _BY_AUTOGRAD),
        *_in("resources", "device", "precision: bf16"),
    },
    {SpaceFeature.IMAGES, SpaceFeature.MASKS, SpaceFeature.FACTORED_ACTIONS},
)

# It gains only where the first update after a rollout reads all of that rollout, in order.
FEATURE_REUSE = Support(
    {
        *(_COMMON | _A2C | _A3C | _BY_AUTOGRAD),
        *("algorithm.critic_batch_size", *_in("resources", "device", "precision", "learners")),
    },
    {SpaceFeature.IMAGES, SpaceFeature.MASKS, SpaceFeature.FACTORED_ACTIONS},
)
