"""The seeds that environments get, and the global generators."""

import numpy as np
import pytest
import torch

from rlyard_core import Trainer, load_policy
from rlyard_core.checks.scores import mean_of
from rlyard_core.files import POLICY, TRAINING_STATE, FileFormat
from toy_envs import Constant
from training import Run, quick

# What version 0.1.0 gave the first four evaluation episodes of a job with seed 0.
OLD_SEEDS = {3685993406, 3082302701, 753534295, 4087185121}
SPEC = quick("a2c", "Constant", total_steps=64, evaluation={"episodes": 4, "every_steps": 64})


@pytest.fixture
def seeds_given(tmp_path, monkeypatch):
    """Returns the seeds that any process's environments have had since the last call."""
    folder = tmp_path / "seeds"
    folder.mkdir()
    monkeypatch.setenv("TOY_SEEDS", str(folder))

    def take():
        paths = list(folder.iterdir())
        for path in paths:
            path.unlink()
        return {int(path.name) for path in paths} - {0}  # The checks use 0.

    return take


def as_version_1(path, kind):
    content = kind.read(path)
    older = {k: v for k, v in content.items() if k not in ("evaluation_seed_bits", "monitor")}
    if scores := older.pop("scores", None):
        older |= {f"{name}_return": mean_of(scores[name]) for name in ("best", "last")}
    FileFormat(kind.name, version=1).write(path, older)


@pytest.mark.parametrize("algorithm", ["a2c", "sac"])
def test_every_seed_fits_a_signed_32_bit_int(seeds_given, algorithm):
    env = {"id": "Constant", "num_envs": 20}
    run = Run(quick(algorithm, env, seed=2**32 - 1, total_steps=1, evaluation={"episodes": 20}))
    run.policy.evaluate(seed=2**40)
    seeds = seeds_given()
    assert len(seeds) == 60
    assert 2**30 < max(seeds) < 2**31


def test_a_version_1_policy_plays_the_episodes_that_it_was_scored_on(tmp_path, seeds_given):
    Run(SPEC).policy.save(path := tmp_path / "policy")
    as_version_1(path, POLICY)
    load_policy(path).save(tmp_path / "saved again")
    seeds_given()
    for each in (path, tmp_path / "saved again"):
        load_policy(each, code=True).evaluate()
        assert seeds_given() == OLD_SEEDS


@pytest.mark.parametrize("has_score", [True, False])
def test_a_version_1_run_keeps_its_evaluation_once_it_has_a_score(tmp_path, seeds_given, has_score):
    with Trainer(SPEC) as trainer:
        if has_score:
            trainer.train()
        trainer.save(tmp_path)
    as_version_1(tmp_path / "state.safetensors", TRAINING_STATE)
    expected = OLD_SEEDS if has_score else {seed % 2**31 for seed in OLD_SEEDS}
    for steps in (128, 192):
        seeds_given()
        run = Run(SPEC | {"total_steps": steps}, resume=tmp_path, folder=tmp_path)
        assert expected <= seeds_given()
        assert np.mean(run.policy.evaluate()) == run.last("eval/return_mean")
        assert seeds_given() == expected


@pytest.fixture(params=["stand-in", "real"])
def draw_on_a_gpu(request, monkeypatch):
    if request.param == "real":
        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")
        torch.cuda.init()
        return lambda: torch.rand((), device="cuda").item()
    generator = torch.Generator()
    for name, function in {
        "is_initialized": lambda: True,
        "device_count": lambda: 1,
        "manual_seed_all": generator.manual_seed,
        "get_rng_state": lambda gpu: generator.get_state(),
        "set_rng_state": lambda state, gpu: generator.set_state(state),
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)
    return lambda: torch.rand((), generator=generator).item()


def test_an_evaluation_repeats_its_draws_on_a_gpu_and_leaves_trainings_alone(draw_on_a_gpu):
    class Drawing(Constant):
        def step(self, action):
            return self.observe(), draw_on_a_gpu(), True, False, {}

    def curves(every_steps):
        periods = {"evaluation": {"every_steps": every_steps}, "metrics": {"every_steps": 64}}
        return Run(quick("a2c", {}, total_steps=192, **periods), env_factory=Drawing).curves

    often, once = curves(64), curves(192)
    assert often["train/episode_return"] == once["train/episode_return"]
    assert list(often["eval/return_mean"].values()) == [once["eval/return_mean"][192]] * 3


def test_an_evaluation_does_not_seed_a_gpu_that_is_not_in_use_yet(monkeypatch):
    policy, seeded = Run(SPEC).policy, []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    policy.evaluate()
    assert seeded == []
