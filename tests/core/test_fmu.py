"""FMUs as environments."""

import re
import sys
import tempfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import fmpy
import numpy as np
import pytest
from fmpy.template import create_fmu, generate_model_description
from gymnasium.spaces import Box, Dict, Discrete

import fmus
from folders import make_folder, zip_of
from rlyard_core import TrainingError, load_policy
from rlyard_core.checks.report import check_env
from rlyard_core.envs.attributes import find_setter
from rlyard_core.envs.factory import make_env
from rlyard_core.envs.sources.fmu import FmuError, instance
from rlyard_core.user_code import UserCode
from rlyard_schemas.errors import SpecError
from rlyard_schemas.spec.validation import check_spec, read_spec
from training import Run, broken_and_unbroken, quick

EXAMPLE = Path(__file__).parents[2] / "examples" / "tanks"
COMMON = {"outputs": ["x"], "step": 0.5, "reward": "fmu_goals:reward"}
CART = COMMON | {"path": "Cart.fmu", "inputs": ["speed"], "bounds": {"speed": [-2, 2]}}
PLANE = COMMON | {"path": "plane.fmu", "inputs": ["push"]}

needs_pythonfmu = pytest.mark.skipif(
    fmpy.platform_tuple != "x86_64-linux", reason="PythonFMU has no binary for this platform"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = make_folder(tmp_path_factory.mktemp("models"), {"fmu_goals.py": fmus.GOALS})
    fmus.write_plane(folder / "plane.fmu")
    fmus.export_cart(folder)
    return folder


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr("rlyard_core.user_code._roots_in_use", [])
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def make(folder):
    def make(base, env=None, **changes):
        spec = check_spec({"env": {"fmu": base | changes, **(env or {})}})
        return stack.enter_context(make_env(spec.env, UserCode(folder)))

    with ExitStack() as stack:
        yield make


def ending(env, action):
    """The length of an episode, and its last flags."""
    env.reset(seed=0)
    for length in range(1, 100):
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            return length, terminated, truncated
    return None


@needs_pythonfmu
def test_actions_set_inputs_and_outputs_are_observed(make):
    env = make(CART, outputs=["x", "time"], start={"gain": "3e0"})
    assert env.action_space == Box(-2, 2, (1,))
    for _ in range(2):
        assert env.reset(seed=0)[0].tolist() == [0, 0]
        env.step([2])
        observation, reward, *_, info = env.step([-1])
        assert (observation.tolist(), reward) == ([1.5, 1], 1.5)
        assert info == {"speed": -1, "x": 1.5, "time": 1}


@needs_pythonfmu
def test_integers_and_flags_are_discrete(make):
    assert make(CART, inputs=["brake"], bounds={}).action_space == Discrete(2)
    env = make(CART, inputs=["speed", "gear", "brake"], bounds={"speed": [0, 1], "gear": [-1, 3]})
    spaces = {"speed": Box(0, 1, (1,)), "gear": Discrete(5, start=-1), "brake": Discrete(2)}
    assert env.action_space == Dict(spaces)
    env.reset(seed=0)
    assert env.step({"speed": [1], "gear": 3, "brake": 0})[1] == 1.5
    assert env.step({"speed": [1], "gear": 3, "brake": 1})[1] == 1.5
    assert env.step({"speed": [1], "gear": -1, "brake": 0})[1] == 1


def test_arrays_and_enumerations_of_fmi_3(make):
    env = make(PLANE, inputs=["push", "mode"], outputs=["place", "mode"], start={"place": [1, 2]})
    assert env.action_space == Dict({"push": Box(-0.1, 0.1, (2,)), "mode": Discrete(2, start=1)})
    assert env.reset(seed=0)[0].tolist() == [1, 2, 1]
    observation, *_, info = env.step({"push": np.float32([0.1, -0.1]), "mode": 2})
    assert observation.tolist() == [1.5, 1.5, 5]
    assert info["push"].tolist() == [0.1, -0.1]  # And not the float32 that lies beyond the max.


@needs_pythonfmu
def test_each_episode_draws_its_start_values_by_the_seed(make):
    start = {"gain": [2, 3], "laps": [4, 5], "brake": [False, True], "label": "mine"}
    env = make(CART, outputs=["gain", "laps", "brake"], start=start)
    gains, laps, brakes = np.transpose([env.reset(seed=seed)[0] for seed in range(20)])
    assert len(set(gains)) == 20
    assert 2 <= min(gains) <= max(gains) <= 3
    assert (set(laps), set(brakes)) == ({4, 5}, {0, 1})
    assert env.reset(seed=7)[0][0] == gains[7]


@needs_pythonfmu
def test_rewards_and_metrics_may_read_what_the_policy_does_not_see(make):
    settings = {"info_metrics": ["label"], "kwargs": {"gain": 4}}
    env = make(CART, settings, reward="fmu_goals:unseen", start={"gain": 9, "label": "mine"})
    env.reset(seed=0)
    _, reward, *_, info = env.step([0])
    assert (reward, info["label"]) == (2, "mine")


@needs_pythonfmu
def test_a_mistyped_variable_in_the_reward_is_named(make):
    env = make(CART, reward="fmu_goals:mistyped")
    env.reset(seed=0)
    with pytest.raises(FmuError, match=r"no variable gian\. Did you mean gain\?"):
        env.step([0])


def test_a_reward_reads_the_variables_as_any_mapping(make):
    env = make(PLANE, reward="fmu_goals:lenient")
    env.reset(seed=0)
    assert env.step([0, 0])[1] == 7


def test_the_time_limit_is_the_specs_or_else_the_models_stop_time(make):
    assert ending(make(PLANE), [0, 0]) == (6, False, True)
    assert ending(make(PLANE, step=0.1), [0, 0]) == (30, False, True)
    assert ending(make(PLANE, {"max_episode_steps": 9}), [0, 0]) == (9, False, True)
    assert make(PLANE).spec.max_episode_steps == 6


def test_a_function_or_the_model_may_end_an_episode(make):
    far = make(PLANE, terminate="fmu_goals:is_far", start={"place": [2, 0]})
    assert ending(far, [0.1, 0.1]) == (3, True, False)
    assert ending(make(PLANE, start={"end_at": 11}), [0, 0]) == (2, True, False)


@needs_pythonfmu
def test_a_model_of_fmi_2_may_end_an_episode(make):
    env = make(CART, start={"end_at": 2})
    assert ending(env, [0]) == ending(env, [0]) == (4, True, False)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"fail_at": 11}, r"At time 11, fmi3DoStep failed .* The model said: The solver gave up\."),
        ({"nan_at": 11}, r"At time 11\.5, x is nan"),
    ],
)
def test_a_failure_gives_the_time_and_the_cause(make, start, message):
    with pytest.raises(FmuError, match=message):
        ending(make(PLANE, start=start), [0, 0])


