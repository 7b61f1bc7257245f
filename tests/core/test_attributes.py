"""Setting an attribute of running environments, as a curriculum does."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest

from rlyard_core import TrainingError
from rlyard_core.envs.batch import Purpose
from rlyard_schemas.metrics import Metric
from rlyard_schemas.spec.job import EnvSpec
from scenario_envs import Wage
from simulators import batched
from training import batch_of, slow, through_a_file

WAGE = {"entry_point": "scenario_envs:Wage", "max_episode_steps": 100}


def training(count=1, factory=None, **settings):
    return closing(batch_of(EnvSpec(**settings), Purpose.TRAINING, count, factory))


def returns(envs, steps):
    """Of the first copy's episodes that end in so many steps."""
    actions = envs.spaces.actions.empty(len(envs.buffers.rewards))
    ended = [envs.step(actions) for _ in range(steps)]
    return [each[0].get(Metric.EPISODE_RETURN) for each in ended if 0 in each]


@pytest.mark.parametrize(
    "settings",
    [WAGE, {"entry_point": "scenario_envs:wrapped_crew"}, slow(WAGE | {"isolate": True})],
)
def test_a_value_waits_for_the_next_reset_and_outlasts_reopening(settings):
    with training(2, **settings) as envs:
        envs.start([0, 1])
        returns(envs, 1)
        envs.set_attribute("wage", 5)
        assert returns(envs, 5) == [3, 15]
        with pytest.raises(TrainingError, match=r"attribute wages\. .* Did you mean wage\?"):
            envs.set_attribute("wages", 2)
        with pytest.raises(TrainingError, match="It is a method"):
            envs.set_attribute("step", 2)

        envs.close()
        envs.reopen()
        envs.start([0, 1])
        assert returns(envs, 3) == [15]


def test_it_reaches_an_environment_of_the_old_gym():
    with training(entry_point="old_gym_envs:Walk21", kwargs={"limit": 2}) as envs:
        envs.start([0])
        envs.set_attribute("limit", 4)
        assert returns(envs, 6) == [2, 4]


@pytest.mark.parametrize("kind", ["NextStep", "SameStep", "Disabled", "sb3"])
def test_each_copy_of_a_batch_gets_it_between_its_own_episodes(kind):
    lengths = iter([2, 5])
    factory = partial(batched, kind, lambda: Wage(next(lengths)))
    with training(2, factory, entry_point="a:b") as envs:
        envs.start([0, 1])
        envs.set_attribute("wage", 7)
        ended = [envs.step(np.zeros(2, np.int64)) for _ in range(11)]
        paid = [[each[n][Metric.EPISODE_RETURN] for each in ended if n in each] for n in (0, 1)]
        assert (paid[0][:2], paid[1]) == ([2, 14], [5, 35])
        with pytest.raises(TrainingError, match="attribute salary"):
            envs.set_attribute("salary", 2)


@pytest.mark.parametrize(
    ("settings", "name", "values"),
    [
        ({"id": "Pendulum-v1", "max_episode_steps": 3}, "g", [2.0, 30.0]),
        (WAGE, "wage", [2, 9]),
        slow(WAGE | {"isolate": True}, "wage", [2, 9]),
    ],
)
def test_a_resume_keeps_each_episodes_value_and_the_one_that_waits(settings, name, values):
    with training(2, **settings) as envs, training(2, **settings) as resumed:
        envs.set_attribute(name, values[0])
        envs.start([0, 1])
        returns(envs, 4)
        envs.set_attribute(name, values[1])

        assert resumed.start([0, 1], through_a_file(envs.state()))
        assert returns(resumed, 8) == returns(envs, 8)


def test_a_resume_keeps_an_attribute_of_a_whole_batch():
    with training(entry_point="simulators:Guesses") as envs:
        envs.set_attribute("left", -5)
        envs.start([0])
        envs.set_attribute("left", 1)  # Which breaks the next step.
        saved = through_a_file(envs.state())
    with training(entry_point="simulators:Guesses") as resumed:
        assert resumed.start([0], saved)
        assert len(returns(resumed, 4)) == 1
        with pytest.raises(TrainingError, match="the batch broke"):
            returns(resumed, 1)


@pytest.mark.slow
def test_a_restarted_copy_gets_it_again():
    kwargs = {"fault": "raise", "at": 4}
    with training(entry_point="simulators:Fragile", kwargs=kwargs, max_restarts=1) as envs:
        envs.set_attribute("length", 2)
        envs.start([0])
        assert returns(envs, 6) == [0, None, 0]
