import pytest

from rlyard_store.objects import DamagedFileError


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_bytes(bytes(range(256)) * 50_000)
    return tmp_path / "file"


def test_a_file_comes_back_whole(store, file, tmp_path):
    stored = store.objects.upload(file, "jobs/a/1")
    store.objects.download(stored, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == store.objects.read(stored) == file.read_bytes()
    assert stored.size == 12_800_000


def test_a_changed_or_missing_file_is_noticed(store, file):
    stored = store.objects.upload(file, "jobs/a/1")
    file.write_bytes(b"other")
    store.objects.upload(file, "jobs/a/1")
    with pytest.raises(DamagedFileError, match="checksum"):
        store.objects.read(stored)
    store.objects.delete([stored.key, "jobs/never/was"])
    with pytest.raises(DamagedFileError, match="missing"):
        store.objects.read(stored)


def test_a_prefix_is_a_whole_folder(store, file):
    file.write_bytes(b"x")
    for key in ("jobs/a/1", "jobs/ab/1"):
        store.objects.upload(file, key)
    assert store.objects.keys("jobs/a") == ["jobs/a/1"]
    assert store.objects.keys("jobs/none") == []
