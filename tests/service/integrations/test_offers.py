"""What REST, gRPC and the command line say of tags and secrets, and who may export."""

import re
from dataclasses import replace

import pytest

from commands import output_of, run_here
from processes import wait_for
from records import finish, save_checkpoint
from rlyard import ApiError, Client
from rlyard_schemas.spec.validation import check_spec
from rlyard_store import jobs
from rlyard_store.results import exports
from rlyard_store.settings import SetupError
from rlyard_workers.worker import Worker
from rows import WORKER, check_in, claim, submit, transact

TAGGED = {"algorithm": "a2c", "env": "CartPole-v1", "resources": {"tags": "matlab"}}


def test_a_workers_tags_and_the_names_of_its_secrets_are_listed(api, rest, rpc, store):
    check_in(store)
    assert "TAGS" not in output_of("workers", url=api.url)
    check_in(store, id="rich", name="rich", tags=["linux", "matlab"], secrets=["KEY"])
    for via in (rest, rpc):
        offers = {w["name"]: (w["tags"], w["secrets"]) for w in via.call("list_workers")["workers"]}
        assert offers == {"a test": ([], []), "rich": (["linux", "matlab"], ["KEY"])}
    assert re.search("rich .* linux,matlab +KEY", output_of("workers", url=api.url))


def test_a_study_says_which_tag_its_jobs_wait_for(via):
    study_id = via.call("create_study", spec={"job": TAGGED, "seeds": 2})["id"]
    reason = wait_for(lambda: via.call("get_study", study_id=study_id)["waiting_reason"])
    assert reason.startswith("No worker has the tag matlab.")


@pytest.mark.parametrize("variables", ["embedded", "deployed"], indirect=True)
@pytest.mark.parametrize("network", [{}, {"entry_point": "own:Network"}])
def test_only_the_export_of_a_jobs_own_network_needs_its_machine(api, store, network):
    submitted = submit(store, **TAGGED, network=network)
    checkpoint = save_checkpoint(store, claim(store, tags=["matlab"]), step=1)
    resolved = check_spec(submitted.spec).model_dump(mode="json")
    job = finish(store, transact(store, jobs.get, submitted.id), resolved=resolved)
    transact(store, exports.request, checkpoint, True)
    assert bool(transact(store, exports.claim, check_in(store), [])) != bool(network)
    if network:
        with (
            Client(api.url) as client,
            pytest.raises(ApiError, match="No worker has the tag matlab"),
        ):
            client.job(job.id).act([[0.0]])
        for able in ({"tags": ["matlab"]}, {"only_job": job.id}):
            assert transact(store, exports.claim, replace(WORKER, **able), [])


@pytest.mark.parametrize(
    ("arguments", "variables_set", "problem"),
    [
        (["--tag", "two words"], {}, "must be one word"),
        ([], {"RLYARD_TAGS": "a,b?"}, "not 'b?'"),
        (["--secret", "KEY=hunter2"], {}, "give only the name"),
        (["--secret", "RLYARD_BOOTSTRAP_KEY"], {}, "must be a name outside"),
    ],
)
def test_a_bad_tag_or_name_is_refused(arguments, variables_set, problem):
    result = run_here("worker", *arguments, **variables_set)
    assert result.returncode == 2
    assert problem in " ".join(result.stderr.replace("│", "").split())
    assert "hunter2" not in result.stderr


def test_a_worker_does_not_start_without_a_usable_value_for_each_secret(store, monkeypatch):
    monkeypatch.setenv("SHORT", "ab")
    with pytest.raises(SetupError, match="ABSENT is not set; SHORT has fewer than 4"):
        Worker(store, secrets=["ABSENT", "SHORT"])
