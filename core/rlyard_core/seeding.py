"""Independent random streams, all derived from the job's seed. Training reads no global one."""

from enum import IntEnum

import numpy as np
import torch


class Stream(IntEnum):
    WEIGHTS = 0
    LEARNER = 1
    ENVS = 2
    EVALUATION_ENVS = 3
    EVALUATION_ACTIONS = 4


def seeds(seed: int, stream: Stream, *branch: int, count: int) -> list[int]:
    sequence = np.random.SeedSequence(seed, spawn_key=(stream, *branch))
    return [int(value) for value in sequence.generate_state(count)]


def generator(seed: int, stream: Stream, *branch: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *branch)))


def weight_generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seeds(seed, Stream.WEIGHTS, count=1)[0])
