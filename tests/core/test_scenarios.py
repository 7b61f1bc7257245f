"""Playing one policy in one scenario of an evaluation."""

from statistics import mean

import gymnasium as gym
import numpy as np
import pytest

from rlyard_core import TrainingError, load_policy
from rlyard_core.scenarios import play_cell
from rlyard_schemas.evaluations.spec import EvaluationRequest
from scenario_envs import Integrator, Tank, top_up
from simulators import most_alive, still_open
from training import Run, quick, slow

TANK = {"entry_point": "scenario_envs:Tank"}
TOP_UP = "scenario_envs:top_up"
TRAINED = {"job": "job_a"}
PPO = {"name": "ppo", "rollout_steps": 8}


def play(env, policy="random", file=None, scenario=None, code=None, warnings=None, **settings):
    cell = {"policies": {"p": policy}, "scenarios": {"s": scenario}}
    request = EvaluationRequest(**{"env": env, "episodes": 5} | cell | settings)
    note = ({} if warnings is None else warnings).__setitem__
    lists = play_cell(request, "p", "s", file, code, lambda: None, note)
    return [episode for episodes in lists for episode in episodes]


def returns(episodes):
    return [episode.values.get("return") for episode in episodes]


def by_hand(env, act, seed, options=None):
    observation, _ = env.reset(seed=seed, options=options)
    total, is_over = 0.0, False
    while not is_over:
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        total, is_over = total + float(reward), terminated or truncated
    return total


def constant(action):
    return {"entry_point": "scenario_envs:constant", "kwargs": {"action": action}}


def failure(*arguments, **settings):
    with pytest.raises(TrainingError) as caught:
        play(*arguments, **settings)
    return caught.value.fault


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    def train(env, **settings):
        path = tmp_path_factory.mktemp("policy") / "policy"
        Run(quick(PPO, env, total_steps=64, **settings)).policy.save(path)
        return path

    return train


@pytest.fixture(scope="module")
def tank_policy(train):
    return train(TANK | {"kwargs": {"most": 2}, "normalize_observations": True, "frame_stack": 2})


@pytest.mark.parametrize(
    "settings",
    [{}, {"env": TANK | {"isolate": False}, "copies": 3}, slow({"copies": 2})],
)
def test_a_controller_scores_exactly_what_a_plain_loop_does(settings):
    scenario = {"kwargs": {"length": 9}, "options": {"hour": 20}}
    settings = {"env": TANK, "scenario": scenario} | settings
    rule = play(policy={"entry_point": TOP_UP, "kwargs": {"gain": 0.3}}, **settings)
    learner = {"entry_point": "scenario_envs:Integrator", "kwargs": {"gain": 0.1}}

    def expected(make):
        return [by_hand(Tank(9), make(), each.seed, {"hour": 20}) for each in rule]

    assert returns(rule) == expected(lambda: lambda seen: top_up(seen, 0.3))
    assert returns(play(policy=learner, **settings)) == expected(lambda: Integrator(0.1))
    assert {(each.ending, each.length) for each in rule} == {("truncated", 9)}


@pytest.mark.parametrize("kind", ["NextStep", "SameStep", "Disabled"])
def test_a_batch_plays_the_same_episodes_as_single_copies(kind):
    env = {"entry_point": "scenario_envs:tanks", "kwargs": {"kind": kind}}
    assert play(env, TOP_UP) == play(TANK, TOP_UP)


def test_each_agent_gets_its_own_observation():
    episodes = play({"entry_point": "feature_envs:Relay"}, "scenario_envs:name_the_side")
    assert returns(episodes) == pytest.approx([1] * 5)


@pytest.mark.parametrize(
    "env",
    [
        {"entry_point": "feature_envs:Doors"},
        {"entry_point": "simulators:batched", "kwargs": {"kind": "NextStep", "masks": "info"}},
    ],
)
def test_random_actions_obey_masks(env):
    assert len(play(env, episodes=9)) == 9


def test_a_policy_is_played_with_its_own_frames_and_units(tank_policy):
    """The scenario's wider bounds must not stretch its actions."""
    policy = load_policy(tank_policy, code=True)
    episodes = play(TANK, TRAINED, tank_policy, {"kwargs": {"most": 50}})

    def act(observation):
        return policy.predict(observation)[0]

    expected = [by_hand(policy.make_env(), act, each.seed) for each in episodes]
    assert returns(episodes) == pytest.approx(expected)


def test_a_memory_follows_its_own_episode(train):
    file = train("CartPole-v1", network={"recurrent": "gru"})
    policy, env, state = load_policy(file), gym.make("CartPole-v1"), {}

    def act(observation):
        action, state["memory"] = policy.predict(observation, state.get("memory"))
        return action

    episodes = play("CartPole-v1", TRAINED, file, episodes=7, copies=4)
    for episode in episodes:
        state.clear()
        assert by_hand(env, act, episode.seed) == episode.values["return"]
    assert {each.ending for each in episodes} == {"terminated"}


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (TANK | {"kwargs": {"gauges": 3}}, ["observations differ", "(2, 1)", "(2, 3)"]),
        (TANK | {"frame_stack": 1}, ["observations differ"]),
        (TANK | {"kwargs": {"most": 1}}, ["ClipAction", "Box(0.0, 2.0", "Box(0.0, 1.0"]),
    ],
)
def test_a_policy_that_does_not_fit_is_told_both_spaces(tank_policy, env, words):
    fault = failure(env, TRAINED, tank_policy)
    assert fault.code == "unfit_policy"
    assert all(word in fault.message for word in words)