@needs_pythonfmu
def test_a_failure_of_fmi_2_has_the_models_own_words(make):
    with pytest.raises(FmuError, match=r"(?s)fmi2DoStep failed .* said: .*solver diverged"):
        ending(make(CART, start={"label": "broken"}), [0])


@needs_pythonfmu
def test_a_model_that_has_failed_fatally_is_never_called_again(make, monkeypatch):
    env = make(CART, start={"label": "broken"})
    with pytest.raises(FmuError, match="fatal"):
        ending(env, [0])
    calls = []
    for name in ("reset", "terminate", "freeInstance"):
        monkeypatch.setattr(fmpy.fmi2.FMU2Slave, name, lambda _, name=name: calls.append(name))
    with pytest.raises(FmuError, match="beyond repair"):
        env.reset()
    env.close()
    assert calls == []


def test_the_log_has_a_models_first_warnings_and_none_of_its_chatter(make, caplog, monkeypatch):
    monkeypatch.setattr(instance, "_warnings", count())
    caplog.set_level("DEBUG", instance.__name__)
    ending(make(PLANE, {"max_episode_steps": 50}, start={"mode": 5}), [0, 0])
    assert caplog.messages == ["The model said: Too fast."] * 20


def test_an_inexact_resume_is_blamed_on_the_model(folder, tmp_path):
    change = ('canSerializeFMUState="true"', "")
    path = fmus.edited(folder / "plane.fmu", tmp_path / "unsaved.fmu", change)
    report = check_env(check_spec({"env": {"fmu": PLANE | {"path": path}}}), UserCode(folder))
    assert report.why_inexact.startswith(f"the model {path} cannot serialise its state")


