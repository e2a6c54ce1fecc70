import pytest

from threatweave.knowledge import cache


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads an index whose content is the number of builds so far."""
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda _: tmp_path / "home/cache")
    (tmp_path / "source").write_text("one")
    builds = iter(range(1, 99))
    return lambda: cache.cached_index(
        "test",
        list[int],
        lambda: [next(builds)],
        packages=["msgspec"],
        sources=[tmp_path / "source"],
    )


def test_an_index_is_built_once_and_leaves_one_private_file(load, tmp_path):
    assert load() == load() == [1]
    assert len(list((tmp_path / "home/cache").iterdir())) == 1
    assert (tmp_path / "home/cache").stat().st_mode & 0o077 == 0


def test_a_new_package_version_or_source_rebuilds_it(load, tmp_path, monkeypatch):
    load()
    monkeypatch.setattr(cache.metadata, "version", lambda _: "99")
    assert load() == [2]
    (tmp_path / "source").write_text("two")
    assert load() == [3]


@pytest.mark.parametrize("damage", [b"", b"\x92\x01", b"\xa3abc"])
def test_a_damaged_file_is_replaced(load, tmp_path, damage):
    load()
    next((tmp_path / "home/cache").iterdir()).write_bytes(damage)
    assert load() == load() == [2]


def test_a_home_that_cannot_be_written_is_done_without(load, tmp_path):
    (tmp_path / "home").write_text("a file, which stops root too")
    assert load() == [1]