@pytest.mark.parametrize("policy", ["random", TRAINED | {"deterministic": False}])
def test_chance_in_an_episode_follows_from_its_seed_alone(tank_policy, policy):
    env = TANK | {"isolate": False}
    few = play(env, policy, tank_policy)
    assert few == play(env, policy, tank_policy, episodes=9, copies=4)[:5]
    assert returns(few) != returns(play(env, TRAINED, tank_policy))
    assert not {each.seed for each in few} & {each.seed for each in play(env, seed=1)}


def test_the_seeds_are_not_those_that_chose_the_best_checkpoint(train):
    file = train("Pendulum-v1", evaluation={"episodes": 5, "max_episode_steps": 200})
    own = load_policy(file).evaluate()
    assert not np.isclose(np.c_[own], returns(play("Pendulum-v1", TRAINED, file))).any()


def test_more_episodes_keep_the_first_ones_to_the_last_digit(train):
    env = {"id": "Pendulum-v1", "max_episode_steps": 20}
    file = train(env, network={"hidden": [64, 64]})
    many = play(env, TRAINED, file, episodes=70)
    assert all(play(env, TRAINED, file, episodes=count) == many[:count] for count in (1, 65))


def test_global_generators_give_every_policy_the_same_luck():
    env = {"entry_point": "scenario_envs:Gamble"}
    first = returns(play(env))
    np.random.seed(1)
    assert returns(play(env, constant(0))) == first
    assert len(set(first)) == 5


def test_attributes_are_set_unless_the_scenario_has_its_own():
    env, given = {"entry_point": "stalls:Stall"}, {"attributes": {"price": 3}, "episodes": 1}
    env["info_metrics"] = "profit"
    for scenario, price in (
        (None, 3),
        ({"kwargs": {"price": 4}}, 4),
        ({"attributes": {"price": 5}}, 5),
    ):
        [episode] = play(env, "stalls:sell", scenario=scenario, **given)
        assert episode.values["info/profit"] == price


@pytest.mark.parametrize("copies", [None, slow(3)])
def test_copies_that_share_state_are_kept_apart(copies):
    env = {"entry_point": "simulators:Lane", "kwargs": {"shared": "goal"}}
    episodes = play(env, "scenario_envs:toward_the_goal", episodes=12, copies=copies)
    assert returns(episodes) == [-2] * 12


def test_a_walk_through_data_plays_each_record_once():
    episodes = play({"entry_point": "simulators:Records"}, resources={"cpus": 2})
    assert returns(episodes) == [0, 1, 2, 3, 4]


def test_no_more_copies_are_alive_than_allowed_and_all_are_closed(tmp_path):
    journal = tmp_path / "journal"
    env = {"entry_point": "simulators:Journaled", "kwargs": {"journal": str(journal)}}
    play(env | {"max_copies": 2, "isolate": False}, copies=4)
    assert failure(env, constant(7)).code == "controller_error"
    assert (most_alive(journal), still_open(journal)) == (2, set())


@pytest.mark.slow
def test_a_fault_loses_only_its_episode():
    env = {"entry_point": "simulators:Fragile", "kwargs": {"fault": "crash"}, "max_restarts": 1}
    episodes = play(env, constant(1))
    assert returns(episodes) == [5, 5, None, 5, 5]
    assert (episodes[2].ending, episodes[2].length) == ("lost", None)
    assert failure(env, constant(1), episodes=6).code == "crashed"


def test_only_an_episode_with_no_time_limit_is_cut():
    env, warnings = {"entry_point": "scenario_envs:Wage", "kwargs": {"length": -1}}, {}
    [limited] = play(env | {"max_episode_steps": 10_001}, episodes=1, warnings=warnings)
    assert (limited.length, warnings) == (10_001, {})
    [cut] = play(env | {"frame_skip": 4}, episodes=1, warnings=warnings)
    assert (cut.ending, cut.values["return"]) == ("truncated", 10_000)
    assert list(warnings) == ["episodes_cut"]
    assert play(env, episodes=1, max_episode_steps=7)[0].length == 7


def test_figures_come_from_info_and_a_misspelt_key_is_warned_of():
    metrics = [{"key": "used", "reduce": "sum"}, "spill", {"key": "usde", "reduce": "sum"}]
    warnings = {}
    episodes = play(TANK | {"info_metrics": metrics}, constant([1]), episodes=20, warnings=warnings)
    assert {each.values["info/used"] for each in episodes} == {6}
    assert 0 < mean("info/spill" in each.values for each in episodes) < 1
    assert list(warnings) == ["missing_info_key"]
    assert warnings["missing_info_key"].endswith("Did you mean used?")


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("scenario_envs:top_upp", "Did you mean top_up?"),
        (constant(1.0), "has shape (), and must have (1,)"),
        (constant(None), "must hold numbers"),
        ("scenario_envs:not_a_number", "holds NaN"),
    ],
)
def test_a_bad_controller_is_explained(policy, words):
    fault = failure(TANK, policy)
    assert fault.code == "controller_error"
    assert words in fault.message


def test_a_controller_that_raises_is_given_its_traceback_and_the_seed():
    fault = failure(TANK, "scenario_envs:broken")
    assert f"seed {play(TANK)[0].seed} raised KeyError" in fault.message
    assert 'observation["depth"]' in fault.traceback
