"""Starting a run from another's checkpoint, or from its policy file alone."""

import pytest

from rlyard_core import Trainer, TrainingError
from rlyard_core.files import POLICY
from rlyard_schemas.checkpoints import POLICY_FILE
from training import Run, quick, same_arrays

PENDULUM = {"id": "Pendulum-v1", "normalize_observations": True, "normalize_rewards": True}
SAC = {"name": "sac", "learning_starts": 32, "batch_size": 16}


def policy_alone(folder, spec):
    Run(spec).policy.save(folder / POLICY_FILE)
    return folder


@pytest.mark.parametrize(
    ("algorithm", "network", "chosen"),
    [("a2c", {}, "ppo"), ("a2c", {"shared": True, "recurrent": "gru"}, "ppo"), (SAC, {}, "sac")],
    ids=["separate", "shared", "sac"],
)
def test_a_policy_file_is_enough_to_start_from(tmp_path, algorithm, network, chosen):
    policy_alone(tmp_path, quick(algorithm, PENDULUM, network=network, total_steps=96))
    with Trainer({"env": "Pendulum-v1", "total_steps": 1}, start_from=tmp_path) as new:
        new.policy().save(tmp_path / "heir")
        assert new.resolved["algorithm"]["name"] == chosen
        assert new.train()
    origin, heir = (POLICY.read(tmp_path / name) for name in (POLICY_FILE, "heir"))
    for part in ("actor", "observation_statistics"):
        assert same_arrays(origin[part], heir[part])


@pytest.mark.parametrize("env", ["MountainCarContinuous-v0", "CartPole-v1"])
def test_a_policy_file_for_other_spaces_is_refused(tmp_path, env):
    policy_alone(tmp_path, quick("a2c", PENDULUM, total_steps=1))
    with pytest.raises(TrainingError, match="other observations or actions"):
        Trainer({"env": env}, start_from=tmp_path)