def test_copies_do_not_share_a_librarys_global_variables(make):
    first, second = make(PLANE), make(PLANE)
    first.reset(seed=0)
    second.reset(seed=0)
    assert [first.step([0.1, 0.1])[1], second.step([0, 0])[1]] == [0.2, 0]


def test_what_the_model_declares_is_passed_on(make, folder, tmp_path):
    change = ('canSerializeFMUState="true"', 'canBeInstantiatedOnlyOncePerProcess="true"')
    plain = make(PLANE)
    lone = make(PLANE, path=fmus.edited(folder / "plane.fmu", tmp_path / "lone.fmu", change))
    assert [env.metadata["one_per_process"] for env in (plain, lone)] == [False, True]
    assert [env.has_wrapper_attr("get_state") for env in (plain, lone)] == [True, False]


@pytest.mark.parametrize(
    "fmu",
    [
        PLANE | {"start": {"end_at": [11, 14]}},
        pytest.param(CART | {"start": {"gain": [1, 2]}}, marks=needs_pythonfmu),
    ],
    ids=["fmi3", "fmi2"],
)
def test_a_resume_is_exact(fmu, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    spec = quick("a2c", {"fmu": fmu, "max_episode_steps": 7, "num_envs": 2}, total_steps=200)
    assert broken_and_unbroken(tmp_path, spec, stops=(50, 130)) == (True, None)


def test_nothing_is_left_after_closing_or_a_refusal(make, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    env = make(PLANE)
    env.reset(seed=0)
    assert len(list(tmp_path.iterdir())) == 1
    env.close()
    with pytest.raises(TrainingError):
        make(PLANE, outputs=["y"])
    assert not list(tmp_path.iterdir())
    for call in (env.reset, lambda: env.step([0, 0])):
        with pytest.raises(FmuError, match="has been closed"):
            call()


def test_sources_from_another_tool_are_compiled(make, tmp_path):
    create_fmu(generate_model_description(1, 1, 1, 1), tmp_path / "model.fmu")
    settings = {"inputs": ["u0"], "outputs": ["p0"], "bounds": {"u0": [0, 1]}, "start": {"p0": 4}}
    env = make(PLANE, path=str(tmp_path / "model.fmu"), **settings)
    assert env.reset(seed=0)[0].tolist() == [4]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outputs": ["Plase"]}, "no variable Plase. Did you mean place?"),
        ({"inputs": ["throttle"]}, "no variable throttle. It has: push, place, x,"),
        ({"inputs": ["x"]}, "x is not an input or a tunable parameter. These are: push, mode."),
        ({"bounds": {"psuh": [0, 1]}}, "names psuh, which is not in env.fmu.inputs"),
        ({"bounds": {"push": [0, 1]}}, "exceed the model's own, -0.1 to 0.1"),
        ({"inputs": ["mode"], "bounds": {"mode": [2, 4]}}, "mode has no value from 2 to 4"),
        ({"start": {"x": 1}}, "x cannot be given a start value"),
        ({"start": {"end_at": "soon"}}, "must be a number, not 'soon'"),
        ({"start": {"mode": 1.5}}, "must be a whole number, not 1.5"),
        ({"start": {"end_at": -1}}, "cannot start at -1, since the model allows 0 to inf"),
        ({"start": {"end_at": [2, 1]}}, "a value or [low, high], not [2, 1]"),
        ({"start": {"place": 1}}, "place is an array, and needs 2 start values"),
        ({"step": 60}, "no room for steps of 60. Set env.max_episode_steps"),
        ({"reward": "fmu_goals:rewrad"}, "Did you mean reward?"),
        ({"path": "plain.fmu"}, "no such file. It has: Cart.fmu, plane.fmu."),
        ({"path": "fmu_goals.py"}, "It is not an FMU, which is a zip file"),
        ({"path": "source"}, "It is not an FMU, which has a modelDescription.xml"),
        pytest.param(
            CART | {"bounds": {}},
            "Set env.fmu.bounds to {speed: [low, high]}",
            marks=needs_pythonfmu,
        ),
        pytest.param(CART | {"outputs": ["label"]}, "label is text", marks=needs_pythonfmu),
    ],
)
def test_a_mistake_in_the_spec_is_named(make, changes, message):
    with pytest.raises(TrainingError, match=f"^Cannot make .*{re.escape(message)}"):
        make(PLANE, **changes)


