import pytest

from rlyard_schemas.errors import SpecError
from rlyard_schemas.spec.resolution import resolve
from rlyard_schemas.spec.schedules import Ramp, pin, value_at
from rlyard_schemas.spec.traits import EnvTraits
from rlyard_schemas.spec.validation import check_spec, read_spec

DISCRETE, SMALL, LARGE = EnvTraits(4, 0, 2), EnvTraits(3, 1), EnvTraits(17, 6)


def resolved(traits, algorithm, **settings):
    return resolve(check_spec({"algorithm": algorithm, "env": "Any-v0", **settings}), traits)


@pytest.mark.parametrize(
    ("algorithm", "traits"),
    [(name, traits) for name in ("a2c", "a3c", "ppo") for traits in (DISCRETE, SMALL, LARGE)]
    + [("sac", SMALL), ("sac", LARGE)]
    + [({"name": "a2c", "use_critic": False}, traits) for traits in (DISCRETE, LARGE)],
)
def test_a_resolved_spec_can_be_submitted_as_it_is(algorithm, traits):
    first = resolved(traits, algorithm)
    assert resolve(read_spec(first.model_dump_json()), traits) == first


def test_a_given_setting_beats_the_preset_and_leaves_its_neighbours():
    spec = resolved(LARGE, {"name": "sac", "learning_rate": 0.5}, network={"hidden": [8]})
    assert (spec.algorithm.learning_rate, spec.algorithm.learning_starts) == (0.5, 2000)
    assert (spec.network.hidden, spec.network.activation) == ((8,), "relu")


def test_null_turns_off_what_a_preset_turns_on():
    assert resolved(DISCRETE, "a2c").algorithm.max_grad_norm == 0.5
    assert (
        resolved(DISCRETE, {"name": "a2c", "max_grad_norm": None}).algorithm.max_grad_norm is None
    )


def test_what_was_left_open_is_recorded():
    spec = resolved(LARGE, {"name": "sac", "learning_rate": {"start": 1, "end": 0}}, total_steps=80)
    assert spec.algorithm.learning_rate == [(0, 1), (80, 0)]
    assert spec.algorithm.critic_learning_rate == [(0, 1), (80, 0)]
    assert spec.algorithm.target_entropy == -3
    assert spec.algorithm.learning_starts == 20
    assert (spec.resources.device, spec.resources.backend) == ("auto", "auto")


def test_a_missing_seed_is_drawn_and_zero_is_kept():
    assert len({resolved(SMALL, "sac").seed for _ in range(5)}) > 1
    assert resolved(SMALL, "sac", seed=0).seed == 0


@pytest.mark.parametrize(("step", "value"), [(0, 1), (10, 1), (15, 2), (20, 3), (30, 2), (99, 1)])
def test_points_are_joined_by_lines_and_held_outside(step, value):
    assert value_at([(10, 1.0), (20, 3.0), (40, 1.0)], step) == value


def test_a_ramp_spans_the_run_and_holds_if_it_is_extended():
    points = pin(Ramp(start=1, end=0.5), total_steps=100)
    assert [value_at(points, step) for step in (0, 50, 100, 200)] == [1, 0.75, 0.5, 0.5]


@pytest.mark.parametrize(
    ("algorithm", "settings", "size"),
    [
        ({}, {}, 128),
        ({"rollout_steps": 5}, {}, 80),
        ({}, {"resources": {"learners": 3}}, 126),
        ({"rollout_steps": 50}, {"network": {"recurrent": "gru"}}, 100),
        (
            {"rollout_steps": 200},
            {"network": {"recurrent": "gru"}, "resources": {"learners": 2}},
            400,
        ),
    ],
)
def test_ppos_preset_batch_suits_the_rollout(algorithm, settings, size):
    spec = resolved(DISCRETE, {"name": "ppo", **algorithm}, **settings)
    assert check_spec(spec.model_dump()).algorithm.batch_size == size


@pytest.mark.parametrize(
    ("algorithm", "settings", "words"),
    [
        ({"batch_size": 2049}, {}, r"batch_size: must not exceed the rollout of 2,048 steps"),
        (
            {"batch_size": 9, "rollout_steps": 4},
            {"env": {"id": "my:Any-v0", "num_envs": 2}},
            "of 8 ",
        ),
        (
            {"batch_size": 48},
            {"network": {"recurrent": "gru"}},
            "batch_size: must be a multiple of 32",
        ),
        (
            {"batch_size": 33},
            {"resources": {"learners": 2}},
            "batch_size: must be a multiple of res",
        ),
        ({"clip_range": 0}, {}, "clip_range: must be above 0"),
        ({"clip_range": {"start": 0, "end": 0}}, {}, "clip_range: must be above 0"),
        ({"batch_size": 4096}, {"env": "ALE/Pong-v5"}, r"of 1,024 steps .*, and is 4,096"),
        ({"target_kl": "None"}, {}, "target_kl: must be a number, or null"),
        ({"clip_range_vf": 0.2}, {}, "values are never clipped"),
        ({"num_steps": 8}, {}, "did you mean rollout_steps"),
        ({"target_kl": 0}, {}, "target_kl: "),
        ({"epochs": 0}, {}, "epochs: "),
        ({"n_epochs": 4}, {}, r"did you mean epochs\?"),
        ({"critic_batch_size": 4}, {}, "critic_batch_size: "),
    ],
)
def test_a_bad_setting_of_ppo_is_refused_by_name(algorithm, settings, words):
    with pytest.raises(SpecError, match=words):
        check_spec({"algorithm": {"name": "ppo", **algorithm}, "env": "Any-v0", **settings})


@pytest.mark.parametrize("env", ["my:Team", {"entry_point": "my:team"}])
def test_a_batch_that_several_agents_could_fill_is_left_to_the_start(env):
    spec = check_spec({"algorithm": {"name": "ppo", "batch_size": 4096}, "env": env})
    assert spec.algorithm.batch_size == 4096


def test_ppo_without_a_critic_keeps_its_own_rate():
    plain, bare = (
        resolved(SMALL, {"name": "ppo", "use_critic": x}).algorithm for x in (True, False)
    )
    assert (bare.learning_rate, bare.gae_lambda) == (plain.learning_rate, 1)
