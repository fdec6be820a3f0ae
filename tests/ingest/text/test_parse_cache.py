from kbzoo.src.ingest.text import parse_cache
from kbzoo.src.ingest.text.parse_cache import KEEP_DAYS, ParseCache
from kbzoo.src.ingest.text.records import Parse

PARSE = Parse([0], [3], [0], ["ROOT"], [(0, 3, "PERSON")])


def test_a_parse_is_kept_by_pipeline_until_it_has_long_gone_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path))
    cache, other = ParseCache("one"), ParseCache("other")
    monkeypatch.setattr(parse_cache, "_today", lambda: 0)
    cache.put({"used": PARSE, "idle": PARSE})
    assert other.get(["used"]) == {}

    monkeypatch.setattr(parse_cache, "_today", lambda: KEEP_DAYS + 1)
    cache.get(["used"])
    other.put({"new": PARSE})
    assert cache.get(["used", "idle", "new"]) == {"used": PARSE}
