"""Downloading a video whose file has gone."""

import pytest

from answers import problem
from exported import Bench
from rlyard_store.objects import Objects
from rlyard_store.results import videos
from rows import transact


@pytest.mark.parametrize(
    ("is_thinned_out", "status", "code"), [(True, 404, "not_found"), (False, 410, "damaged")]
)
def test_a_video_is_called_damaged_only_if_its_job_still_has_it(
    store, http, tmp_path, monkeypatch, is_thinned_out, status, code
):
    bench, read = Bench(store, tmp_path), Objects.read
    transact(store, videos.add, bench.job, "video_1", 1, bench.upload("video", b"mp4"), 1)

    def too_late(objects, file):
        if is_thinned_out:
            transact(store, videos.add, bench.job, "video_2", 2, bench.upload("next", b"mp4"), 1)
        objects.delete([file.key])
        return read(objects, file)

    monkeypatch.setattr(Objects, "read", too_late)
    problem(http.get(f"{bench.path}/videos/video_1"), status, code)
