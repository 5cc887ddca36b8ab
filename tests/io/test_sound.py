"""Sound files, against libsndfile and against chunks made by hand."""

import struct

import numpy as np
import pytest
import scipy.io.wavfile
import soundfile

import stillwave as sw

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-0.5, 0.5, (2, 1000))


def test_sixteen_bits_stay_sixteen_bits_with_their_tags(tmp_path):
    with soundfile.SoundFile(tmp_path / "in.wav", "w", 8000, 2, "PCM_16") as file:
        file.title = "take 3"
        file.write(np.c_[X, Y])
    found = sw.read(tmp_path / "in.wav")
    assert sw.write(tmp_path / "out.wav", found.with_samples([X / 3, found[1].samples])) == ()
    with soundfile.SoundFile(tmp_path / "out.wav") as file:
        assert (file.subtype, file.title) == ("PCM_16", "take 3")
        first, second = file.read().T
    np.testing.assert_allclose(first, X / 3, atol=2**-16)
    np.testing.assert_array_equal(second, found[1].samples)


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
@pytest.mark.parametrize("gain", [3, 1e-3])
def test_sound_is_neither_clipped_nor_coarsened(suffix, gain, tmp_path):
    soundfile.write(tmp_path / f"in{suffix}", X, 8000, "PCM_16")
    notes = sw.write(tmp_path / f"out{suffix}", sw.read(tmp_path / f"in{suffix}").with_samples([gain * X]))
    np.testing.assert_allclose(sw.read(tmp_path / f"out{suffix}")[0].samples, gain * X, atol=2e-4 * gain)
    assert notes


def test_ogg_is_read_whole_or_refused(tmp_path):
    tone = 0.5 * np.sin(np.arange(80_000) / 9) + 0.01 * RNG.normal(size=80_000)
    soundfile.write(tmp_path / "in.ogg", tone, 8000)
    assert sw.metrics.snr(tone, sw.read(tmp_path / "in.ogg")[0].samples) > 15
    (tmp_path / "cut.ogg").write_bytes((tmp_path / "in.ogg").read_bytes()[:-5000])
    with pytest.raises(sw.InputError, match="cut short"):
        sw.read(tmp_path / "cut.ogg")


def chunk(name, content, order="<"):
    return name + struct.pack(f"{order}I", len(content)) + content + bytes(len(content) % 2)


def add_chunks(path, before, after):
    content = bytearray(path.read_bytes() + after)
    place = content.index(b"SSND" if content.startswith(b"FORM") else b"data")
    content[place:place] = before
    form, where = {b"RIFF": ("<I", 4), b"RF64": ("<Q", 20)}.get(bytes(content[:4]), (">I", 4))
    struct.pack_into(form, content, where, len(content) - 8)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("variant", "endian"), [("WAV", "FILE"), ("WAV", "BIG"), ("WAVEX", "FILE"), ("RF64", "FILE"), ("AIFF", "FILE")]
)
@pytest.mark.parametrize("gain", [0.5, 3])
def test_chunks_and_the_variant_survive(variant, endian, gain, tmp_path):
    source, target = (tmp_path / f"{name}.{'aiff' if variant == 'AIFF' else 'wav'}" for name in ("in", "out"))
    order = ">" if variant == "AIFF" or endian == "BIG" else "<"
    origin, marks = chunk(b"bext", b"take 1".ljust(602, b"\0"), order), chunk(b"cue ", bytes(4), order)
    with soundfile.SoundFile(source, "w", 8000, 1, "PCM_16", endian, variant) as file:
        file.comment = "windy"
        file.write(X)
    add_chunks(source, origin, marks)
    found = sw.read(source)
    sw.write(target, found.with_samples([gain * Y]))
    content = target.read_bytes()
    assert content.index(origin) < content.index(b"SSND" if variant == "AIFF" else b"data") < content.index(marks)
    with soundfile.SoundFile(target) as file:
        assert (file.format, file.comment, content.count(b"windy")) == (variant, "windy", 1)
        np.testing.assert_allclose(file.read(), gain * Y, atol=2**-15)
    assert "'bext', 'cue'" in " ".join(sw.write(tmp_path / "out.flac", found))
    assert "'bext', 'cue'" in " ".join(sw.write(tmp_path / "out.npz", found))
    assert "'bext', 'cue'" in " ".join(sw.write(target, found.with_samples([Y[:500]])))


@pytest.mark.parametrize("variant", ["WAV", "RF64"])
def test_a_chunk_of_odd_size_keeps_its_padding(variant, tmp_path):
    soundfile.write(tmp_path / "in.wav", X, 8000, format=variant)
    add_chunks(tmp_path / "in.wav", odd := chunk(b"iXML", b"<a/>\n"), b"")
    sw.write(tmp_path / "out.wav", sw.read(tmp_path / "in.wav"))
    assert odd + b"data" in (tmp_path / "out.wav").read_bytes()
    np.testing.assert_allclose(sw.read(tmp_path / "out.wav")[0].samples, X, atol=2**-15)


