"""One run in MLflow. Each write sends only what the run lacks, so any can be repeated."""

import tempfile
from collections.abc import Sequence
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException

from rlyard_api.background.mlflow import wording
from rlyard_api.service.policies import PolicyFile
from rlyard_schemas.checkpoints import POLICY_FILE
from rlyard_schemas.metrics import Sample
from rlyard_schemas.records.jobs import Job
from rlyard_store.settings import Settings

S3_SECONDS = 10


def _set_up_s3(settings: Settings) -> None:
    """MLflow uses boto3's default session, which would wait minutes for a silent server."""
    import boto3
    from botocore import config, session

    waits = {"connect_timeout": S3_SECONDS, "read_timeout": S3_SECONDS}
    impatient = session.get_session()
    impatient.set_default_client_config(config.Config(**waits, retries={"total_max_attempts": 1}))
    boto3.setup_default_session(
        botocore_session=impatient,
        aws_access_key_id=settings.mlflow_s3_access_key_id or None,
        aws_secret_access_key=settings.mlflow_s3_secret_access_key.get_secret_value() or None,
    )


class Tracker:
    def __init__(self, uri: str, settings: Settings) -> None:
        self._client, self._experiment = MlflowClient(uri), settings.mlflow_experiment
        if find_spec("boto3"):
            _set_up_s3(settings)

    def run_of(self, job: Job, run_id: str | None) -> "Run":
        found = self._fetch(run_id) if run_id else None
        return Run(self._client, found or self._find_or_create(job))

    def _fetch(self, run_id: str) -> entities.Run | None:
        try:
            return self._client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        return None

    def _find_or_create(self, job: Job) -> entities.Run:
        """The run exists already if the answer to an earlier request for it was lost."""
        name = self._experiment.replace("{project}", job.project)
        known = self._client.get_experiment_by_name(name)
        experiment_id = known.experiment_id if known else self._client.create_experiment(name)
        ours = f"tags.`{wording.JOB_TAG}` = '{job.id}'"
        for run in self._client.search_runs([experiment_id], ours, entities.ViewType.ALL, 1):
            return run
        return self._client.create_run(
            experiment_id,
            start_time=_milliseconds(job.created_at),
            tags={wording.JOB_TAG: job.id},
            run_name=job.name or job.id,
        )


class Run:
    """As it was when fetched."""

    def __init__(self, client: MlflowClient, run: entities.Run) -> None:
        self._client, self._info, self._data = client, run.info, run.data
        self._last_steps = {metric.key: metric.step for metric in run.data.to_proto().metrics}
        self.id: str = run.info.run_id
        self.is_deleted: bool = run.info.lifecycle_stage == entities.LifecycleStage.DELETED

    def describe(self, job: Job) -> None:
        """A setting that has changed since it became a parameter is given as a tag."""
        settings, logged, tags = wording.parameters(job), self._data.params, wording.tags(job)
        for key, value in settings.items():
            tag = wording.key_for(f"rlyard.changed.{key}")
            if logged.get(key, value) != value or tag in self._data.tags:
                tags[tag] = value
        if self._data.tags.get(wording.NAME_TAG, tags[wording.NAME_TAG]) != tags[wording.NAME_TAG]:
            tags["mlflow.runName"] = tags[wording.NAME_TAG]  # Otherwise one given in MLflow stays.
        self._client.log_batch(
            self.id,
            params=[entities.Param(k, v) for k, v in settings.items() if k not in logged],
            tags=[entities.RunTag(k, v) for k, v in tags.items() if self._data.tags.get(k) != v],
            synchronous=True,
        )
        for key in self._data.tags.keys() - tags.keys():
            if key == wording.ERROR_TAG or key.startswith(wording.LABEL_PREFIX):
                self._client.delete_tag(self.id, key)

    def add(self, samples: Sequence[Sample]) -> None:
        """MLflow cannot drop a point, so a step that is trained again keeps its first value."""
        points = [
            entities.Metric(key, value, round(sample.time * 1000), sample.step)
            for sample in samples
            for name, value in sample.values.items()
            if sample.step > self._last_steps.get(key := wording.key_for(name), -1)
        ]
        self._client.log_batch(self.id, metrics=points, synchronous=True)

    def attach(self, policy: PolicyFile) -> None:
        if self._data.tags.get(wording.CHECKPOINT_TAG) == policy.checkpoint_id:
            return
        with tempfile.TemporaryDirectory(prefix="rlyard-mlflow-") as folder:
            (path := Path(folder, POLICY_FILE)).write_bytes(policy.content)
            self._client.log_artifact(self.id, str(path))
        if wording.POLICY_ERROR_TAG in self._data.tags:
            self._client.delete_tag(self.id, wording.POLICY_ERROR_TAG)
        self._client.set_tag(self.id, wording.CHECKPOINT_TAG, policy.checkpoint_id, True)

    def note_policy_error(self, reason: str) -> None:
        self._client.set_tag(self.id, wording.POLICY_ERROR_TAG, reason[:1000], True)

    def set_status(self, job: Job) -> None:
        status = wording.STATUSES[job.state]
        if job.finished_at:
            self._client.set_terminated(self.id, status, _milliseconds(job.finished_at))
        elif status != self._info.status:
            self._client.update_run(self.id, status)


def _milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)
