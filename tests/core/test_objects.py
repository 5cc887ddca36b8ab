"""The objects of MNE, xarray, Polars and pandas come back in kind."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import stillwave as sw
from stillwave.data.containers import unpack

FS, N = 250, 2000
T = np.arange(N) / FS
RNG = np.random.default_rng(0)
CLEAN = np.array([np.sin(2 * np.pi * 3 * T), np.abs(T % 0.5 - 0.25) * 8 - 1])
NOISY = CLEAN + 0.2 * RNG.standard_normal(CLEAN.shape)
MARKS = 5.0 * (np.arange(N) % 700 == 100)


def raw():
    mne = pytest.importorskip("mne")
    info = mne.create_info(["a", "b", "c", "STI"], FS, ["eeg", "eeg", "eeg", "stim"])
    info["bads"] = ["c"]
    made = mne.io.RawArray(np.vstack([NOISY, NOISY[:1, ::-1], MARKS]), info, verbose=False)
    return made.set_annotations(mne.Annotations([1], [0.5], ["go"]))


def epochs():
    whole = raw()
    return sys.modules["mne"].make_fixed_length_epochs(whole, 2, verbose=False)


def data_array():
    xr = pytest.importorskip("xarray")
    time = ("time", 1000 * T, {"units": "ms"})
    return xr.DataArray(NOISY.T, {"time": time, "probe": ["a", "b"]}, ("time", "probe"), attrs={"units": "V"})


def dataset():
    return data_array().to_dataset("probe").assign(marks=("time", MARKS.astype(int)), gain=3.0)


def polars():
    pl = pytest.importorskip("polars")
    when = np.datetime64("2025-03-04") + (1e6 * T).round().astype("m8[us]")
    return pl.DataFrame({"when": when, "a": NOISY[0], "b": NOISY[1], "marks": MARKS.astype("i1"), "ward": "B"})


def pandas():
    return pd.DataFrame({"Time (ms)": 1000 * T, "a": NOISY[0], "b": NOISY[1], "marks": MARKS.astype("i1")})


def parts(x):
    """The two signals, and all the rest."""
    if hasattr(x, "ch_names"):
        data = np.hstack(x.get_data(verbose=False)) if hasattr(x, "events") else x.get_data()
        return data[:2], (data[2:].tolist(), x.ch_names, x.info["bads"], list(x.annotations.description))
    if hasattr(x, "data_vars"):
        return np.array([x["a"], x["b"]]), x.drop_vars(["a", "b"]).to_dict()
    if hasattr(x, "dims"):
        return x.to_numpy().T, x.copy(data=np.zeros(x.shape)).to_dict()
    return np.array([x["a"], x["b"]]), [(x[c].dtype, x[c].to_list()) for c in x.columns if c not in ("a", "b")]


@pytest.mark.parametrize("make", [raw, epochs, data_array, dataset, polars, pandas])
def test_an_object_comes_back_in_kind_from_each_verb(make):
    x = make()
    cleaned, cancelled = sw.denoise(x), sw.cancel(x, NOISY - CLEAN, taps=1, delay=0)
    for result, least in ((cleaned, 17), (cancelled, 25)):
        assert (type(result.signal), result.fs) == (type(x), FS)
        assert sw.metrics.snr(CLEAN.ravel(), parts(result.signal)[0].ravel()) > least
        assert parts(result.signal)[1] == parts(make())[1]
        np.testing.assert_allclose(parts(result.signal)[0] + parts(result.removed)[0], NOISY, atol=1e-12)
    separated = sw.separate(x, method="linear")
    assert separated.sources.shape == (2, N)
    assert parts(separated.without(0))[1] == parts(make())[1]
    assert [(found.name, found.fs) for found in sw.inspect(x).channels] == [("a", FS), ("b", FS)]
    np.testing.assert_array_equal(parts(x)[0], NOISY)
    assert pickle.loads(pickle.dumps(unpack(x))).names == unpack(x).names


@pytest.mark.parametrize("make", [raw, data_array])
def test_units_are_known(make):
    assert unpack(make()).units[0] == "V"


def test_a_dimension_is_never_guessed():
    x = data_array().rename(time="depth")
    assert unpack(x, axis="depth").names == ["a", "b"]
    for axis in (None, "time"):
        with pytest.raises(sw.InputError, match="'depth', 'probe'"):
            unpack(x, axis=axis)


def test_polars_keeps_nulls_and_its_kinds():
    pl = pytest.importorskip("polars")
    series = pl.Series("a", [1, None, float("nan"), 4], pl.Float32)
    for x in (series, series.to_frame().lazy()):
        signals = unpack(x)
        back = signals.pack(signals.rows)
        assert type(back) is type(x)
        assert (back if x is series else back.collect()["a"]).equals(series, check_dtypes=True, check_names=True)


@pytest.mark.parametrize(
    ("index", "fs"),
    [
        (pd.date_range("2025-03-30", periods=N, freq="4ms", tz="Europe/Oslo"), 250),
        (pd.to_timedelta(T, "s"), 250),
        (pd.Index(pd.to_timedelta(T, "s"), "duration[ns][pyarrow]"), 250),
        (pd.to_timedelta(np.r_[T[:1200], T[:800]], "s"), 250),
        (pd.period_range("2025-03-04", periods=N, freq="min"), 1 / 60),
        (pd.Index(T, name="time"), 250),
        (pd.to_datetime(10 * np.flatnonzero(RNG.random(2 * N) < 0.6)[:N], unit="ms"), 100),
        (pd.to_datetime(np.arange(N) * 1000 // 750, unit="ms"), 750),
        (pd.Index(T, name="wavelength"), None),
        (pd.RangeIndex(N), None),
    ],
)
def test_a_time_index_gives_the_rate(index, fs):
    assert unpack(pd.Series(NOISY[0], index)).rates == [fs and pytest.approx(fs, 1e-3)]
    assert unpack(pd.Series(NOISY[0], index), 7).rates == [7]


def test_a_measured_time_is_a_signal():
    table = pd.DataFrame({"time": 3 + NOISY[0], "reaction time (s)": 3 + NOISY[1], "T": 20 + NOISY[1]})
    assert len(unpack(table).chosen(None).rows) == 3


def test_no_library_of_objects_is_imported_for_an_array():
    program = (
        "import sys; from stillwave.data.containers import unpack; unpack([1, 2]).chosen(None); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"mne", "xarray", "polars", "pandas"} & set(loaded)