def test_the_loudspeakers_of_wavex_survive(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.c_[X, Y], 8000, "PCM_24", format="WAVEX")
    content = bytearray((tmp_path / "in.wav").read_bytes())
    content[40] = 0x30  # back left and back right
    (tmp_path / "in.wav").write_bytes(content)
    sw.write(tmp_path / "out.wav", sw.read(tmp_path / "in.wav").with_samples([3 * X, Y]))
    assert (tmp_path / "out.wav").read_bytes()[40] == 0x30
    np.testing.assert_allclose(scipy.io.wavfile.read(tmp_path / "in.wav")[1][:, 0] / 2**31, X, atol=1e-6)
    np.testing.assert_allclose(soundfile.read(tmp_path / "out.wav")[0][:, 0], 3 * X, atol=1e-6)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff"])
def test_the_users_tags_survive_beside_ours(suffix, tmp_path):
    with soundfile.SoundFile(tmp_path / "in.flac", "w", 8000, 1) as file:
        file.comment, file.album = "windy\nday", "field"
        file.write(X)
    found = sw.read(tmp_path / "in.flac", fs=100.5).with_samples([5 * X])
    for name in ("once", "twice"):
        sw.write(tmp_path / f"{name}{suffix}", found)
        found = sw.read(tmp_path / f"{name}{suffix}")
    with soundfile.SoundFile(tmp_path / f"twice{suffix}") as file:
        assert file.comment.rpartition("\n")[0] == "windy\nday"
        assert file.album.startswith("field") or suffix == ".aiff"
    assert found[0].fs == 100.5
    np.testing.assert_allclose(found[0].samples, 5 * X, atol=1e-5)


@pytest.mark.parametrize("stated", [0, 600, 2**32 - 1])
def test_a_wav_with_a_stale_size_is_read_whole(stated, tmp_path):
    soundfile.write(path := tmp_path / "in.wav", X, 8000, "PCM_16")
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, min(stated + 36, 2**32 - 1))
    struct.pack_into("<I", content, 40, stated)
    path.write_bytes(content)
    np.testing.assert_allclose(sw.read(path)[0].samples, X, atol=2**-15)


@pytest.mark.parametrize("tail", [b"TAG" + bytes(125), bytes(512), b"\n"])
def test_what_follows_the_samples_is_not_taken_for_them(tail, tmp_path):
    soundfile.write(path := tmp_path / "in.wav", X, 8000, "PCM_16")
    path.write_bytes(path.read_bytes() + tail)
    assert len(sw.read(path)[0].samples) == len(X)


@pytest.mark.parametrize(("name", "variant"), [("in.wav", "RF64"), ("in.mp3", "MP3")])
def test_a_cut_file_is_refused(name, variant, tmp_path):
    soundfile.write(path := tmp_path / name, np.tile(X, 40), 16000, format=variant)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(sw.InputError, match="cut short"):
        sw.read(path)


@pytest.mark.parametrize(("fs", "channels"), [(8000, 1), (16000, 2), (44100, 1), (48000, 2)])
def test_an_mp3_is_read_to_its_end_with_a_missing_or_short_count(fs, channels, tmp_path):
    loud_then_quiet = np.r_[np.tile(X, 8), 0.01 * np.sin(np.arange(32_000) / 9)]
    soundfile.write(path := tmp_path / "in.mp3", np.tile(loud_then_quiet[:, None], channels), fs)
    whole, tag = path.read_bytes(), b"ID3\3\0\0\0\0\1\0" + b"\xff\xfb\x90\0" * 32
    assert len(sw.read(path)[0].samples) == 40_000
    bare = whole[whole.index(whole[:2], whole.index(b"Xing") + 130) :]
    for content, least in (
        (bare, 40_000),
        (tag + bare + b"TAG" + bytes(125), 40_000),
        (bare + b"APETAGEX" + bytes(5000), 40_000),
        (whole + whole, 80_000),
    ):
        path.write_bytes(content)
        samples = sw.read(path)[0].samples
        assert least <= len(samples) < least + 10_000
        assert np.abs(samples[-10_000:-5000]).max() == pytest.approx(0.01, rel=0.2)
    path.write_bytes(tag + whole + b"TAG" + bytes(125))
    assert len(sw.read(path)[0].samples) == 40_000


def test_an_aiff_keeps_its_fractional_rate(tmp_path):
    soundfile.write(tmp_path / "in.aiff", X, 22_254)
    rate = bytes.fromhex("400daddd1745d1745800")  # the Macintosh's 22,254.5454 Hz
    (tmp_path / "in.aiff").write_bytes(
        (tmp_path / "in.aiff").read_bytes().replace(b"\x40\x0d\xad\xdc" + bytes(6), rate)
    )
    sw.write(tmp_path / "out.aiff", found := sw.read(tmp_path / "in.aiff"))
    assert (found[0].fs, rate in (tmp_path / "out.aiff").read_bytes()) == (pytest.approx(22_254.54545), True)


def test_a_long_file_is_written_in_sections(tmp_path, monkeypatch):
    monkeypatch.setattr("stillwave.io.audio._SECTION", 601)
    sw.write(tmp_path / "out.wav", sw.Recording([sw.Channel("a", X, 8000), sw.Channel("b", Y, 8000)]))
    np.testing.assert_allclose(soundfile.read(tmp_path / "out.wav")[0], np.c_[X, Y], atol=1e-7)
