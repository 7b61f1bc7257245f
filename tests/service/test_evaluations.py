"""Evaluations, from their requests to their figures."""

import csv
import importlib
import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import fmean

import pytest

import rlyard
import stalls
from answers import problem
from backing_up import Site
from commands import output_of, run_here
from folders import make_folder, paying_env
from processes import run_cli, serve, toy_job, wait_for
from publishing import publish
from rlyard_api.background.sweeper import sweep
from rlyard_store.evaluations import cells
from rlyard_store.scheduling import leases
from rlyard_store.tables.evaluations import evaluation_episodes
from rows import bearer, check_in, claim, submit, transact
from supervising import end_leases, supervising

STALL = {
    "entry_point": "stalls:Stall",
    "info_metrics": [{"key": "profit", "reduce": "sum"}, "sold"],
}
RULES = {"seller": "stalls:sell", "idler": "stalls:wait"}
CHANCE = {"env": "CartPole-v1", "policies": {"chance": "random"}}
NETWORK = """
import torch

class Net(torch.nn.Flatten):
    def __init__(self, space):
        super().__init__()
        print("Built {name}'s.")
"""


@pytest.fixture
def variables(request):
    """Embedded, unless a test's outcome rests on the database."""
    return request.getfixturevalue("deployed") if getattr(request, "param", None) else {}


on_both_databases = pytest.mark.parametrize("variables", [None, "deployed"], indirect=True)


def stall_job(**settings):
    return toy_job(total_steps=40, **settings) | {"env": STALL | {"isolate": False}}


def figures_of(evaluation):
    return evaluation.results, evaluation.differences, list(evaluation.episodes_csv())


@on_both_databases
def test_pairing_finds_a_gain_that_luck_hides_from_the_means(store, idle_client):
    scenarios = {"=dear": {"kwargs": {"price": 0.25}, "options": {"bonus": 100}}}
    scenarios["free"] = {"kwargs": {"price": 0}}
    with supervising(store):
        found = idle_client.evaluate(env=STALL, policies=RULES, scenarios=scenarios, episodes=30)
        found.wait()
    seller, idler = (found.result(name, "=dear") for name in RULES)
    assert 180 < idler.low < seller.low < idler.high < 220
    gain = found.difference("seller", "=dear")
    assert (gain.low, gain.mean, gain.high) == pytest.approx((0.5, 0.5, 0.5), abs=0.2)
    assert (gain.verdict, found.difference("seller", "free").verdict) == ("higher", "same")
    assert found.result("seller", "=dear", "info/profit").mean == 0.5
    sold = found.result("seller", "free", "info/sold")
    assert 0.8 < sold.low < sold.mean == sold.high == 1
    assert (found.baseline, found.episodes_played, found.total_episodes) == ("idler", 120, 120)
    assert found.failures == found.warnings == []

    rows = list(csv.DictReader(found.episodes_csv()))
    mine = [row for row in rows if (row["policy"], row["scenario"]) == ("seller", "'=dear")]
    returns = sorted(float(row["return"]) for row in mine)
    assert (fmean(returns), fmean(returns[:3])) == pytest.approx((seller.mean, seller.worst_tenth))
    assert (fmean(returns[-3:]), sold.worst_tenth) == (pytest.approx(seller.highest_tenth), None)
    assert len(rows) == 120
    assert [each.policy for each in found.results if each.metric == "return"] == [*RULES] * 2
    assert len({(row["episode"], row["seed"]) for row in rows}) == 30
    assert {(row["ending"], row["length"]) for row in rows} == {("terminated", "2")}


def test_it_measures_what_its_first_policy_was_trained_for(client):
    stages = [{"value": 1, "until": -100}, {"value": 5}]
    objective = {"key": "made", "goal": "min"}
    spec = stall_job(evaluation={"objective": objective, "max_episode_steps": 50})
    spec["env"] |= {"curriculum": {"attribute": "price", "stages": stages}}
    job = client.submit(spec).wait()
    found = client.validate_evaluation(policies={"new": job}, env={"kwargs": {"size": 2}})
    assert (found["attributes"], found["max_episode_steps"]) == ({"price": 5}, 50)
    assert [each["key"] for each in found["env"]["info_metrics"]] == ["profit", "sold", "made"]
    assert (found["env"]["entry_point"], found["env"]["kwargs"]) == ("stalls:Stall", {"size": 2})


