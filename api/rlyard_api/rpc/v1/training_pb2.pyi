import datetime

from google.protobuf import empty_pb2 as _empty_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class JobState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    JOB_STATE_UNSPECIFIED: _ClassVar[JobState]
    JOB_STATE_QUEUED: _ClassVar[JobState]
    JOB_STATE_RUNNING: _ClassVar[JobState]
    JOB_STATE_PAUSED: _ClassVar[JobState]
    JOB_STATE_SUCCEEDED: _ClassVar[JobState]
    JOB_STATE_FAILED: _ClassVar[JobState]
    JOB_STATE_CANCELLED: _ClassVar[JobState]

class PolicyFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    POLICY_FORMAT_UNSPECIFIED: _ClassVar[PolicyFormat]
    POLICY_FORMAT_SAFETENSORS: _ClassVar[PolicyFormat]
    POLICY_FORMAT_ONNX: _ClassVar[PolicyFormat]

class StudyState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STUDY_STATE_UNSPECIFIED: _ClassVar[StudyState]
    STUDY_STATE_RUNNING: _ClassVar[StudyState]
    STUDY_STATE_SUCCEEDED: _ClassVar[StudyState]
    STUDY_STATE_FAILED: _ClassVar[StudyState]
    STUDY_STATE_CANCELLED: _ClassVar[StudyState]

class TrialState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TRIAL_STATE_UNSPECIFIED: _ClassVar[TrialState]
    TRIAL_STATE_RUNNING: _ClassVar[TrialState]
    TRIAL_STATE_SUCCEEDED: _ClassVar[TrialState]
    TRIAL_STATE_PRUNED: _ClassVar[TrialState]
    TRIAL_STATE_FAILED: _ClassVar[TrialState]
    TRIAL_STATE_CANCELLED: _ClassVar[TrialState]

class RunState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RUN_STATE_UNSPECIFIED: _ClassVar[RunState]
    RUN_STATE_PENDING: _ClassVar[RunState]
    RUN_STATE_QUEUED: _ClassVar[RunState]
    RUN_STATE_RUNNING: _ClassVar[RunState]
    RUN_STATE_PAUSED: _ClassVar[RunState]
    RUN_STATE_SUCCEEDED: _ClassVar[RunState]
    RUN_STATE_FAILED: _ClassVar[RunState]
    RUN_STATE_CANCELLED: _ClassVar[RunState]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_HIGHER: _ClassVar[Verdict]
    VERDICT_LOWER: _ClassVar[Verdict]
    VERDICT_SAME: _ClassVar[Verdict]
    VERDICT_UNCLEAR: _ClassVar[Verdict]

class Goal(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GOAL_UNSPECIFIED: _ClassVar[Goal]
    GOAL_MAX: _ClassVar[Goal]
    GOAL_MIN: _ClassVar[Goal]
JOB_STATE_UNSPECIFIED: JobState
JOB_STATE_QUEUED: JobState
JOB_STATE_RUNNING: JobState
JOB_STATE_PAUSED: JobState
JOB_STATE_SUCCEEDED: JobState
JOB_STATE_FAILED: JobState
JOB_STATE_CANCELLED: JobState
POLICY_FORMAT_UNSPECIFIED: PolicyFormat
POLICY_FORMAT_SAFETENSORS: PolicyFormat
POLICY_FORMAT_ONNX: PolicyFormat
STUDY_STATE_UNSPECIFIED: StudyState
STUDY_STATE_RUNNING: StudyState
STUDY_STATE_SUCCEEDED: StudyState
STUDY_STATE_FAILED: StudyState
STUDY_STATE_CANCELLED: StudyState
TRIAL_STATE_UNSPECIFIED: TrialState
TRIAL_STATE_RUNNING: TrialState
TRIAL_STATE_SUCCEEDED: TrialState
TRIAL_STATE_PRUNED: TrialState
TRIAL_STATE_FAILED: TrialState
TRIAL_STATE_CANCELLED: TrialState
RUN_STATE_UNSPECIFIED: RunState
RUN_STATE_PENDING: RunState
RUN_STATE_QUEUED: RunState
RUN_STATE_RUNNING: RunState
RUN_STATE_PAUSED: RunState
RUN_STATE_SUCCEEDED: RunState
RUN_STATE_FAILED: RunState
RUN_STATE_CANCELLED: RunState
VERDICT_UNSPECIFIED: Verdict
VERDICT_HIGHER: Verdict
VERDICT_LOWER: Verdict
VERDICT_SAME: Verdict
VERDICT_UNCLEAR: Verdict
GOAL_UNSPECIFIED: Goal
GOAL_MAX: Goal
GOAL_MIN: Goal

class Job(_message.Message):
    __slots__ = ("id", "name", "project", "labels", "state", "waiting_reason", "spec_json", "resolved_json", "step", "total_steps", "attempt", "retries", "device", "backend", "resumed_exactly", "versions", "summary", "error", "created_at", "started_at", "finished_at", "study_id", "created_by", "capped_priority")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class VersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WAITING_REASON_FIELD_NUMBER: _ClassVar[int]
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_JSON_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    TOTAL_STEPS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    RESUMED_EXACTLY_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    FINISHED_AT_FIELD_NUMBER: _ClassVar[int]
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    CAPPED_PRIORITY_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    project: str
    labels: _containers.ScalarMap[str, str]
    state: JobState
    waiting_reason: str
    spec_json: str
    resolved_json: str
    step: int
    total_steps: int
    attempt: int
    retries: int
    device: str
    backend: str
    resumed_exactly: bool
    versions: _containers.ScalarMap[str, str]
    summary: Summary
    error: Fault
    created_at: _timestamp_pb2.Timestamp
    started_at: _timestamp_pb2.Timestamp
    finished_at: _timestamp_pb2.Timestamp
    study_id: str
    created_by: str
    capped_priority: int
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., project: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., state: _Optional[_Union[JobState, str]] = ..., waiting_reason: _Optional[str] = ..., spec_json: _Optional[str] = ..., resolved_json: _Optional[str] = ..., step: _Optional[int] = ..., total_steps: _Optional[int] = ..., attempt: _Optional[int] = ..., retries: _Optional[int] = ..., device: _Optional[str] = ..., backend: _Optional[str] = ..., resumed_exactly: _Optional[bool] = ..., versions: _Optional[_Mapping[str, str]] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ..., error: _Optional[_Union[Fault, _Mapping]] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., started_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., finished_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., study_id: _Optional[str] = ..., created_by: _Optional[str] = ..., capped_priority: _Optional[int] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("best_eval_return", "last_eval_return", "steps_per_second", "stop_reason", "warnings", "random_return", "choice", "best_objective", "last_objective")
    BEST_EVAL_RETURN_FIELD_NUMBER: _ClassVar[int]
    LAST_EVAL_RETURN_FIELD_NUMBER: _ClassVar[int]
    STEPS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    STOP_REASON_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    RANDOM_RETURN_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    BEST_OBJECTIVE_FIELD_NUMBER: _ClassVar[int]
    LAST_OBJECTIVE_FIELD_NUMBER: _ClassVar[int]
    best_eval_return: float
    last_eval_return: float
    steps_per_second: float
    stop_reason: str
    warnings: _containers.RepeatedCompositeFieldContainer[JobWarning]
    random_return: float
    choice: str
    best_objective: float
    last_objective: float
    def __init__(self, best_eval_return: _Optional[float] = ..., last_eval_return: _Optional[float] = ..., steps_per_second: _Optional[float] = ..., stop_reason: _Optional[str] = ..., warnings: _Optional[_Iterable[_Union[JobWarning, _Mapping]]] = ..., random_return: _Optional[float] = ..., choice: _Optional[str] = ..., best_objective: _Optional[float] = ..., last_objective: _Optional[float] = ...) -> None: ...

class JobWarning(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    message: str
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Fault(_message.Message):
    __slots__ = ("code", "message", "traceback")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TRACEBACK_FIELD_NUMBER: _ClassVar[int]
    code: str
    message: str
    traceback: str
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ..., traceback: _Optional[str] = ...) -> None: ...

class CreateJobRequest(_message.Message):
    __slots__ = ("spec_json", "idempotency_key")
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    spec_json: str
    idempotency_key: str
    def __init__(self, spec_json: _Optional[str] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class ValidateJobRequest(_message.Message):
    __slots__ = ("spec_json",)
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    spec_json: str
    def __init__(self, spec_json: _Optional[str] = ...) -> None: ...

class Validation(_message.Message):
    __slots__ = ("spec_json", "warnings")
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    spec_json: str
    warnings: _containers.RepeatedCompositeFieldContainer[FieldProblem]
    def __init__(self, spec_json: _Optional[str] = ..., warnings: _Optional[_Iterable[_Union[FieldProblem, _Mapping]]] = ...) -> None: ...

class FieldProblem(_message.Message):
    __slots__ = ("pointer", "detail")
    POINTER_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    pointer: str
    detail: str
    def __init__(self, pointer: _Optional[str] = ..., detail: _Optional[str] = ...) -> None: ...

class GetJobRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ("state", "project", "label", "name", "study", "page_size", "page_token", "count")
    STATE_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    state: _containers.RepeatedScalarFieldContainer[JobState]
    project: str
    label: _containers.RepeatedScalarFieldContainer[str]
    name: str
    study: str
    page_size: int
    page_token: str
    count: bool
    def __init__(self, state: _Optional[_Iterable[_Union[JobState, str]]] = ..., project: _Optional[str] = ..., label: _Optional[_Iterable[str]] = ..., name: _Optional[str] = ..., study: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., count: _Optional[bool] = ...) -> None: ...

class JobPage(_message.Message):
    __slots__ = ("jobs", "next_page_token", "total")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    next_page_token: str
    total: int
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total: _Optional[int] = ...) -> None: ...

class UpdateJobRequest(_message.Message):
    __slots__ = ("job_id", "name", "labels", "remove_labels")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    REMOVE_LABELS_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    name: str
    labels: _containers.ScalarMap[str, str]
    remove_labels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, job_id: _Optional[str] = ..., name: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., remove_labels: _Optional[_Iterable[str]] = ...) -> None: ...

class CancelJobRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class PauseJobRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class ResumeJobRequest(_message.Message):
    __slots__ = ("job_id", "total_steps")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    TOTAL_STEPS_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    total_steps: int
    def __init__(self, job_id: _Optional[str] = ..., total_steps: _Optional[int] = ...) -> None: ...

class DeleteJobRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class WatchJobRequest(_message.Message):
    __slots__ = ("job_id", "cursor")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    cursor: str
    def __init__(self, job_id: _Optional[str] = ..., cursor: _Optional[str] = ...) -> None: ...

class JobUpdate(_message.Message):
    __slots__ = ("cursor", "event", "log", "metrics", "job", "end")
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    event: Event
    log: LogLine
    metrics: Sample
    job: Job
    end: Job
    def __init__(self, cursor: _Optional[str] = ..., event: _Optional[_Union[Event, _Mapping]] = ..., log: _Optional[_Union[LogLine, _Mapping]] = ..., metrics: _Optional[_Union[Sample, _Mapping]] = ..., job: _Optional[_Union[Job, _Mapping]] = ..., end: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ("step", "time", "values")
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    STEP_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    step: int
    time: float
    values: _containers.ScalarMap[str, float]
    def __init__(self, step: _Optional[int] = ..., time: _Optional[float] = ..., values: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Series(_message.Message):
    __slots__ = ("steps", "times", "values", "min", "max", "last")
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    steps: _containers.RepeatedScalarFieldContainer[int]
    times: _containers.RepeatedScalarFieldContainer[float]
    values: _containers.RepeatedScalarFieldContainer[float]
    min: _containers.RepeatedScalarFieldContainer[float]
    max: _containers.RepeatedScalarFieldContainer[float]
    last: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, steps: _Optional[_Iterable[int]] = ..., times: _Optional[_Iterable[float]] = ..., values: _Optional[_Iterable[float]] = ..., min: _Optional[_Iterable[float]] = ..., max: _Optional[_Iterable[float]] = ..., last: _Optional[_Iterable[float]] = ...) -> None: ...

class GetMetricsRequest(_message.Message):
    __slots__ = ("job_id", "names", "after_step", "until_step", "max_points")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    AFTER_STEP_FIELD_NUMBER: _ClassVar[int]
    UNTIL_STEP_FIELD_NUMBER: _ClassVar[int]
    MAX_POINTS_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    names: _containers.RepeatedScalarFieldContainer[str]
    after_step: int
    until_step: int
    max_points: int
    def __init__(self, job_id: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., after_step: _Optional[int] = ..., until_step: _Optional[int] = ..., max_points: _Optional[int] = ...) -> None: ...

class Metrics(_message.Message):
    __slots__ = ("series", "attempt", "resumed_from_step")
    class SeriesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Series
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Series, _Mapping]] = ...) -> None: ...
    SERIES_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    RESUMED_FROM_STEP_FIELD_NUMBER: _ClassVar[int]
    series: _containers.MessageMap[str, Series]
    attempt: int
    resumed_from_step: int
    def __init__(self, series: _Optional[_Mapping[str, Series]] = ..., attempt: _Optional[int] = ..., resumed_from_step: _Optional[int] = ...) -> None: ...

class ExportMetricsRequest(_message.Message):
    __slots__ = ("job_id", "names", "after_step", "until_step")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    AFTER_STEP_FIELD_NUMBER: _ClassVar[int]
    UNTIL_STEP_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    names: _containers.RepeatedScalarFieldContainer[str]
    after_step: int
    until_step: int
    def __init__(self, job_id: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., after_step: _Optional[int] = ..., until_step: _Optional[int] = ...) -> None: ...

