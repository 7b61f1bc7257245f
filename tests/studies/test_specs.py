"""What a study's file may say, and what is refused before anything is queued."""

import json
import re
from pathlib import Path

import pytest

from answers import problem
from rlyard.cli.studies.spec import gather_study
from rlyard_api.service.submission import Submission
from rlyard_schemas.limits import DEFAULT_LIMITS
from rlyard_schemas.records.keys import KeyRequest
from rlyard_schemas.studies.validation import read_study
from rlyard_store import keys
from rows import transact
from studying import JOB

ROOT = Path(__file__).parents[2]
GAMMA = "algorithm.gamma"
LARGE_BATCH = {"name": "ppo", "batch_size": 4096}


def spelled(text=None, **settings):
    return read_study(text or json.dumps({"job": JOB} | settings), DEFAULT_LIMITS).spelled_out()


def test_a_study_needs_evaluations():
    with pytest.raises(ValueError, match=r"job.evaluation.enabled: must be true"):
        spelled(job=JOB | {"evaluation": {"enabled": False}}, seeds=2)


def test_a_file_as_people_type_it_equals_a_clean_one():
    typed = """\ufeff
    job: {name: 007, labels: {v: 1.10}, algorithm: A2C, env: CartPole-v1}
    seeds:
    search:
      algorithm:
        learning_rate: {min: 1e-5, max: "1e-2", log: yes}
        rollout_steps: {low: 4.0, high: 1e1}
      env . kwargs.mass: {values: [1.000, 2]}
    trials: 1e1
    sampler: Random
    pruner: false
    """
    search = {
        "algorithm.learning_rate": {"low": 1e-5, "high": 0.01, "log": True},
        "algorithm.rollout_steps": {"low": 4, "high": 10, "integer": True},
        "env.kwargs.mass": [1.0, 2],
    }
    job = {"name": "007", "labels": {"v": "1.10"}, "algorithm": "a2c", "env": "CartPole-v1"}
    clean = spelled(job=job, search=search, seeds=3, trials=10, sampler="random", pruner="none")
    assert json.dumps(spelled(typed)) == json.dumps(clean)
    assert spelled(json.dumps(clean)) == clean


@pytest.mark.parametrize(
    ("path", "low", "high", "integer"),
    [
        (GAMMA, 0, 1, False),
        ("env.num_envs", 1.0, 8.0, True),
        ("network.hidden.1", 8.0, 64, True),
        ("algorithm.critic_batch_size", 8, 64, True),  # Which conflicts with the job as it stands.
        ("env.kwargs.size", 1, 8, True),
        ("env.kwargs.mass", 1.0, 8, False),
    ],
)
def test_a_range_is_of_whole_numbers_if_its_setting_is(path, low, high, integer):
    job = JOB | {"algorithm": {"name": "a2c", "use_critic": False}, "network": {"hidden": [8, 8]}}
    study = spelled(job=job, search={path: {"low": low, "high": high}})
    assert study["search"][path]["integer"] is integer


def test_a_job_may_need_the_searchs_values_to_be_valid():
    job, search = (
        JOB | {"algorithm": LARGE_BATCH, "seed": 7},
        {"algorithm.rollout_steps": [4096, 8192]},
    )
    study = spelled(job=job, search=search)
    assert (study["job"]["algorithm"]["rollout_steps"], study["seeds"]) == (4096, [7, 8, 9])


def test_a_path_reaches_into_a_list():
    job = JOB | {"env": {"id": "X", "wrappers": ["A", {"name": "B", "kwargs": {"x": 1}}]}}
    study = read_study(json.dumps({"job": job}), DEFAULT_LIMITS)
    wrappers = study.job_with({"env.wrappers.1.kwargs.y": 2})["env"]["wrappers"]
    assert wrappers == [{"name": "A"}, {"name": "B", "kwargs": {"x": 1, "y": 2}}]


def test_seeds_count_up_from_the_jobs_and_the_fresh_ones_are_new():
    assert spelled()["seeds"] == spelled(seeds="0, 1,2 3 4")["seeds"] == [0, 1, 2, 3, 4]
    assert spelled(job=JOB | {"seed": 2**32 - 1}, seeds=2)["seeds"] == [2**32 - 1, 0]
    wrapped = spelled(seeds=[1, 2**32 - 1], search={GAMMA: [0.9]}, confirmation_seeds=3)
    assert wrapped["confirmation_seeds"] == [0, 2, 3]


