"""How many copies play a cell, in how many processes, and for how long at most.

Nothing here is timed, since the choice can change the last digits of a network's actions.
"""

import math
from contextlib import closing
from typing import NamedTuple

import numpy as np

from rlyard_core.checks import repeats
from rlyard_core.envs import open_envs
from rlyard_core.envs.batch import EnvFacts
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.restarts import Restarts
from rlyard_core.spaces import Spaces
from rlyard_schemas.evaluations.spec import EvaluationRequest
from rlyard_schemas.limits import MAX_ENVS, MAX_STEPS
from rlyard_schemas.spec.job import EnvSpec

_STOCK_COPIES, _STOCK_COPIES_WITH_IMAGES = 64, 16
_PROCESSES_PER_CPU = 32
_LONGEST_UNLIMITED, _LONGEST_ATARI = 10_000, 108_000  # In the environment's own steps.


class Probe(NamedTuple):
    """What one copy has shown of a scenario."""

    spaces: Spaces
    facts: EnvFacts
    follows_seed: bool  # Two resets with one seed give one observation.


class Layout(NamedTuple):
    env: EnvSpec  # With `isolate` settled.
    copies: int
    processes: int
    most_copies: int  # As many as there would be for more episodes.


def probe(plan: BatchPlan, restarts: Restarts) -> Probe:
    """The copy is closed again, since resets may have moved it on through its data."""
    with closing(open_envs(plan, None, restarts)) as envs:
        facts = envs.facts()
        follows = facts.is_stock or np.array_equal(repeats.begin(envs), repeats.begin(envs))
        return Probe(envs.spaces, facts, follows)


def choose_layout(
    request: EvaluationRequest, env: EnvSpec, found: Probe, acts_in_batches: bool
) -> Layout:
    """Copies share a process only if they are known to be independent, or the spec says so."""
    if found.spaces.batch:
        return Layout(env, found.spaces.batch, 1, found.spaces.batch)
    cpus, is_stock = request.resources.cpus, found.facts.is_stock
    processes = max(env.processes, cpus)
    # Each copy of one that walks through its data would play the same first records.
    usual = processes if found.follows_seed else 1
    if is_stock and acts_in_batches and env.isolate is not True:
        usual = _STOCK_COPIES_WITH_IMAGES if found.spaces.observations.images else _STOCK_COPIES
    most = min(request.copies or usual, env.max_copies or MAX_ENVS)
    if env.isolate is True or (env.isolate == "auto" and most > 1 and not is_stock):
        env = env.model_copy(update={"isolate": True})
        most = min(most, max(processes, _PROCESSES_PER_CPU * cpus))
    copies = min(most, request.episodes)
    return Layout(env, copies, min(processes, copies), most)


def longest_episode(env: EnvSpec, found: Probe) -> int:
    """In the policy's steps. Whatever their `frame_skip`, all policies get equally long."""
    if env.max_episode_steps or found.facts.time_limit or "TimeLimit" in found.facts.wrappers:
        return MAX_STEPS
    return math.ceil((_LONGEST_ATARI if env.is_atari else _LONGEST_UNLIMITED) / env.frame_skip)
