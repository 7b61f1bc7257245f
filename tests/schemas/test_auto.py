"""What a job gets when it names no algorithm, or no budget."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from rlyard_schemas.errors import SpecError
from rlyard_schemas.limits import DEFAULT_LIMITS
from rlyard_schemas.spec.admission import check_limits
from rlyard_schemas.spec.algorithms import ALGORITHMS
from rlyard_schemas.spec.auto import choose_algorithm
from rlyard_schemas.spec.resolution import possible_completions, resolve
from rlyard_schemas.spec.traits import TYPICAL, EnvTraits
from rlyard_schemas.spec.validation import check_spec, read_spec

ROOT = Path(__file__).parents[2]
CHEAP = EnvTraits(8, 2, step_seconds=5e-5, episode_steps=1000)


def spec(**settings):
    return check_spec({"env": "Any-v0", "seed": 0, **settings})


@pytest.mark.parametrize(
    ("traits", "settings", "name", "words"),
    [
        ({}, {}, "ppo", "a step takes 0.05 ms"),
        ({}, {"stop": {"seconds": 1}}, "ppo", "cheap"),
        ({"step_seconds": 0.02}, {}, "sac", "a step takes 20 ms"),
        ({"step_seconds": 0.02, "suits_sac": False}, {}, "ppo", "bounded Box"),
        ({"step_seconds": 0.02}, {"network": {"shared": True}}, "ppo", "network.shared"),
        ({"step_seconds": 8e-4}, {"stop": {"seconds": 20}}, "sac", "too few for ppo"),
        ({}, {"total_steps": 100_000}, "sac", "about 100,000 steps"),
        ({"episode_steps": 50}, {"total_steps": 100_000}, "ppo", "cheap"),
        ({}, {"stop": {"seconds": 1800}}, "sac", "in 1,800 s"),
        ({"continuous_actions": 0, "options": 3}, {"stop": {"seconds": 1800}}, "ppo", "cheap"),
        ({"has_images": True, "step_seconds": 0.005}, {}, "ppo", "cheap"),
        ({"has_images": True, "step_seconds": 0.005, "has_gpu": True}, {}, "sac", "5 ms"),
    ],
)
def test_auto_chooses_and_says_why(traits, settings, name, words):
    traits, given = replace(CHEAP, **traits), spec(**settings)
    assert words in choose_algorithm(given, traits).reason
    resolved = resolve(given, traits)
    assert resolved.algorithm.name == name
    again = read_spec(resolved.model_dump_json())
    assert resolve(again, replace(traits, step_seconds=1e-6, episode_steps=7)) == resolved


@pytest.mark.parametrize("algorithm", ["", "algorithm:", "algorithm: Auto", "algorithm: {}"])
def test_every_way_to_name_no_algorithm_is_auto(algorithm):
    submitted = read_spec(f"env: X\n{algorithm}").as_submitted()
    assert submitted == {"algorithm": {"name": "auto"}, "env": {"id": "X"}}


def test_auto_passes_on_the_settings_that_all_algorithms_take():
    assert resolve(spec(algorithm={"gamma": 0.5}), CHEAP).algorithm.gamma == 0.5


def test_auto_must_fit_the_limits_as_either_algorithm():
    with pytest.raises(SpecError, match=r"network\.critic_hidden"):
        check_limits(spec(network={"critic_hidden": [9000, 9000]}), DEFAULT_LIMITS)
    assert {each.algorithm.name for each in possible_completions(spec())} == {"ppo", "sac"}


@pytest.mark.parametrize("algorithm", ["auto", *ALGORITHMS])
def test_no_preset_goes_by_a_name_or_has_a_rate_that_falls(algorithm):
    for traits in TYPICAL.values():
        plain, *named = (
            resolve(spec(algorithm=algorithm, env=env), traits).model_dump(exclude={"env": {"id"}})
            for env in ("Any-v0", "LunarLander-v3", "HalfCheetah-v5", "mpe2.simple_spread_v4:x")
        )
        assert named == [plain] * 3
        assert not [value for value in plain["algorithm"].values() if isinstance(value, list)]


@pytest.mark.parametrize(
    ("settings", "total", "patience"),
    [
        ({}, 10_000_000, 10),
        ({"algorithm": "sac"}, 1_000_000, 10),
        ({"stop": {"patience": 3}}, 10_000_000, 3),
        ({"stop": {"patience": None}}, 10_000_000, None),
        ({"stop": {"eval_return": 5}}, 10_000_000, 10),
        ({"stop": {"seconds": 20}}, 10**9, None),
        ({"total_steps": 500_000}, 500_000, None),
        ({"evaluation": {"every_steps": 5000}}, 10_000_000, 100),
        ({"algorithm": {"learning_rate": {"start": 1, "end": 0}}}, 1_000_000, None),
    ],
)
def test_only_a_job_with_no_budget_gets_patience(settings, total, patience):
    resolved = resolve(spec(**settings), CHEAP)
    assert (resolved.total_steps, resolved.stop.patience) == (total, patience)


def test_dear_steps_leave_time_to_learn_and_to_be_scored():
    dear = replace(CHEAP, step_seconds=0.02, episode_steps=50)
    resolved = resolve(spec(stop={"seconds": 20}), dear)
    assert (resolved.algorithm.learning_starts, resolved.evaluation.episodes) == (128, 4)


def test_the_default_replay_of_wide_observations_stays_small():
    resolved = resolve(spec(algorithm="sac"), replace(CHEAP, quantities=10_000))
    assert resolved.algorithm.buffer_size == 25_000


def resolved_specs_in(node):
    if isinstance(node, dict) and isinstance(node.get("resolved"), dict):
        yield node["resolved"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from resolved_specs_in(child)


def test_a_resolved_spec_of_release_1_keeps_its_settings_and_gains_no_new_one():
    recorded = [json.loads(path.read_text()) for path in ROOT.glob("releases/**/home.json")]
    found = list(resolved_specs_in(recorded))
    assert "sac" in {each["algorithm"]["name"] for each in found}
    for old in found:
        unisolated = old | {"env": old["env"] | {"isolate": False}}  # What `auto` turns out to be.
        assert resolve(check_spec(old), CHEAP) == check_spec(unisolated)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/tuned/*.yaml")), ids=lambda p: p.stem)
def test_the_tuned_examples_are_valid(path):
    assert read_spec(path.read_text()).algorithm.name == "a2c"
