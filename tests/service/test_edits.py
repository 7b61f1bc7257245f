"""Changing a job's name and labels."""

import pytest

import rlyard
from commands import output_of
from processes import toy_job
from supervising import supervising


def test_an_edit_shows_in_lists_and_messages_and_outlasts_a_start(store, idle_client):
    spec = toy_job(total_steps=40, name="draft", labels={"team": "a", "stage": "try"})
    job = idle_client.submit(spec, idempotency_key="once")
    hook = idle_client.webhooks.create("http://hooks.test/", events=["job.succeeded"])
    job.edit(name="Final", labels={"stage": None, "year": 2026})
    with supervising(store):
        job.wait()
    assert (job.name, job.labels) == ("Final", {"team": "a", "year": "2026"})
    for filters, is_found in (
        ({"name": "final"}, True),
        ({"name": "draft"}, False),
        ({"labels": {"year": "2026"}}, True),
        ({"labels": {"stage": None}}, False),
    ):
        assert any(idle_client.jobs(**filters)) == is_found, filters
    [sent] = idle_client.webhooks.deliveries(hook.id)
    assert sent.message.data["name"] == "Final"
    assert idle_client.submit(spec, idempotency_key="once").id == job.id
    assert (job.edit(name=None).name, job.edit(labels=None).labels) == (None, {})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"priority": 3}, "priority: is not a setting; choose from name, labels"),
        ({"name": "two\nlines"}, "must be one line"),
        ({"labels": dict.fromkeys(map(str, range(64)), "x")}, "would come to 65"),
    ],
)
def test_a_bad_edit_changes_nothing(idle_client, changes, words):
    job = idle_client.submit(env="CartPole-v1", name="kept", labels={"a": "b"})
    with pytest.raises(rlyard.InvalidRequestError, match=words):
        job.edit(**{"name": "lost"} | changes)
    assert (job.refresh().name, job.labels) == ("kept", {"a": "b"})


def test_the_command_sets_and_removes(api, idle_client):
    job = idle_client.submit(env="CartPole-v1", name="kept", labels={"a": "b"})
    output_of("edit", job.id, "--label", "c=d=e", "--unlabel", "a", url=api.url)
    assert (job.refresh().name, job.labels) == ("kept", {"c": "d=e"})
    output_of("edit", job.id, "--name", "", url=api.url)
    assert (job.refresh().name, job.labels) == (None, {"c": "d=e"})