def test_a_scenario_that_fails_or_does_not_fit_costs_only_itself(client):
    job = client.submit(stall_job()).wait()
    kwargs = {"raise": {"fault": "raise"}, "crash": {"fault": "crash"}, "wider": {"size": 3}}
    kwargs |= {"hang": {"fault": "hang"}, "signal": {"fault": "signal"}, "plain": {}}
    scenarios = {name: {"kwargs": each} for name, each in kwargs.items()}
    limits = {"episodes": 2, "max_retries": 0, "stall_seconds": 10}
    found = client.evaluate(policies={"new": job}, scenarios=scenarios, **limits).wait()
    assert {each.scenario: each.error.code for each in found.failures} == {
        "raise": "env_error",
        "crash": "crashed",
        "wider": "unfit_policy",
        "hang": "stalled",
        "signal": "killed",
    }
    assert not any("last step" in each.error.message for each in found.failures)
    assert {each.scenario for each in found.results} == {"plain"}
    assert len(list(found.episodes_csv())) == 3
    shown = run_here("evaluations", "show", found.id, "--csv", "-", url=client.url)
    assert "new in wider" in shown.stderr
    assert "stalls.py" in shown.stderr
    with pytest.raises(LookupError, match=r"no result of return for new in wider.*\(3,\)"):
        found.result("new", "wider")


@pytest.mark.slow
def test_one_with_no_result_at_all_fails_and_shows_no_secret(store, idle_client, monkeypatch):
    monkeypatch.setenv("STALL_TOKEN", "open-sesame")
    env = STALL | {"kwargs": {"fault": "raise"}, "secrets": "STALL_TOKEN"}
    env["variables"] = {"PYTHONPATH": str(Path(stalls.__file__).parent)}
    found = idle_client.evaluate(env=env, policies={"chance": "random"})
    assert "No worker has the secret STALL_TOKEN" in found.waiting_reason
    with (
        supervising(store, secrets=["STALL_TOKEN"]),
        pytest.raises(rlyard.EvaluationFailedError, match=r"chance in default.*\[secret STALL_"),
    ):
        found.wait()
    assert "open-sesame" not in found.model_dump_json() + str(list(found.logs()))


def test_a_key_that_info_never_holds_is_named_once(client):
    found = client.evaluate(env=STALL | {"info_metrics": "proft"}, policies=RULES, episodes=3)
    assert {each.metric for each in found.wait().results} == {"return"}
    [warning] = found.warnings
    assert warning.message.startswith("env.info_metrics names proft")


def test_a_killed_worker_changes_no_number(tmp_path):
    gate, home = tmp_path / "gate", tmp_path / "home"
    spec = {
        "env": STALL | {"info_metrics": "made"},
        "policies": {"chance": "random", "seller": "stalls:sell"},
        "scenarios": {"first": {}, "second": {"kwargs": {"gate": str(gate)}}},
        "episodes": 20,
    }
    with serve(home) as first, first.client() as client:
        broken = client.evaluate(spec)
        wait_for(tmp_path.joinpath("gate.waiting").exists)
        assert {each.scenario for each in broken.refresh().results} == {"first"}
        os.kill(first.process.pid, signal.SIGKILL)
    gate.touch()
    with Site(home).store() as store:
        end_leases(store)
    with serve(home) as second, second.client() as client:
        broken, unbroken = client.evaluation(broken.id).wait(), client.evaluate(spec).wait()
        assert (broken.attempt, unbroken.attempt) == (2, 1)
        assert figures_of(broken) == figures_of(unbroken)
        assert [line.text for line in broken.logs()].count("Playing chance in first.") == 1


def test_a_worker_that_stops_in_a_cell_hands_it_back_and_costs_no_retry(
    store, idle_client, tmp_path
):
    scenarios = {"first": {}, "second": {"kwargs": {"gate": str(tmp_path / "gate")}}}
    spec = {"env": STALL, "policies": {"chance": "random"}, "episodes": 20, "max_retries": 0}
    found = idle_client.evaluate(spec, scenarios=scenarios)
    with supervising(store):
        wait_for(tmp_path.joinpath("gate.waiting").exists)
    assert (found.refresh().state, found.episodes_played, found.failures) == ("queued", 20, [])
    tmp_path.joinpath("gate").touch()
    with supervising(store):
        found.wait()
    assert found.result("chance", "second").mean == found.result("chance", "first").mean


