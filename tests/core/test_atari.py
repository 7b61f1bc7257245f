import numpy as np
import pytest

from rlyard_core.checks.fit import examine
from rlyard_core.envs.batch import Purpose
from rlyard_core.envs.factory import make_env
from rlyard_core.envs.restarts import Restarts
from rlyard_core.policies.normalization import Normalizers
from rlyard_core.user_code import UserCode
from rlyard_schemas.spec.resolution import resolve
from rlyard_schemas.spec.traits import EnvTraits
from rlyard_schemas.spec.validation import check_spec
from training import batch_of, through_a_file


def game(env_id):
    given = check_spec({"algorithm": "a2c", "env": {"id": env_id, "num_envs": 1}})
    spec, trial, *_ = examine(given, UserCode(), Restarts(0), steps=2, seconds=60)

    def start(saved=None):
        envs = batch_of(spec.env, Purpose.TRAINING, spaces=trial.spaces)
        assert envs.start([0], saved)
        return envs

    return spec, trial.spaces, start


@pytest.mark.parametrize("env_id", ["ALE/Pong-v5", "PongNoFrameskip-v4"])
def test_both_families_of_ids_skip_four_frames_once(env_id):
    spec = resolve(check_spec({"algorithm": "a2c", "env": env_id}), EnvTraits(0, 0, 6, True))
    env = make_env(spec.env, UserCode())
    env.reset(seed=0)
    before = env.unwrapped.ale.getEpisodeFrameNumber()
    frames, *_ = env.step(0)
    assert env.unwrapped.ale.getEpisodeFrameNumber() - before == 4
    assert (env.observation_space.shape, frames.dtype) == ((4, 84, 84), np.uint8)


@pytest.mark.slow
def test_scores_are_of_whole_games_while_learning_sees_lives_and_signs():
    spec, spaces, start = game("ALE/SpaceInvaders-v5")
    envs, rng, rewards, endings, ended = start(), np.random.default_rng(0), [], 0, {}
    while not ended:
        ended = envs.step(rng.integers(6, size=1))
        rewards.append(envs.buffers.rewards[0])
        endings += envs.buffers.terminated[0]
    assert (endings, envs.buffers.observations.dtype) == (3, np.uint8)
    assert ended[0]["train/episode_return"] == sum(rewards) > np.count_nonzero(rewards)
    assert set(Normalizers(spec.env, spaces.observations).scale_rewards(np.array(rewards))) == {
        0,
        1,
    }

    # The second game is under way, and its sticky actions depend on the emulator's generator.
    actions = rng.integers(6, size=(60, 1))
    for action in actions[:30]:
        envs.step(action)
    resumed = start(through_a_file(envs.state()))
    for action in actions[30:]:
        envs.step(action)
        resumed.step(action)
    assert np.array_equal(resumed.buffers.observations, envs.buffers.observations)
