"""The small description of an environment from which a job's settings are chosen."""

from dataclasses import dataclass
from enum import StrEnum

from rlyard_schemas.spec.job import JobSpec

_SMALL_OBSERVATION = 10


class EnvKind(StrEnum):
    DISCRETE = "discrete"
    SMALL_CONTINUOUS = "small_continuous"
    CONTINUOUS = "continuous"
    PIXELS = "pixels"
    ATARI = "atari"


@dataclass(frozen=True)
class EnvTraits:
    observation_size: int
    continuous_actions: int
    options: int = 0  # Of its discrete actions.
    has_images: bool = False
    step_seconds: float = 0.0
    episode_steps: int | None = None  # Its time limit, if a short trial finds one.
    suits_sac: bool = True  # Its actions are one choice, or a bounded Box.
    quantities: int = 0  # The numbers in an observation that are no choice, flag or pixel.
    float_pixels: int = 0  # In one frame of its float images.
    has_gpu: bool = False  # The job may use one.
    batch: int | None = None  # Its own copies, if it steps many at once.
    start_seconds: float = 0.0
    waits_to_step: bool = False  # It leaves the CPU idle meanwhile.
    needs_own_process: bool = False
    follows_seed: bool = True  # If not, it is unseeded or walks through a data set.
    repeats: bool = True  # A new copy does as the first did, so it is not unseeded.

    def kind(self, spec: JobSpec) -> EnvKind:
        if self.has_images:
            return EnvKind.ATARI if spec.env.is_atari else EnvKind.PIXELS
        if not self.continuous_actions:
            return EnvKind.DISCRETE
        is_small = self.observation_size <= _SMALL_OBSERVATION
        return EnvKind.SMALL_CONTINUOUS if is_small else EnvKind.CONTINUOUS


# An environment of each kind.
TYPICAL = {
    EnvKind.DISCRETE: EnvTraits(4, 0, options=2),
    EnvKind.SMALL_CONTINUOUS: EnvTraits(4, 2),
    EnvKind.CONTINUOUS: EnvTraits(40, 2),
    EnvKind.PIXELS: EnvTraits(0, 2, has_images=True),
    EnvKind.ATARI: EnvTraits(0, 0, options=4, has_images=True),
}