@on_both_databases
def test_a_claim_drops_the_episodes_of_a_cell_that_was_cut_short(store, idle_client):
    found = idle_client.evaluate(env=STALL, policies={"chance": "random"}, episodes=2500)
    row = claim(store)
    stray = {"seed": 1, "ending": "terminated", "length": 1, "values": {"return": -1e9}}
    insert = evaluation_episodes.insert().values(job=row.serial, cell=0, first=0, episodes=[stray])
    transact(store, lambda connection: connection.execute(insert))
    end_leases(store)
    transact(store, leases.expire)
    with supervising(store):
        assert found.wait().result("chance").worst_tenth > -100
    numbers = [int(row["episode"]) for row in csv.DictReader(found.episodes_csv())]
    assert numbers == list(range(2500))
    assert transact(store, cells.trim, row, 1)
    assert 1000 < len(list(found.episodes_csv())) <= 2500


@pytest.mark.slow
def test_it_takes_its_world_from_its_first_policy_and_outlives_that_job(
    store, idle_client, tmp_path
):
    spec = toy_job(total_steps=40, project="shop") | {"env": {"entry_point": "own:Paying"}}
    code = make_folder(tmp_path / "code", paying_env(7) | {"rules.py": "idle = lambda seen: 0"})
    with supervising(store):
        job = idle_client.submit(spec, code=code).wait()
    found = idle_client.evaluate(policies={"rule": "rules:idle", "new": job}, episodes=2)
    assert (found.project, found.spec["bundle"]) == ("shop", job.spec["bundle"])
    assert found.policies[1].checkpoint_id == job.checkpoints()[-1].id
    job.delete()
    sweep(store, grace_seconds=-1)
    with supervising(store):
        assert [each.mean for each in found.wait().results] == [7, 7]
    found.delete()
    assert list(store.objects.ages("jobs")) == []
    assert list(idle_client.evaluations()) == []


def test_a_network_of_its_own_comes_from_each_policys_bundle(client, tmp_path):
    def train(name):
        files = {"own.py": paying_env(len(name))["own.py"] + NETWORK.format(name=name)}
        spec = toy_job(total_steps=40) | {
            "env": "own:Paying",
            "network": {"entry_point": "own:Net"},
        }
        return client.submit(spec, code=make_folder(tmp_path / name, files))

    jobs = {name: train(name) for name in ("old", "newer")}
    found = client.evaluate(policies={k: job.wait() for k, job in jobs.items()}, episodes=2).wait()
    assert [each.mean for each in found.results] == [len("old")] * 2
    assert [line.text for line in found.logs() if line.text.startswith(("Playing", "Built"))] == [
        "Playing newer in default.",
        "Built newer's.",
        "Playing old in default.",
        "Built old's.",
    ]


def test_a_policy_that_loses_its_wrappers_is_named(client):
    spec = stall_job()
    spec["env"]["wrappers"] = [{"name": "ClipReward", "kwargs": {"max_reward": 1}}]
    evaluate = partial(client.evaluate, policies={"new": client.submit(spec).wait()}, episodes=1)
    [warning] = evaluate(env=STALL).warnings
    assert "new has other wrappers than in training. It had ClipReward" in warning.message
    assert evaluate().warnings == evaluate(env={"wrappers": []}).warnings == []


@pytest.mark.slow
def test_records_stand_for_policies_and_a_key_outlasts_them(store, idle_client, http):
    with supervising(store):
        job = idle_client.submit(stall_job(project="shop")).wait()
    publish(store, http, "stall", project="shop")
    last, version = job.checkpoints()[-1], idle_client.policies.get("stall")
    policies = {"a": {"job": job, "checkpoint": last}, "b": version}
    found = idle_client.evaluate(policies=policies, idempotency_key="once")
    assert (found.policies[0].checkpoint_id, found.policies[1].version) == (last.id, "stall@1")
    with pytest.raises(rlyard.InvalidRequestError, match="other settings"):
        idle_client.evaluate(policies=dict(reversed(policies.items())), idempotency_key="once")
    job.delete()
    assert idle_client.evaluate(policies=policies, idempotency_key="once").id == found.id


def test_a_controller_beside_its_environment_needs_nothing_more(client, tmp_path, monkeypatch):
    source = paying_env(1)["own.py"] + "def idle(seen):\n    return 0\n"
    monkeypatch.syspath_prepend(make_folder(tmp_path / "code", {"beside.py": source}))
    beside = importlib.import_module("beside")
    job = client.submit(toy_job(total_steps=40) | {"env": beside.Paying}).wait()
    found = client.validate_evaluation(policies={"new": job, "rule": beside.idle})
    assert found["bundle"] == job.spec["bundle"]