def test_the_examples_are_valid(http):
    texts = [path.read_text() for path in (ROOT / "examples" / "studies").glob("*.yaml")]
    texts += re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "studies.md").read_text(), re.S)
    assert len(texts) >= 3
    for text in texts:
        answer = http.post("/v1/studies?validate_only=true", content=text)
        assert answer.status_code == 200, answer.text
    assert http.get("/v1/studies").json()["studies"] == []


BAD_VALUES = [
    (GAMMA, {"low": 0.9, "high": 0.5}, "must be below high"),
    (GAMMA, {"low": 0.9, "high": 1.5}, "less than or equal to 1, not 1.5"),
    (GAMMA, {"low": 0, "high": 1, "log": True}, "above 0"),
    (GAMMA, {"low": 0.1, "high": 1, "log": True, "step": 0.1}, "both log and step"),
    (GAMMA, {"low": 0.1, "high": 0.2, "step": 0.5}, "longer than the range"),
    (GAMMA, {"low": 0.1, "high": 0.2, "step": 1e-300}, "too fine"),
    (GAMMA, {"low": 0.1}, "both low and high"),
    (GAMMA, {}, "both low and high"),
    (GAMMA, {"low": 0.1, "hihg": 0.2}, "did you mean high"),
    (GAMMA, {"low": 0.1, "choices": [0.5]}, "keep one"),
    (GAMMA, [], "at least 1"),
    (GAMMA, [0.5, 0.5], "twice"),
    (GAMMA, [0.5, "high"], "must be a number"),
    (GAMMA, 0.9, "a list of choices, or a range"),
    ("algorithm.gama", [0.9], "did you mean gamma"),
    ("learning_rate", [0.1], "did you mean algorithm.learning_rate"),
    ("algorithm.tau", [0.1], "belongs to sac"),
    ("algoritm.gamma", [0.9], "did you mean algorithm"),
    ("total_steps.x", [1], "has no part x"),
    ("env.num_envs", {"low": 1, "high": 8, "integer": False}, "takes whole numbers"),
    ("algorithm..gamma", [0.9], "must be a path"),
    ("algorithm.rollout_steps", {"low": 1.5, "high": 8}, "must be whole"),
    ("network.activation", {"low": 1, "high": 8}, "one of relu, tanh"),
    ("env.kwargs.x", {"low": -1e308, "high": 1e308}, "must lie between"),
    ("env.num_envs", {"low": 1, "high": 2000}, "RLYARD_MAX_ENVS"),
    ("network.hidden", [[8], [9000, 9000]], "RLYARD_MAX_NETWORK_WEIGHTS"),
    ("seed", [1, 2], "list seeds in seeds"),
    ("project", ["other"], "cannot be searched"),
]
BAD_STUDIES = [
    ({"job": {"algorithm": "a2c"}}, "/job/env", "is required"),
    ({"job": JOB | {"env": {"id": "X", "num_envs": 2000}}}, "/job/env/num_envs", "MAX_ENVS"),
    ({"job": JOB | {"start_from": "job_gone"}}, "/job/start_from", "no job job_gone"),
    ({"job": None}, "/job", "must be a mapping"),
    ({"total_steps": 5}, "/total_steps", "belongs under job"),
    ({"trails": 5}, "/trails", "did you mean trials"),
    ({"seeds": 0}, "/seeds", "greater than or equal to 1"),
    ({"seeds": 10**9}, "/seeds", "100"),
    ({"seeds": "1,000"}, "/seeds", "or a list"),
    ({"seeds": [1, 1]}, "/seeds", "twice"),
    ({"seeds": [1, -1]}, "/seeds/1", "greater than or equal to 0"),
    ({"job": JOB | {"algorithm": LARGE_BATCH}}, "/job/algorithm/batch_size", "exceed the rollout"),
    (
        {
            "job": JOB | {"algorithm": "ppo", "network": {"recurrent": "gru"}},
            "search": {"algorithm.batch_size": {"low": 32, "high": 64}},
        },
        "/search/algorithm.batch_size",
        "multiple of 32",
    ),
    ({"trials": 5}, "/trials", "needs search"),
    ({"search": [GAMMA]}, "/search", "must be a mapping"),
    ({"search": {GAMMA: [0.5]}, "sampler": "bayes"}, "/sampler/name", "tpe, random, grid"),
    ({"search": {GAMMA: [0.5]}, "confirmation_seeds": [2]}, "/confirmation_seeds", "fresh"),
    ({"search": {GAMMA: {"low": 0, "high": 1}}, "sampler": "grid"}, f"/search/{GAMMA}", "a step"),
    ({"search": {GAMMA: {"low": 0, "high": 1}}, "trials": 1000}, "/trials", "MAX_STUDY_JOBS"),
    (
        {"search": {GAMMA: {"low": 0, "high": 1, "step": 1e-9}}, "sampler": "grid"},
        "/search",
        "1,000",
    ),
    ({"search": {"env.kwargs" + ".a" * 2000: [1]}}, "/search", "RLYARD_MAX_NESTING"),
    ({"search": {"network": [{}], "network.hidden": [[8]]}}, "/search/network.hidden", "part of"),
    (
        {"search": {"algorithm.use_critic": [True, False], "network.shared": [False, True]}},
        "/search/network.shared",
        "needs a critic",
    ),
    (
        {"search": {"algorithm.rollout_steps": [1, 60_000], "env.num_envs": [1, 1000]}},
        "/search/algorithm.rollout_steps",
        "RLYARD_MAX_BUFFER_SIZE",
    ),
    *(({"search": {path: values}}, f"/search/{path}", words) for path, values, words in BAD_VALUES),
]