class SampleBatch(_message.Message):
    __slots__ = ("samples",)
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    samples: _containers.RepeatedCompositeFieldContainer[Sample]
    def __init__(self, samples: _Optional[_Iterable[_Union[Sample, _Mapping]]] = ...) -> None: ...

class LogLine(_message.Message):
    __slots__ = ("id", "time", "attempt", "text")
    ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    id: int
    time: _timestamp_pb2.Timestamp
    attempt: int
    text: str
    def __init__(self, id: _Optional[int] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., attempt: _Optional[int] = ..., text: _Optional[str] = ...) -> None: ...

class GetLogsRequest(_message.Message):
    __slots__ = ("job_id", "after", "page_size", "tail")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    TAIL_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    after: int
    page_size: int
    tail: bool
    def __init__(self, job_id: _Optional[str] = ..., after: _Optional[int] = ..., page_size: _Optional[int] = ..., tail: _Optional[bool] = ...) -> None: ...

class LogPage(_message.Message):
    __slots__ = ("lines", "next_after")
    LINES_FIELD_NUMBER: _ClassVar[int]
    NEXT_AFTER_FIELD_NUMBER: _ClassVar[int]
    lines: _containers.RepeatedCompositeFieldContainer[LogLine]
    next_after: int
    def __init__(self, lines: _Optional[_Iterable[_Union[LogLine, _Mapping]]] = ..., next_after: _Optional[int] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("id", "time", "state", "attempt", "reason", "resumed_from_step")
    ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RESUMED_FROM_STEP_FIELD_NUMBER: _ClassVar[int]
    id: int
    time: _timestamp_pb2.Timestamp
    state: JobState
    attempt: int
    reason: str
    resumed_from_step: int
    def __init__(self, id: _Optional[int] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., state: _Optional[_Union[JobState, str]] = ..., attempt: _Optional[int] = ..., reason: _Optional[str] = ..., resumed_from_step: _Optional[int] = ...) -> None: ...

class ListEventsRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class EventList(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[Event]
    def __init__(self, events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ...) -> None: ...

class Checkpoint(_message.Message):
    __slots__ = ("id", "step", "attempt", "eval_return", "best", "latest", "size_bytes", "created_at", "objective")
    ID_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    EVAL_RETURN_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    OBJECTIVE_FIELD_NUMBER: _ClassVar[int]
    id: str
    step: int
    attempt: int
    eval_return: float
    best: bool
    latest: bool
    size_bytes: int
    created_at: _timestamp_pb2.Timestamp
    objective: float
    def __init__(self, id: _Optional[str] = ..., step: _Optional[int] = ..., attempt: _Optional[int] = ..., eval_return: _Optional[float] = ..., best: _Optional[bool] = ..., latest: _Optional[bool] = ..., size_bytes: _Optional[int] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., objective: _Optional[float] = ...) -> None: ...

class ListCheckpointsRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class CheckpointList(_message.Message):
    __slots__ = ("checkpoints",)
    CHECKPOINTS_FIELD_NUMBER: _ClassVar[int]
    checkpoints: _containers.RepeatedCompositeFieldContainer[Checkpoint]
    def __init__(self, checkpoints: _Optional[_Iterable[_Union[Checkpoint, _Mapping]]] = ...) -> None: ...

class Video(_message.Message):
    __slots__ = ("id", "step", "attempt", "size_bytes", "created_at")
    ID_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    id: str
    step: int
    attempt: int
    size_bytes: int
    created_at: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., step: _Optional[int] = ..., attempt: _Optional[int] = ..., size_bytes: _Optional[int] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListVideosRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class VideoList(_message.Message):
    __slots__ = ("videos",)
    VIDEOS_FIELD_NUMBER: _ClassVar[int]
    videos: _containers.RepeatedCompositeFieldContainer[Video]
    def __init__(self, videos: _Optional[_Iterable[_Union[Video, _Mapping]]] = ...) -> None: ...

class BundleChunk(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class Bundle(_message.Message):
    __slots__ = ("id", "files", "size_bytes")
    ID_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    id: str
    files: int
    size_bytes: int
    def __init__(self, id: _Optional[str] = ..., files: _Optional[int] = ..., size_bytes: _Optional[int] = ...) -> None: ...

class DownloadPolicyRequest(_message.Message):
    __slots__ = ("job_id", "checkpoint", "format")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    checkpoint: str
    format: PolicyFormat
    def __init__(self, job_id: _Optional[str] = ..., checkpoint: _Optional[str] = ..., format: _Optional[_Union[PolicyFormat, str]] = ...) -> None: ...

class DownloadVideoRequest(_message.Message):
    __slots__ = ("job_id", "video_id")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    VIDEO_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    video_id: str
    def __init__(self, job_id: _Optional[str] = ..., video_id: _Optional[str] = ...) -> None: ...

class FileChunk(_message.Message):
    __slots__ = ("info", "data")
    INFO_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    info: FileInfo
    data: bytes
    def __init__(self, info: _Optional[_Union[FileInfo, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class FileInfo(_message.Message):
    __slots__ = ("name", "size_bytes", "sha256", "checkpoint_id", "version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    size_bytes: int
    sha256: str
    checkpoint_id: str
    version: str
    def __init__(self, name: _Optional[str] = ..., size_bytes: _Optional[int] = ..., sha256: _Optional[str] = ..., checkpoint_id: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class ActRequest(_message.Message):
    __slots__ = ("job_id", "observations_json", "state_json", "episode_start_json", "action_masks_json", "deterministic", "checkpoint")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_JSON_FIELD_NUMBER: _ClassVar[int]
    STATE_JSON_FIELD_NUMBER: _ClassVar[int]
    EPISODE_START_JSON_FIELD_NUMBER: _ClassVar[int]
    ACTION_MASKS_JSON_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    observations_json: str
    state_json: str
    episode_start_json: str
    action_masks_json: str
    deterministic: bool
    checkpoint: str
    def __init__(self, job_id: _Optional[str] = ..., observations_json: _Optional[str] = ..., state_json: _Optional[str] = ..., episode_start_json: _Optional[str] = ..., action_masks_json: _Optional[str] = ..., deterministic: _Optional[bool] = ..., checkpoint: _Optional[str] = ...) -> None: ...

class Actions(_message.Message):
    __slots__ = ("actions_json", "state_json", "checkpoint_id")
    ACTIONS_JSON_FIELD_NUMBER: _ClassVar[int]
    STATE_JSON_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    actions_json: str
    state_json: str
    checkpoint_id: str
    def __init__(self, actions_json: _Optional[str] = ..., state_json: _Optional[str] = ..., checkpoint_id: _Optional[str] = ...) -> None: ...

class Worker(_message.Message):
    __slots__ = ("id", "name", "slots", "cpus", "gpus", "extras", "version", "job_ids", "started_at", "seen_at", "status", "slots_in_use", "cpus_in_use", "tags", "secrets", "evaluation_ids", "memory_gb", "memory_gb_in_use")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    CPUS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    EXTRAS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    JOB_IDS_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    SEEN_AT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    SLOTS_IN_USE_FIELD_NUMBER: _ClassVar[int]
    CPUS_IN_USE_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_IDS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_GB_FIELD_NUMBER: _ClassVar[int]
    MEMORY_GB_IN_USE_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    slots: int
    cpus: int
    gpus: int
    extras: _containers.RepeatedScalarFieldContainer[str]
    version: str
    job_ids: _containers.RepeatedScalarFieldContainer[str]
    started_at: _timestamp_pb2.Timestamp
    seen_at: _timestamp_pb2.Timestamp
    status: str
    slots_in_use: int
    cpus_in_use: int
    tags: _containers.RepeatedScalarFieldContainer[str]
    secrets: _containers.RepeatedScalarFieldContainer[str]
    evaluation_ids: _containers.RepeatedScalarFieldContainer[str]
    memory_gb: float
    memory_gb_in_use: float
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., slots: _Optional[int] = ..., cpus: _Optional[int] = ..., gpus: _Optional[int] = ..., extras: _Optional[_Iterable[str]] = ..., version: _Optional[str] = ..., job_ids: _Optional[_Iterable[str]] = ..., started_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., seen_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., status: _Optional[str] = ..., slots_in_use: _Optional[int] = ..., cpus_in_use: _Optional[int] = ..., tags: _Optional[_Iterable[str]] = ..., secrets: _Optional[_Iterable[str]] = ..., evaluation_ids: _Optional[_Iterable[str]] = ..., memory_gb: _Optional[float] = ..., memory_gb_in_use: _Optional[float] = ...) -> None: ...

class ListWorkersRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WorkerList(_message.Message):
    __slots__ = ("workers",)
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    workers: _containers.RepeatedCompositeFieldContainer[Worker]
    def __init__(self, workers: _Optional[_Iterable[_Union[Worker, _Mapping]]] = ...) -> None: ...

class GetQueueRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Queue(_message.Message):
    __slots__ = ("length", "jobs", "positions", "total_length", "evaluations", "evaluation_positions")
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_LENGTH_FIELD_NUMBER: _ClassVar[int]
    EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_POSITIONS_FIELD_NUMBER: _ClassVar[int]
    length: int
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    positions: _containers.RepeatedScalarFieldContainer[int]
    total_length: int
    evaluations: _containers.RepeatedCompositeFieldContainer[EvaluationSummary]
    evaluation_positions: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, length: _Optional[int] = ..., jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., positions: _Optional[_Iterable[int]] = ..., total_length: _Optional[int] = ..., evaluations: _Optional[_Iterable[_Union[EvaluationSummary, _Mapping]]] = ..., evaluation_positions: _Optional[_Iterable[int]] = ...) -> None: ...

class Study(_message.Message):
    __slots__ = ("id", "name", "project", "state", "waiting_reason", "spec_json", "job_ids", "progress", "runs", "summary", "best", "error", "created_at", "finished_at", "created_by")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WAITING_REASON_FIELD_NUMBER: _ClassVar[int]
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    JOB_IDS_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    FINISHED_AT_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    project: str
    state: StudyState
    waiting_reason: str
    spec_json: str
    job_ids: _containers.RepeatedScalarFieldContainer[str]
    progress: StudyProgress
    runs: _containers.RepeatedCompositeFieldContainer[Run]
    summary: StudySummary
    best: BestTrial
    error: Fault
    created_at: _timestamp_pb2.Timestamp
    finished_at: _timestamp_pb2.Timestamp
    created_by: str
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., project: _Optional[str] = ..., state: _Optional[_Union[StudyState, str]] = ..., waiting_reason: _Optional[str] = ..., spec_json: _Optional[str] = ..., job_ids: _Optional[_Iterable[str]] = ..., progress: _Optional[_Union[StudyProgress, _Mapping]] = ..., runs: _Optional[_Iterable[_Union[Run, _Mapping]]] = ..., summary: _Optional[_Union[StudySummary, _Mapping]] = ..., best: _Optional[_Union[BestTrial, _Mapping]] = ..., error: _Optional[_Union[Fault, _Mapping]] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., finished_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., created_by: _Optional[str] = ...) -> None: ...

class StudyProgress(_message.Message):
    __slots__ = ("jobs_finished", "jobs_succeeded", "jobs_total", "trials", "trials_total")
    class TrialsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    JOBS_FINISHED_FIELD_NUMBER: _ClassVar[int]
    JOBS_SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    JOBS_TOTAL_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    TRIALS_TOTAL_FIELD_NUMBER: _ClassVar[int]
    jobs_finished: int
    jobs_succeeded: int
    jobs_total: int
    trials: _containers.ScalarMap[str, int]
    trials_total: int
    def __init__(self, jobs_finished: _Optional[int] = ..., jobs_succeeded: _Optional[int] = ..., jobs_total: _Optional[int] = ..., trials: _Optional[_Mapping[str, int]] = ..., trials_total: _Optional[int] = ...) -> None: ...

class Interval(_message.Message):
    __slots__ = ("low", "high")
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    low: float
    high: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class StudySummary(_message.Message):
    __slots__ = ("mean", "iqm", "interval", "iqm_interval", "succeeded", "failed", "cancelled", "unfinished")
    MEAN_FIELD_NUMBER: _ClassVar[int]
    IQM_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    IQM_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    mean: float
    iqm: float
    interval: Interval
    iqm_interval: Interval
    succeeded: int
    failed: int
    cancelled: int
    unfinished: int
    def __init__(self, mean: _Optional[float] = ..., iqm: _Optional[float] = ..., interval: _Optional[_Union[Interval, _Mapping]] = ..., iqm_interval: _Optional[_Union[Interval, _Mapping]] = ..., succeeded: _Optional[int] = ..., failed: _Optional[int] = ..., cancelled: _Optional[int] = ..., unfinished: _Optional[int] = ...) -> None: ...

class BestTrial(_message.Message):
    __slots__ = ("number", "params_json", "search_score", "job_json")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    PARAMS_JSON_FIELD_NUMBER: _ClassVar[int]
    SEARCH_SCORE_FIELD_NUMBER: _ClassVar[int]
    JOB_JSON_FIELD_NUMBER: _ClassVar[int]
    number: int
    params_json: str
    search_score: float
    job_json: str
    def __init__(self, number: _Optional[int] = ..., params_json: _Optional[str] = ..., search_score: _Optional[float] = ..., job_json: _Optional[str] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ("seed", "job_id", "state", "step", "score", "error", "job_deleted")
    SEED_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    JOB_DELETED_FIELD_NUMBER: _ClassVar[int]
    seed: int
    job_id: str
    state: RunState
    step: int
    score: float
    error: Fault
    job_deleted: bool
    def __init__(self, seed: _Optional[int] = ..., job_id: _Optional[str] = ..., state: _Optional[_Union[RunState, str]] = ..., step: _Optional[int] = ..., score: _Optional[float] = ..., error: _Optional[_Union[Fault, _Mapping]] = ..., job_deleted: _Optional[bool] = ...) -> None: ...

class Trial(_message.Message):
    __slots__ = ("number", "state", "params_json", "score", "reason", "runs", "created_at", "finished_at")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    PARAMS_JSON_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    FINISHED_AT_FIELD_NUMBER: _ClassVar[int]
    number: int
    state: TrialState
    params_json: str
    score: float
    reason: str
    runs: _containers.RepeatedCompositeFieldContainer[Run]
    created_at: _timestamp_pb2.Timestamp
    finished_at: _timestamp_pb2.Timestamp
    def __init__(self, number: _Optional[int] = ..., state: _Optional[_Union[TrialState, str]] = ..., params_json: _Optional[str] = ..., score: _Optional[float] = ..., reason: _Optional[str] = ..., runs: _Optional[_Iterable[_Union[Run, _Mapping]]] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., finished_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class CreateStudyRequest(_message.Message):
    __slots__ = ("spec_json", "idempotency_key")
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    spec_json: str
    idempotency_key: str
    def __init__(self, spec_json: _Optional[str] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class ValidateStudyRequest(_message.Message):
    __slots__ = ("spec_json",)
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    spec_json: str
    def __init__(self, spec_json: _Optional[str] = ...) -> None: ...

class StudyValidation(_message.Message):
    __slots__ = ("spec_json", "jobs_total", "warnings")
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    JOBS_TOTAL_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    spec_json: str
    jobs_total: int
    warnings: _containers.RepeatedCompositeFieldContainer[FieldProblem]
    def __init__(self, spec_json: _Optional[str] = ..., jobs_total: _Optional[int] = ..., warnings: _Optional[_Iterable[_Union[FieldProblem, _Mapping]]] = ...) -> None: ...

class GetStudyRequest(_message.Message):
    __slots__ = ("study_id",)
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    def __init__(self, study_id: _Optional[str] = ...) -> None: ...

class ListStudiesRequest(_message.Message):
    __slots__ = ("state", "project", "page_size", "page_token", "count")
    STATE_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    state: _containers.RepeatedScalarFieldContainer[StudyState]
    project: str
    page_size: int
    page_token: str
    count: bool
    def __init__(self, state: _Optional[_Iterable[_Union[StudyState, str]]] = ..., project: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., count: _Optional[bool] = ...) -> None: ...

class StudyPage(_message.Message):
    __slots__ = ("studies", "next_page_token", "total")
    STUDIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    studies: _containers.RepeatedCompositeFieldContainer[Study]
    next_page_token: str
    total: int
    def __init__(self, studies: _Optional[_Iterable[_Union[Study, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total: _Optional[int] = ...) -> None: ...

class CancelStudyRequest(_message.Message):
    __slots__ = ("study_id",)
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    def __init__(self, study_id: _Optional[str] = ...) -> None: ...

class DeleteStudyRequest(_message.Message):
    __slots__ = ("study_id", "delete_jobs")
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    DELETE_JOBS_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    delete_jobs: bool
    def __init__(self, study_id: _Optional[str] = ..., delete_jobs: _Optional[bool] = ...) -> None: ...

class ListTrialsRequest(_message.Message):
    __slots__ = ("study_id",)
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    def __init__(self, study_id: _Optional[str] = ...) -> None: ...

class TrialList(_message.Message):
    __slots__ = ("trials",)
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    trials: _containers.RepeatedCompositeFieldContainer[Trial]
    def __init__(self, trials: _Optional[_Iterable[_Union[Trial, _Mapping]]] = ...) -> None: ...

class GetStudyCurveRequest(_message.Message):
    __slots__ = ("study_id", "metric", "trial", "max_points")
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    MAX_POINTS_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    metric: str
    trial: int
    max_points: int
    def __init__(self, study_id: _Optional[str] = ..., metric: _Optional[str] = ..., trial: _Optional[int] = ..., max_points: _Optional[int] = ...) -> None: ...

class Curve(_message.Message):
    __slots__ = ("metric", "steps", "mean", "iqm", "low", "high", "seed_counts")
    METRIC_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    IQM_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    SEED_COUNTS_FIELD_NUMBER: _ClassVar[int]
    metric: str
    steps: _containers.RepeatedScalarFieldContainer[int]
    mean: _containers.RepeatedScalarFieldContainer[float]
    iqm: _containers.RepeatedScalarFieldContainer[float]
    low: _containers.RepeatedScalarFieldContainer[float]
    high: _containers.RepeatedScalarFieldContainer[float]
    seed_counts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, metric: _Optional[str] = ..., steps: _Optional[_Iterable[int]] = ..., mean: _Optional[_Iterable[float]] = ..., iqm: _Optional[_Iterable[float]] = ..., low: _Optional[_Iterable[float]] = ..., high: _Optional[_Iterable[float]] = ..., seed_counts: _Optional[_Iterable[int]] = ...) -> None: ...

class CompareStudiesRequest(_message.Message):
    __slots__ = ("study_id", "baseline")
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    baseline: str
    def __init__(self, study_id: _Optional[str] = ..., baseline: _Optional[str] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ("study_id", "baseline_id", "probability_of_improvement", "interval", "summary", "baseline_summary")
    STUDY_ID_FIELD_NUMBER: _ClassVar[int]
    BASELINE_ID_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_OF_IMPROVEMENT_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    BASELINE_SUMMARY_FIELD_NUMBER: _ClassVar[int]
    study_id: str
    baseline_id: str
    probability_of_improvement: float
    interval: Interval
    summary: StudySummary
    baseline_summary: StudySummary
    def __init__(self, study_id: _Optional[str] = ..., baseline_id: _Optional[str] = ..., probability_of_improvement: _Optional[float] = ..., interval: _Optional[_Union[Interval, _Mapping]] = ..., summary: _Optional[_Union[StudySummary, _Mapping]] = ..., baseline_summary: _Optional[_Union[StudySummary, _Mapping]] = ...) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("id", "name", "project", "labels", "state", "waiting_reason", "spec_json", "policies", "scenarios", "baseline", "episodes_played", "total_episodes", "attempt", "error", "created_at", "started_at", "finished_at", "results", "differences", "failures", "warnings", "created_by", "capped_priority")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WAITING_REASON_FIELD_NUMBER: _ClassVar[int]
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    SCENARIOS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    EPISODES_PLAYED_FIELD_NUMBER: _ClassVar[int]
    TOTAL_EPISODES_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    FINISHED_AT_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    CAPPED_PRIORITY_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    project: str
    labels: _containers.ScalarMap[str, str]
    state: JobState
    waiting_reason: str
    spec_json: str
    policies: _containers.RepeatedCompositeFieldContainer[Player]
    scenarios: _containers.RepeatedScalarFieldContainer[str]
    baseline: str
    episodes_played: int
    total_episodes: int
    attempt: int
    error: Fault
    created_at: _timestamp_pb2.Timestamp
    started_at: _timestamp_pb2.Timestamp
    finished_at: _timestamp_pb2.Timestamp
    results: _containers.RepeatedCompositeFieldContainer[Result]
    differences: _containers.RepeatedCompositeFieldContainer[Difference]
    failures: _containers.RepeatedCompositeFieldContainer[Failure]
    warnings: _containers.RepeatedCompositeFieldContainer[JobWarning]
    created_by: str
    capped_priority: int
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., project: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., state: _Optional[_Union[JobState, str]] = ..., waiting_reason: _Optional[str] = ..., spec_json: _Optional[str] = ..., policies: _Optional[_Iterable[_Union[Player, _Mapping]]] = ..., scenarios: _Optional[_Iterable[str]] = ..., baseline: _Optional[str] = ..., episodes_played: _Optional[int] = ..., total_episodes: _Optional[int] = ..., attempt: _Optional[int] = ..., error: _Optional[_Union[Fault, _Mapping]] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., started_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., finished_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., differences: _Optional[_Iterable[_Union[Difference, _Mapping]]] = ..., failures: _Optional[_Iterable[_Union[Failure, _Mapping]]] = ..., warnings: _Optional[_Iterable[_Union[JobWarning, _Mapping]]] = ..., created_by: _Optional[str] = ..., capped_priority: _Optional[int] = ...) -> None: ...

class EvaluationSummary(_message.Message):
    __slots__ = ("id", "name", "project", "labels", "state", "waiting_reason", "spec_json", "policies", "scenarios", "baseline", "episodes_played", "total_episodes", "attempt", "error", "created_at", "started_at", "finished_at", "created_by", "capped_priority")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WAITING_REASON_FIELD_NUMBER: _ClassVar[int]
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    SCENARIOS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    EPISODES_PLAYED_FIELD_NUMBER: _ClassVar[int]
    TOTAL_EPISODES_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    FINISHED_AT_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    CAPPED_PRIORITY_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    project: str
    labels: _containers.ScalarMap[str, str]
    state: JobState
    waiting_reason: str
    spec_json: str
    policies: _containers.RepeatedCompositeFieldContainer[Player]
    scenarios: _containers.RepeatedScalarFieldContainer[str]
    baseline: str
    episodes_played: int
    total_episodes: int
    attempt: int
    error: Fault
    created_at: _timestamp_pb2.Timestamp
    started_at: _timestamp_pb2.Timestamp
    finished_at: _timestamp_pb2.Timestamp
    created_by: str
    capped_priority: int
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., project: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., state: _Optional[_Union[JobState, str]] = ..., waiting_reason: _Optional[str] = ..., spec_json: _Optional[str] = ..., policies: _Optional[_Iterable[_Union[Player, _Mapping]]] = ..., scenarios: _Optional[_Iterable[str]] = ..., baseline: _Optional[str] = ..., episodes_played: _Optional[int] = ..., total_episodes: _Optional[int] = ..., attempt: _Optional[int] = ..., error: _Optional[_Union[Fault, _Mapping]] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., started_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., finished_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., created_by: _Optional[str] = ..., capped_priority: _Optional[int] = ...) -> None: ...

class Player(_message.Message):
    __slots__ = ("name", "kind", "job_id", "checkpoint_id", "version", "entry_point", "sha256", "project")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ENTRY_POINT_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: str
    job_id: str
    checkpoint_id: str
    version: str
    entry_point: str
    sha256: str
    project: str
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[str] = ..., job_id: _Optional[str] = ..., checkpoint_id: _Optional[str] = ..., version: _Optional[str] = ..., entry_point: _Optional[str] = ..., sha256: _Optional[str] = ..., project: _Optional[str] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("policy", "scenario", "metric", "mean", "low", "high", "episodes", "lowest_tenth", "highest_tenth", "worst_tenth")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    LOWEST_TENTH_FIELD_NUMBER: _ClassVar[int]
    HIGHEST_TENTH_FIELD_NUMBER: _ClassVar[int]
    WORST_TENTH_FIELD_NUMBER: _ClassVar[int]
    policy: str
    scenario: str
    metric: str
    mean: float
    low: float
    high: float
    episodes: int
    lowest_tenth: float
    highest_tenth: float
    worst_tenth: float
    def __init__(self, policy: _Optional[str] = ..., scenario: _Optional[str] = ..., metric: _Optional[str] = ..., mean: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., episodes: _Optional[int] = ..., lowest_tenth: _Optional[float] = ..., highest_tenth: _Optional[float] = ..., worst_tenth: _Optional[float] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("policy", "scenario", "metric", "mean", "low", "high", "episodes", "verdict")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    policy: str
    scenario: str
    metric: str
    mean: float
    low: float
    high: float
    episodes: int
    verdict: Verdict
    def __init__(self, policy: _Optional[str] = ..., scenario: _Optional[str] = ..., metric: _Optional[str] = ..., mean: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., episodes: _Optional[int] = ..., verdict: _Optional[_Union[Verdict, str]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("policy", "scenario", "error")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    policy: str
    scenario: str
    error: Fault
    def __init__(self, policy: _Optional[str] = ..., scenario: _Optional[str] = ..., error: _Optional[_Union[Fault, _Mapping]] = ...) -> None: ...

class CreateEvaluationRequest(_message.Message):
    __slots__ = ("spec_json", "idempotency_key")
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    spec_json: str
    idempotency_key: str
    def __init__(self, spec_json: _Optional[str] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class ValidateEvaluationRequest(_message.Message):
    __slots__ = ("spec_json",)
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    spec_json: str
    def __init__(self, spec_json: _Optional[str] = ...) -> None: ...

class EvaluationValidation(_message.Message):
    __slots__ = ("spec_json",)
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    spec_json: str
    def __init__(self, spec_json: _Optional[str] = ...) -> None: ...

class GetEvaluationRequest(_message.Message):
    __slots__ = ("evaluation_id",)
    EVALUATION_ID_FIELD_NUMBER: _ClassVar[int]
    evaluation_id: str
    def __init__(self, evaluation_id: _Optional[str] = ...) -> None: ...

class ListEvaluationsRequest(_message.Message):
    __slots__ = ("state", "project", "name", "page_size", "page_token", "count")
    STATE_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    state: _containers.RepeatedScalarFieldContainer[JobState]
    project: str
    name: str
    page_size: int
    page_token: str
    count: bool
    def __init__(self, state: _Optional[_Iterable[_Union[JobState, str]]] = ..., project: _Optional[str] = ..., name: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., count: _Optional[bool] = ...) -> None: ...

class EvaluationPage(_message.Message):
    __slots__ = ("evaluations", "next_page_token", "total")
    EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    evaluations: _containers.RepeatedCompositeFieldContainer[EvaluationSummary]
    next_page_token: str
    total: int
    def __init__(self, evaluations: _Optional[_Iterable[_Union[EvaluationSummary, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total: _Optional[int] = ...) -> None: ...

class CancelEvaluationRequest(_message.Message):
    __slots__ = ("evaluation_id",)
    EVALUATION_ID_FIELD_NUMBER: _ClassVar[int]
    evaluation_id: str
    def __init__(self, evaluation_id: _Optional[str] = ...) -> None: ...

class DeleteEvaluationRequest(_message.Message):
    __slots__ = ("evaluation_id",)
    EVALUATION_ID_FIELD_NUMBER: _ClassVar[int]
    evaluation_id: str
    def __init__(self, evaluation_id: _Optional[str] = ...) -> None: ...

class GetEvaluationLogsRequest(_message.Message):
    __slots__ = ("evaluation_id", "after", "page_size", "tail")
    EVALUATION_ID_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    TAIL_FIELD_NUMBER: _ClassVar[int]
    evaluation_id: str
    after: int
    page_size: int
    tail: bool
    def __init__(self, evaluation_id: _Optional[str] = ..., after: _Optional[int] = ..., page_size: _Optional[int] = ..., tail: _Optional[bool] = ...) -> None: ...

class ExportEpisodesRequest(_message.Message):
    __slots__ = ("evaluation_id",)
    EVALUATION_ID_FIELD_NUMBER: _ClassVar[int]
    evaluation_id: str
    def __init__(self, evaluation_id: _Optional[str] = ...) -> None: ...

class NamedPolicy(_message.Message):
    __slots__ = ("name", "project", "latest_version", "version_count", "aliases", "created_at", "published_at", "created_by")
    class AliasesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    LATEST_VERSION_FIELD_NUMBER: _ClassVar[int]
    VERSION_COUNT_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_AT_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    latest_version: int
    version_count: int
    aliases: _containers.ScalarMap[str, int]
    created_at: _timestamp_pb2.Timestamp
    published_at: _timestamp_pb2.Timestamp
    created_by: str
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., latest_version: _Optional[int] = ..., version_count: _Optional[int] = ..., aliases: _Optional[_Mapping[str, int]] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., published_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., created_by: _Optional[str] = ...) -> None: ...

class PolicyVersion(_message.Message):
    __slots__ = ("name", "project", "version", "aliases", "algorithm", "env", "job_id", "checkpoint_id", "step", "bundle", "sha256", "size_bytes", "servable", "unservable_reason", "created_at", "spec_json", "spaces", "evaluations", "created_by")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    SERVABLE_FIELD_NUMBER: _ClassVar[int]
    UNSERVABLE_REASON_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    SPEC_JSON_FIELD_NUMBER: _ClassVar[int]
    SPACES_FIELD_NUMBER: _ClassVar[int]
    EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    version: int
    aliases: _containers.RepeatedScalarFieldContainer[str]
    algorithm: str
    env: str
    job_id: str
    checkpoint_id: str
    step: int
    bundle: str
    sha256: str
    size_bytes: int
    servable: bool
    unservable_reason: str
    created_at: _timestamp_pb2.Timestamp
    spec_json: str
    spaces: PolicySpaces
    evaluations: _containers.RepeatedCompositeFieldContainer[Evidence]
    created_by: str
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., version: _Optional[int] = ..., aliases: _Optional[_Iterable[str]] = ..., algorithm: _Optional[str] = ..., env: _Optional[str] = ..., job_id: _Optional[str] = ..., checkpoint_id: _Optional[str] = ..., step: _Optional[int] = ..., bundle: _Optional[str] = ..., sha256: _Optional[str] = ..., size_bytes: _Optional[int] = ..., servable: _Optional[bool] = ..., unservable_reason: _Optional[str] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., spec_json: _Optional[str] = ..., spaces: _Optional[_Union[PolicySpaces, _Mapping]] = ..., evaluations: _Optional[_Iterable[_Union[Evidence, _Mapping]]] = ..., created_by: _Optional[str] = ...) -> None: ...

class PolicyVersionSummary(_message.Message):
    __slots__ = ("name", "project", "version", "aliases", "algorithm", "env", "job_id", "checkpoint_id", "step", "bundle", "sha256", "size_bytes", "servable", "unservable_reason", "created_at", "created_by")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    SERVABLE_FIELD_NUMBER: _ClassVar[int]
    UNSERVABLE_REASON_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    version: int
    aliases: _containers.RepeatedScalarFieldContainer[str]
    algorithm: str
    env: str
    job_id: str
    checkpoint_id: str
    step: int
    bundle: str
    sha256: str
    size_bytes: int
    servable: bool
    unservable_reason: str
    created_at: _timestamp_pb2.Timestamp
    created_by: str
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., version: _Optional[int] = ..., aliases: _Optional[_Iterable[str]] = ..., algorithm: _Optional[str] = ..., env: _Optional[str] = ..., job_id: _Optional[str] = ..., checkpoint_id: _Optional[str] = ..., step: _Optional[int] = ..., bundle: _Optional[str] = ..., sha256: _Optional[str] = ..., size_bytes: _Optional[int] = ..., servable: _Optional[bool] = ..., unservable_reason: _Optional[str] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., created_by: _Optional[str] = ...) -> None: ...

class PolicySpaces(_message.Message):
    __slots__ = ("observation_json", "action_json", "frame_stack", "action_masks", "state_size")
    OBSERVATION_JSON_FIELD_NUMBER: _ClassVar[int]
    ACTION_JSON_FIELD_NUMBER: _ClassVar[int]
    FRAME_STACK_FIELD_NUMBER: _ClassVar[int]
    ACTION_MASKS_FIELD_NUMBER: _ClassVar[int]
    STATE_SIZE_FIELD_NUMBER: _ClassVar[int]
    observation_json: str
    action_json: str
    frame_stack: int
    action_masks: str
    state_size: int
    def __init__(self, observation_json: _Optional[str] = ..., action_json: _Optional[str] = ..., frame_stack: _Optional[int] = ..., action_masks: _Optional[str] = ..., state_size: _Optional[int] = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ("id", "name", "finished_at", "policy", "baseline", "results", "differences", "failures")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    FINISHED_AT_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    finished_at: _timestamp_pb2.Timestamp
    policy: str
    baseline: str
    results: _containers.RepeatedCompositeFieldContainer[Result]
    differences: _containers.RepeatedCompositeFieldContainer[Difference]
    failures: _containers.RepeatedCompositeFieldContainer[Failure]
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., finished_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., policy: _Optional[str] = ..., baseline: _Optional[str] = ..., results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., differences: _Optional[_Iterable[_Union[Difference, _Mapping]]] = ..., failures: _Optional[_Iterable[_Union[Failure, _Mapping]]] = ...) -> None: ...

class PublishPolicyRequest(_message.Message):
    __slots__ = ("name", "project", "job", "checkpoint", "idempotency_key")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    job: str
    checkpoint: str
    idempotency_key: str
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., job: _Optional[str] = ..., checkpoint: _Optional[str] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class PolicyChunk(_message.Message):
    __slots__ = ("name", "project", "bundle", "idempotency_key", "data")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    bundle: str
    idempotency_key: str
    data: bytes
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., bundle: _Optional[str] = ..., idempotency_key: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class ListPoliciesRequest(_message.Message):
    __slots__ = ("project", "name", "page_size", "page_token")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    project: str
    name: str
    page_size: int
    page_token: str
    def __init__(self, project: _Optional[str] = ..., name: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class NamedPolicyPage(_message.Message):
    __slots__ = ("policies", "next_page_token")
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    policies: _containers.RepeatedCompositeFieldContainer[NamedPolicy]
    next_page_token: str
    def __init__(self, policies: _Optional[_Iterable[_Union[NamedPolicy, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListPolicyVersionsRequest(_message.Message):
    __slots__ = ("name", "project", "page_size", "page_token")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    page_size: int
    page_token: str
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class PolicyVersionPage(_message.Message):
    __slots__ = ("versions", "next_page_token")
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[PolicyVersionSummary]
    next_page_token: str
    def __init__(self, versions: _Optional[_Iterable[_Union[PolicyVersionSummary, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetPolicyVersionRequest(_message.Message):
    __slots__ = ("reference", "project")
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    reference: str
    project: str
    def __init__(self, reference: _Optional[str] = ..., project: _Optional[str] = ...) -> None: ...

class DeletePolicyVersionRequest(_message.Message):
    __slots__ = ("reference", "project")
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    reference: str
    project: str
    def __init__(self, reference: _Optional[str] = ..., project: _Optional[str] = ...) -> None: ...

class DownloadPolicyVersionRequest(_message.Message):
    __slots__ = ("reference", "project", "format")
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    reference: str
    project: str
    format: PolicyFormat
    def __init__(self, reference: _Optional[str] = ..., project: _Optional[str] = ..., format: _Optional[_Union[PolicyFormat, str]] = ...) -> None: ...

class ActByNameRequest(_message.Message):
    __slots__ = ("reference", "project", "observations_json", "state_json", "episode_start_json", "action_masks_json", "deterministic", "state_version")
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_JSON_FIELD_NUMBER: _ClassVar[int]
    STATE_JSON_FIELD_NUMBER: _ClassVar[int]
    EPISODE_START_JSON_FIELD_NUMBER: _ClassVar[int]
    ACTION_MASKS_JSON_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    STATE_VERSION_FIELD_NUMBER: _ClassVar[int]
    reference: str
    project: str
    observations_json: str
    state_json: str
    episode_start_json: str
    action_masks_json: str
    deterministic: bool
    state_version: int
    def __init__(self, reference: _Optional[str] = ..., project: _Optional[str] = ..., observations_json: _Optional[str] = ..., state_json: _Optional[str] = ..., episode_start_json: _Optional[str] = ..., action_masks_json: _Optional[str] = ..., deterministic: _Optional[bool] = ..., state_version: _Optional[int] = ...) -> None: ...

class NamedActions(_message.Message):
    __slots__ = ("actions_json", "state_json", "checkpoint_id", "name", "version")
    ACTIONS_JSON_FIELD_NUMBER: _ClassVar[int]
    STATE_JSON_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    actions_json: str
    state_json: str
    checkpoint_id: str
    name: str
    version: int
    def __init__(self, actions_json: _Optional[str] = ..., state_json: _Optional[str] = ..., checkpoint_id: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class Alias(_message.Message):
    __slots__ = ("name", "project", "alias", "version", "rollback_version", "reason", "moved_at")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROLLBACK_VERSION_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MOVED_AT_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    alias: str
    version: int
    rollback_version: int
    reason: str
    moved_at: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., alias: _Optional[str] = ..., version: _Optional[int] = ..., rollback_version: _Optional[int] = ..., reason: _Optional[str] = ..., moved_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class AliasMove(_message.Message):
    __slots__ = ("alias", "from_version", "to_version", "reason", "evaluation_id", "forced", "rollback", "key_name", "time")
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    FROM_VERSION_FIELD_NUMBER: _ClassVar[int]
    TO_VERSION_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_ID_FIELD_NUMBER: _ClassVar[int]
    FORCED_FIELD_NUMBER: _ClassVar[int]
    ROLLBACK_FIELD_NUMBER: _ClassVar[int]
    KEY_NAME_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    alias: str
    from_version: int
    to_version: int
    reason: str
    evaluation_id: str
    forced: bool
    rollback: bool
    key_name: str
    time: _timestamp_pb2.Timestamp
    def __init__(self, alias: _Optional[str] = ..., from_version: _Optional[int] = ..., to_version: _Optional[int] = ..., reason: _Optional[str] = ..., evaluation_id: _Optional[str] = ..., forced: _Optional[bool] = ..., rollback: _Optional[bool] = ..., key_name: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListAliasesRequest(_message.Message):
    __slots__ = ("name", "project")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ...) -> None: ...

class AliasList(_message.Message):
    __slots__ = ("aliases",)
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    aliases: _containers.RepeatedCompositeFieldContainer[Alias]
    def __init__(self, aliases: _Optional[_Iterable[_Union[Alias, _Mapping]]] = ...) -> None: ...

class GetAliasHistoryRequest(_message.Message):
    __slots__ = ("name", "project", "alias", "page_size", "page_token")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    alias: str
    page_size: int
    page_token: str
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., alias: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class AliasHistory(_message.Message):
    __slots__ = ("moves", "next_page_token")
    MOVES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    moves: _containers.RepeatedCompositeFieldContainer[AliasMove]
    next_page_token: str
    def __init__(self, moves: _Optional[_Iterable[_Union[AliasMove, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class MoveAliasRequest(_message.Message):
    __slots__ = ("name", "project", "alias", "expected", "note", "idempotency_key", "version", "evaluation", "metric", "goal", "margin", "force")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    alias: str
    expected: int
    note: str
    idempotency_key: str
    version: int
    evaluation: str
    metric: str
    goal: Goal
    margin: float
    force: bool
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., alias: _Optional[str] = ..., expected: _Optional[int] = ..., note: _Optional[str] = ..., idempotency_key: _Optional[str] = ..., version: _Optional[int] = ..., evaluation: _Optional[str] = ..., metric: _Optional[str] = ..., goal: _Optional[_Union[Goal, str]] = ..., margin: _Optional[float] = ..., force: _Optional[bool] = ...) -> None: ...

class RollBackAliasRequest(_message.Message):
    __slots__ = ("name", "project", "alias", "expected", "note", "idempotency_key")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    alias: str
    expected: int
    note: str
    idempotency_key: str
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., alias: _Optional[str] = ..., expected: _Optional[int] = ..., note: _Optional[str] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class DeleteAliasRequest(_message.Message):
    __slots__ = ("name", "project", "alias")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    name: str
    project: str
    alias: str
    def __init__(self, name: _Optional[str] = ..., project: _Optional[str] = ..., alias: _Optional[str] = ...) -> None: ...