def test_a_model_that_cannot_run_here_is_refused(make, folder, tmp_path, monkeypatch):
    def refusal(source, *changes, **options):
        path = fmus.edited(folder / source, tmp_path / "edited.fmu", *changes, **options)
        with pytest.raises(TrainingError) as raised:
            make(PLANE, path=path)
        return str(raised.value)

    exchange = ("<CoSimulation", "<ModelExchange")
    assert "for model exchange. Export it for co-simulation" in refusal("plane.fmu", exchange)
    assert "modelDescription.xml cannot be read" in refusal("plane.fmu", ("</ModelV", "</V"))
    assert "It has binaries for: win64." in refusal("Cart.fmu", without="binaries/linux64")
    assert "its sources do not compile" in refusal("plane.fmu", without="sources/plane.c")
    monkeypatch.setenv("CC", "absent-cc")
    assert "needs absent-cc, a C compiler" in refusal("plane.fmu", without="sources/plane.c")


def test_a_binary_that_does_not_load_is_named(make, tmp_path):
    binary = f"binaries/{fmpy.platform_tuple}/plane{fmpy.sharedLibraryExtension}"
    files = {"modelDescription.xml": fmus.PLANE_DESCRIPTION, binary: "for another processor"}
    (tmp_path / "foreign.fmu").write_bytes(zip_of(files))
    with pytest.raises(TrainingError, match="It does not start: Failed to load shared library"):
        make(PLANE, path=str(tmp_path / "foreign.fmu"))


def test_a_missing_fmpy_names_the_extra(make, monkeypatch):
    for name in [name for name in sys.modules if ".sources.fmu." in name]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "fmpy", None)
    with pytest.raises(TrainingError, match=r'pip install "\.\[fmu\]"'):
        make(PLANE)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": {"push": [0, 1]}}, "ranges belong in env.fmu.bounds"),
        ({"outputs": ["x", "x"]}, "must not repeat x"),
        ({"bounds": {"push": [1, 0]}}, "with low below high"),
        ({"step": 0}, "env.fmu.step"),
    ],
)
def test_a_spec_is_checked_before_any_model_runs(changes, message):
    with pytest.raises(SpecError, match=message):
        check_spec({"env": {"fmu": PLANE | changes}})


@pytest.mark.slow
def test_the_example_beats_random_actions_and_its_policy_runs_no_model_unasked(tmp_path):
    spec = read_spec((EXAMPLE / "job.yaml").read_text()).as_submitted()
    run = Run(spec, code=EXAMPLE)
    assert run.trainer.summary.random_return < -10
    assert run.last("eval/return_mean") > -2.5
    assert run.last("eval/info/spilled") == 0

    run.policy.save(tmp_path / "policy.safetensors")
    with pytest.raises(ImportError, match="a policy file never imports code"):
        load_policy(tmp_path / "policy.safetensors").make_env()
    assert np.mean(load_policy(tmp_path / "policy.safetensors", code=EXAMPLE).evaluate()) > -2.5


@needs_pythonfmu
def test_a_models_attributes_are_its_start_values(make):
    env = make(CART)
    find_setter(env, "gain")(3)
    env.reset(seed=0)
    assert env.step(np.float32([2]))[0] == 3
    with pytest.raises(TrainingError, match="Did you mean gain"):
        find_setter(env, "gains")