@pytest.mark.parametrize("name", ["2025", "1.10", "007", "true"])
def test_a_name_stays_text_and_an_option_is_a_number(http, name):
    body = f"""
        env: CartPole-v1
        policies: {{{name}: random, other: random}}
        baseline: {name}
        scenarios: {{{name}: {{options: {{low: 1.000}}}}}}
    """
    found = http.post("/v1/evaluations", content=body).json()
    assert found["baseline"] == name
    assert found["spec"]["scenarios"] == {name: {"options": {"low": 1.0}}}


def test_a_controller_from_a_script_travels_but_must_not_displace_the_environment(client, tmp_path):
    script = f"""
import rlyard
def sell(observation):
    return 1
if __name__ == "__main__":
    client = rlyard.Client({client.url!r})
    found = client.evaluate(env={STALL!r}, policies={{"mine": sell}}, episodes=2).wait()
    print(found.result("mine", metric="info/profit").mean)
    job = client.submit({toy_job(total_steps=40)!r}, code="code").wait()
    client.evaluate(policies={{"new": job, "mine": sell}})
"""
    make_folder(tmp_path, {"script.py": script, "code/notes.txt": "a bundle"})
    ended = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert ended.stdout == "2.0\n"
    assert "env: must be given too" in ended.stderr


@on_both_databases
def test_it_waits_in_the_jobs_queue_and_is_no_job(store, idle_client, http):
    job = submit(store)
    found = idle_client.evaluate(CHANCE, priority=1, name="Dry run")
    assert found.waiting_reason.startswith("No worker is running")
    assert [each.id for each in idle_client.jobs()] == [job.id]
    assert http.get("/v1/jobs?count=true&state=queued").json()["total"] == 1
    assert [each.id for each in idle_client.evaluations(name="dry RUN")] == [found.id]
    assert (
        "rlyard evaluations"
        in problem(http.get(f"/v1/jobs/{found.id}"), 404, "not_found")["detail"]
    )
    problem(http.get(f"/v1/evaluations/{job.id}"), 404, "not_found")
    queue = http.get("/v1/queue").json()
    assert ([each["id"] for each in queue["jobs"]], queue["positions"]) == ([job.id], [2])
    assert (queue["evaluations"][0]["id"], queue["evaluation_positions"]) == (found.id, [1])

    assert claim(store).id == found.id
    check_in(store)
    assert [(w.job_ids, w.evaluation_ids) for w in idle_client.workers()] == [([], [found.id])]
    with pytest.raises(rlyard.ConflictError, match="cancel it first"):
        found.delete()
    assert found.cancel().cancel().state == "cancelled"


@pytest.mark.parametrize("limits", [{"max_queued_jobs": 1}])
def test_the_limit_on_queued_jobs_counts_evaluations(http):
    assert http.post("/v1/evaluations", json=CHANCE).status_code == 201
    problem(http.post("/v1/evaluations", json=CHANCE), 429, "queue_full")
    problem(http.post("/v1/jobs", json={"env": "CartPole-v1"}), 429, "queue_full")


def test_an_idempotency_key_gives_the_same_one_and_may_be_a_jobs_too(idle_client):
    idle_client.submit(env="CartPole-v1", idempotency_key="run 7")
    first, again = (idle_client.evaluate(CHANCE, idempotency_key="run 7") for _ in range(2))
    assert first.id == again.id
    with pytest.raises(rlyard.InvalidRequestError, match="other settings"):
        idle_client.evaluate(CHANCE, seed=1, idempotency_key="run 7")