def test_a_bad_study_is_refused_with_its_cause_and_queues_nothing(http):
    for settings, pointer, words in BAD_STUDIES:
        answer = http.post("/v1/studies", json={"job": JOB} | settings)
        first = problem(answer, 422, "invalid_spec")["errors"][0]
        assert first["pointer"].startswith(pointer), (settings, first)
        assert words in first["detail"], (settings, first)
    for body in ("", "[1]", "seeds: 5", "job: {"):
        problem(http.post("/v1/studies", content=body), 422, "invalid_spec")
    assert http.get("/v1/studies").json()["studies"] == http.get("/v1/jobs").json()["jobs"] == []


@pytest.mark.slow
def test_the_work_of_checking_a_search_does_not_grow_with_its_job(http, monkeypatch):
    def validate(job, **last):
        texts.clear()
        search = {f"env.kwargs.n{index}": [0, 1] for index in range(7)} | last
        return http.post("/v1/studies?validate_only=true", json={"job": job, "search": search})

    texts, admit = [], Submission.admit
    monkeypatch.setattr(Submission, "admit", lambda *call: texts.append(call[1]) or admit(*call))
    assert validate(JOB, priority=[0, 1]).status_code == 200
    assert len(texts) == 1 + 2**8
    large = JOB | {"env": {"id": "X", "kwargs": {"table": [0] * 9000}}}
    assert validate(large, priority=[0, 1]).status_code == 200
    assert len(texts) < 15
    problem(validate(large, priority=[0, 0.5]), 422, "invalid_spec")


def test_a_searched_value_needs_the_scope_that_a_jobs_would(http, store):
    def post(scopes, search):
        key = transact(store, keys.create, KeyRequest(name="k", scopes=scopes)).key
        headers = {"Authorization": f"Bearer {key}"}
        return http.post("/v1/studies", json={"job": JOB, "search": search}, headers=headers)

    many = {f"env.kwargs.n{index}": [0, 1] for index in range(10)}  # Too many corners to try all.
    for search in (
        {"env": ["CartPole-v1", "my_module:Env-v0"]},
        {"network.entry_point": [None, "my_module:Net"]},
        {"env.wrappers": [[], ["my_module:Wrapper"]]},
        many | {"env.kwargs.path": [1, "data.csv", 2]},
    ):
        assert "code scope" in problem(post(["write"], search), 403, "forbidden")["detail"]
        assert post(["write", "code"], search).status_code == 201


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("0.9, 0.99", [0.9, 0.99]),
        ("[0.9, 0.99]", [0.9, 0.99]),
        ("0.9", [0.9]),
        ("[64,64],[256]", [[64, 64], [256]]),
        ("[[64,64],[256]]", [[64, 64], [256]]),
        ("1..8", {"low": 1, "high": 8, "log": False}),
        ("-.5 .. 1e-2:log", {"low": -0.5, "high": 0.01, "log": True}),
        ("{low: 1, high: 9, step: 2}", {"low": 1, "high": 9, "step": 2}),
    ],
)
def test_a_search_on_the_command_line(option, values):
    study = gather_study(None, "a2c", "X-v0", None, [f"a.b = {option}"], seeds="3")
    assert (study["search"], study["seeds"]) == ({"a.b": values}, 3)


def test_validating_warns_of_a_choice_that_may_be_a_boolean(http, client):
    study = {"job": JOB, "search": {"env.kwargs.is_slippery": ["no", True]}}
    [warning] = http.post("/v1/studies?validate_only=true", json=study).json()["warnings"]
    assert "env.kwargs.is_slippery" in warning["pointer"]
    with pytest.warns(UserWarning, match='is_slippery.* is the text "no"') as said:
        client.validate_study(study)
    assert said[0].filename == __file__
