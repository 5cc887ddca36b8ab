import pytest
from numba.core import config

from stillwave.core.compiled import kernel


def double(x):
    return 2 * x


def flip_a_byte(content):
    middle = content.index(b"ELF") + 100 if b"ELF" in content else len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 255]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [("nbi", lambda content: b""), ("nbi", flip_a_byte), ("nbc", lambda content: content[:99]), ("nbc", flip_a_byte)],
)
def test_a_damaged_cache_heals(suffix, damage, tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    kernel(double)(1)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    again, healed = kernel(double), kernel(double)
    assert (again(21), len(again.stats.cache_hits), healed(21), len(healed.stats.cache_hits)) == (42, 0, 42, 1)