def test_each_change_of_state_goes_to_webhooks(idle_client):
    hook = idle_client.webhooks.create("http://hooks.test/", events=["evaluation.cancelled"])
    found = idle_client.evaluate(CHANCE).cancel()
    [sent] = idle_client.webhooks.deliveries(hook.id)
    assert (sent.message.type, sent.message.data["id"]) == ("evaluation.cancelled", found.id)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"env": None}, "env: needs an id"),
        ({"policies": {}}, "policies: "),
        ({"policies": {"a": {"job": "job_x", "entry_point": "m:f"}}}, "policies.a: must be random"),
        ({"policies": {"a": "job_absent"}}, "policies.a: There is no job job_absent"),
        ({"policies": {"a": {"entry_pont": "m:f"}}}, "did you mean entry_point"),
        ({"scenarios": {"late": {"year": 1}}}, "scenarios.late.year: is not a setting; choose"),
        ({"scenarios": {"late": {"episodes": 1}}}, "did you mean episodes at the top level?"),
        ({"deterministic": False}, "did you mean policies.NAME.deterministic?"),
        ({"baseline": "rule"}, "baseline: must be one of chance"),
        ({"env": {"id": "X", "num_envs": 4}}, "env.num_envs: is for training only"),
        ({"episodes": 10**5, "scenarios": dict.fromkeys("abcdefghijk")}, "the limit is 1,000,000"),
        ({"copies": 5000}, "RLYARD_MAX_ENVS"),
        ({"bundle": "absent"}, "bundle: there is no bundle"),
    ],
)
def test_a_bad_request_says_where_and_why(http, changes, words):
    answer = http.post("/v1/evaluations", json=CHANCE | changes)
    assert words in problem(answer, 422, "invalid_spec")["detail"]


@pytest.mark.parametrize(
    "changes",
    [
        {"policies": {"a": "some_module:act"}},
        {"env": "some_module:Env-v0"},
        {"scenarios": {"a": {"kwargs": {"file": "x.xml"}}}},
        {"scenarios": {"a": {"options": {"file": "x.xml"}}}},
    ],
)
def test_choosing_a_module_or_a_path_needs_the_code_scope(http, store, changes):
    plain, trusted = bearer(store, "write"), bearer(store, "write", "code")
    problem(http.post("/v1/evaluations", json=CHANCE | changes, headers=plain), 403, "forbidden")
    assert http.post("/v1/evaluations", json=CHANCE | changes, headers=trusted).status_code == 201
    assert http.post("/v1/evaluations", json=CHANCE, headers=plain).status_code == 201


def test_a_key_sees_no_evaluation_or_policy_of_another_project(http, store):
    job = submit(store, project="theirs")
    path = http.post("/v1/evaluations", json=CHANCE | {"project": "theirs"}).headers["location"]
    http.headers.update(bearer(store, "admin", project="ours"))
    for method, route in ("get", ""), ("delete", ""), ("post", "/cancel"), ("get", "/logs"):
        problem(http.request(method, path + route), 404, "not_found")
    problem(http.get(f"{path}/episodes.csv"), 404, "not_found")
    assert http.get("/v1/evaluations").json()["evaluations"] == []
    problem(http.post("/v1/evaluations", json=CHANCE | {"project": "theirs"}), 403, "forbidden")
    answer = http.post("/v1/evaluations", json={"policies": {"a": job.id}})
    assert "There is no job" in problem(answer, 422, "invalid_spec")["detail"]
    assert http.post("/v1/evaluations", json=CHANCE).json()["project"] == "ours"


def test_the_command_needs_no_service_and_says_which_differences_are_real(tmp_path):
    home, file = tmp_path / "home", tmp_path / "check.yaml"
    file.write_text(json.dumps({"env": STALL, "policies": {"idler": "stalls:wait"}}))
    options = ("-p", "seller=stalls:sell", "--set", "episodes=20", "--csv", tmp_path / "all.csv")
    ended = run_cli(home, "evaluate", file, *options, COLUMNS="160")
    assert ended.returncode == 0, ended.stderr
    assert "MINUS idler" in ended.stdout
    assert "really higher" in ended.stdout
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 41


def test_the_commands_list_show_and_end_evaluations(api):
    run = partial(output_of, url=api.url)
    name = run("evaluate", "-e", "CartPole-v1", "-p", "random", "--detach").strip()
    assert "0/100" in run("evaluations", "list")
    assert "is cancelled" in run("evaluations", "cancel", name)
    assert json.loads(run("evaluations", "show", name, "--json"))["baseline"] == "random"
    options = "-p", "a=stalls:sell", "--set", "policies.a.kwargs.x=1", "--validate-only"
    checked = json.loads(run("evaluate", "-e", "CartPole-v1", *options))
    assert checked["spec"]["policies"]["a"]["kwargs"] == {"x": 1}
    assert run_here("evaluations", "watch", name, url=api.url).returncode == 1
    run("evaluations", "delete", name)
    assert "There is no evaluation" in run_here("evaluations", "logs", name, url=api.url).stderr
