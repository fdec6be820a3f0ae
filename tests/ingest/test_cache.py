from kbzoo.src.ingest import cache
from kbzoo.src.ingest.cache import KEEP_DAYS, Cache


def test_a_value_is_kept_by_model_until_it_has_long_gone_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path))
    one, other = Cache("file", "one"), Cache("file", "other")
    monkeypatch.setattr(cache, "_today", lambda: 0)
    one.put({b"used": b"1", b"idle": b"2"})
    assert other.get([b"used"]) == {}

    monkeypatch.setattr(cache, "_today", lambda: KEEP_DAYS + 1)
    one.get([b"used"])
    other.put({b"new": b"3"})
    assert one.get([b"used", b"idle", b"new"]) == {b"used": b"1"}
