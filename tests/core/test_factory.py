"""A copy that cannot be handed over is closed, since it may hold a licence."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from rlyard_core import TrainingError
from rlyard_core.envs.factory import make_env
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.job import EnvSpec
from toy_envs import Constant

UNFIT = {"name": "RescaleAction", "kwargs": {"min_action": 0, "max_action": 1}}


def make(made, **settings):
    return make_env(EnvSpec(entry_point="a:b", **settings), UserCode(env_factory=lambda: made))


@pytest.mark.parametrize(
    ("wrappers", "message"),
    [
        ([UNFIT], "Making a:b raised"),
        (["RecordEpisodeStatistics", UNFIT], "Making a:b raised"),
        (["RescaleActoin"], "Did you mean RescaleAction"),
        (["builtins:id"], "builtins:id gave a int, not an environment"),
    ],
)
def test_a_wrapper_that_fails_closes_the_copy_once(wrappers, message):
    env = Constant()
    env.close = Mock()
    with pytest.raises(TrainingError, match=message):
        make(env, wrappers=wrappers)
    env.close.assert_called_once_with()


def test_what_is_no_environment_is_closed_and_a_failure_in_that_hides_nothing():
    made = SimpleNamespace(close=Mock(side_effect=OSError))
    with pytest.raises(TrainingError, match="gave a SimpleNamespace, which must be"):
        make(made)
    made.close.assert_called_once_with()
