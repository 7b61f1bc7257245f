"""Options for each reset, and a batch that deals in the environment's own values."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest

from rlyard_core import TrainingError
from rlyard_core.envs import open_envs
from rlyard_core.envs.batch import Purpose
from rlyard_core.envs.plan import BatchPlan
from rlyard_core.envs.restarts import Restarts
from rlyard_core.spaces import Spaces
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import EnvSpec
from scenario_envs import Tank
from simulators import batched
from training import slow


def opened(spaces=None, factory=None, **settings):
    spec, code = EnvSpec(**settings), UserCode(env_factory=factory)
    plan = BatchPlan(spec, code, Purpose.EVALUATION, range(2), options={"hour": 7})
    return closing(open_envs(plan, spaces, Restarts(0)))


@pytest.mark.parametrize(
    "settings",
    [{}, {"factory": partial(batched, "sb3", Tank)}, slow({"isolate": True})],
)
def test_every_reset_gets_its_own_copy_of_the_options(settings):
    """A `Tank` takes the hour out of the options that it is given."""
    with opened(entry_point="scenario_envs:Tank", **settings) as probe:
        raw = Spaces.from_description(probe.spaces.describe() | {"is_raw": True})
    with opened(raw, entry_point="scenario_envs:Tank", **settings) as envs:
        for _ in range(2):
            envs.start([3, 4])
            for row, seed in enumerate([3, 4]):
                expected, _ = Tank().reset(seed=seed, options={"hour": 7})
                np.testing.assert_equal(dict(envs.raw_observations()[row]), expected)


def test_the_reset_that_finds_the_spaces_gets_them_too():
    class Demanding(Tank):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=seed, options={"hour": options["hour"]})

    for factory in (Demanding, partial(batched, "NextStep", Demanding)):
        with opened(factory=factory, entry_point="a:b") as envs:
            assert envs.spaces.observations.space == Tank().observation_space


def test_an_old_environment_that_would_ignore_them_says_so():
    with pytest.raises(TrainingError, match="takes no options"):
        opened(entry_point="old_gym_envs:Walk21")
