"""MAT and NumPy files, against SciPy and against MATLAB's layouts made by hand."""

import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

import stillwave as sw

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-0.5, 0.5, (2, 1000))


def test_mat_keeps_its_struct_and_other_variables(tmp_path):
    run = {"gs": X[:, None], "sr": 500, "rate": 25, "place": "rig"}
    scipy.io.savemat(tmp_path / "in.mat", {"run": run, "t": np.arange(1000) / 500, "gains": [1, 2, 3]})
    found = sw.read(tmp_path / "in.mat")
    assert [(channel.name, channel.fs) for channel in found.channels] == [("run.gs", 500)]
    sw.write(tmp_path / "out.mat", found.with_samples([Y]))
    after = scipy.io.loadmat(tmp_path / "out.mat")
    np.testing.assert_array_equal(after["run"][0, 0]["gs"], Y[:, None])
    assert (after["run"][0, 0]["place"], after["gains"].tolist(), after["t"].shape) == ("rig", [[1, 2, 3]], (1, 1000))


def test_mat_7_3_is_read_and_written_as_5(tmp_path):
    with h5py.File(tmp_path / "in.mat", "w", userblock_size=512) as file:
        for name, value in {"x": np.array([X, Y]), "Fs": [[250.0]]}.items():
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "in.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    found = sw.read(tmp_path / "in.mat")
    assert [channel.fs for channel in found.channels] == [250, 250]
    sw.write(tmp_path / "out.mat", found.with_samples([X / 3, found[1].samples]))
    np.testing.assert_array_equal(scipy.io.loadmat(tmp_path / "out.mat")["x"], np.c_[X / 3, Y])


@pytest.mark.parametrize(
    "array", [np.c_[X, Y].astype("f4"), np.array([X, Y]), X + 1j * Y, np.c_[np.arange(1000) / 8, X]]
)
def test_npy_keeps_its_shape_type_and_time_column(array, tmp_path):
    np.save(tmp_path / "in.npy", array)
    found = sw.read(tmp_path / "in.npy")
    sw.write(tmp_path / "out.npy", found.with_samples([2 * channel.samples for channel in found.channels]))
    np.testing.assert_array_equal(
        np.load(tmp_path / "out.npy"), array * [1, 2] if found.axis else 2 * array, strict=True
    )


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "in.npy", np.array([{"a": 1}], object))
    with pytest.raises(sw.InputError, match="Python objects"):
        sw.read(tmp_path / "in.npy")


SAMPLES = Path(scipy.io.matlab.__file__).parent / "tests/data"


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def matrix(name, flags, shape, *parts):
    about = element(6, struct.pack("<II", flags, 0)) + element(5, struct.pack("<ii", *shape)) + element(1, name)
    return element(14, about + b"".join(parts))


def test_classes_and_shapes_are_kept(tmp_path):
    """MATLAB packs a whole double into the smallest type that holds it."""
    scipy.io.savemat(source := tmp_path / "in.mat", {"on": np.ones(1000, bool), "text": "µ"})
    fields = {
        b"x": matrix(b"", 7, (1, 1000), element(7, X.astype("f4").tobytes())),
        b"fs": matrix(b"", 6, (1, 1), element(2, b"\xfa")),
        b"z": matrix(b"", 0x806, (1, 1), element(2, b"\1"), element(2, b"\2")),
    }
    names = element(5, struct.pack("<i", 8)), element(1, b"".join(name.ljust(8, b"\0") for name in fields))
    gain = matrix(b"gain", 6, (1, 1), element(2, b"\7"))
    source.write_bytes(source.read_bytes() + matrix(b"run", 2, (1, 1), *names, *fields.values()) + gain)
    found = sw.read(source)
    assert [(channel.name, channel.fs) for channel in found.channels] == [("run.x", 250)]
    sw.write(tmp_path / "out.mat", found.with_samples([Y.astype("f4")]))
    assert scipy.io.whosmat(tmp_path / "out.mat") == scipy.io.whosmat(source)
    run = scipy.io.loadmat(tmp_path / "out.mat")["run"][0, 0]
    np.testing.assert_array_equal(run["x"], Y[None].astype("f4"), strict=True)
    assert (run["fs"], run["z"]) == (250, 1 + 2j)
    assert fields[b"fs"] + fields[b"z"] in (tmp_path / "out.mat").read_bytes()


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs SciPy's sample files")
def test_objects_survive_with_the_block_that_describes_them(tmp_path):
    functions = (SAMPLES / "some_functions.mat").read_bytes()
    [offset] = struct.unpack_from("<Q", functions, 116)
    signal = matrix(b"x", 6, (1000, 1), element(3, (1000 * X).astype("<i2").tobytes()))
    content = bytearray(functions[:128] + signal + functions[128:])
    struct.pack_into("<Q", content, 116, offset + len(signal))
    (tmp_path / "in.mat").write_bytes(content)
    sw.write(tmp_path / "out.mat", sw.read(tmp_path / "in.mat").with_samples([Y]))
    after = (tmp_path / "out.mat").read_bytes()
    assert after.endswith(functions[128:])
    assert after[struct.unpack_from("<Q", after, 116)[0] :] == functions[offset:]
    np.testing.assert_array_equal(scipy.io.loadmat(tmp_path / "out.mat")["x"], Y[:, None])


def test_no_damaged_byte_crashes_the_reader(tmp_path):
    scipy.io.savemat(path := tmp_path / "in.mat", {"run": {"x": X[:4], "tag": "a"}, "fs": 250.0})
    whole, refused = path.read_bytes(), 0
    for place in range(128, len(whole), 4):
        for change in ((0, 0x4E), (0, 8), (1, 8), (3, 0x7F)):
            content = bytearray(whole)
            content[place + change[0]] ^= change[1]
            path.write_bytes(content)
            try:
                sw.read(path)
            except sw.InputError:
                refused += 1
    assert refused > 50


def test_version_7_3_keeps_order_classes_and_shapes(tmp_path):
    def put(group, name, value, kind):
        group.create_dataset(name, data=np.array(value, ndmin=2).T).attrs["MATLAB_class"] = np.bytes_(kind)
        return group[name].ref

    with h5py.File(tmp_path / "in.mat", "w", userblock_size=512) as file:
        run, references = file.create_group("run"), file.create_group("#refs#")
        run.attrs["MATLAB_class"] = np.bytes_("struct")
        names = np.empty(3, h5py.vlen_dtype("S1"))
        names[:] = [np.frombuffer(name, "S1") for name in (b"z", b"fs", b"m")]
        run.attrs["MATLAB_fields"] = names
        for name, value, kind in (("z", X, "double"), ("fs", np.float32(250), "single"), ("m", Y[:, None], "double")):
            put(run, name, value, kind)
        for name in "dcba":
            put(file, name, X, "double")
        put(file, "on", np.uint8([1, 0]), "logical")
        put(file, "place", np.uint16([ord(letter) for letter in "rig"]), "char")
        put(file, "list", np.array([put(references, "a", np.int8(3), "int8")], h5py.ref_dtype), "cell")
        sparse = file.create_group("sparse")
        sparse.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=2)
        sparse.update(data=[7.0], ir=np.uint64([1]), jc=np.uint64([0, 1, 1]))
        file.create_dataset("none", data=np.uint64([0, 3])).attrs.update(
            MATLAB_class=np.bytes_("single"), MATLAB_empty=1
        )
        put(file, "when", np.uint32([1, 2, 3]), "datetime")
    with (tmp_path / "in.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    found = sw.read(tmp_path / "in.mat")
    assert [channel.name for channel in found.channels] == [*"abcd", "run.z", "run.m"]
    assert (found[0].fs, "datetime" in found.notes[-1]) == (250, True)
    sw.write(tmp_path / "out.mat", found)
    after = scipy.io.loadmat(tmp_path / "out.mat", mat_dtype=True)
    run = after["run"][0, 0]
    assert (run["z"].shape, run["m"].shape, run["fs"].dtype, after["on"].dtype) == ((1, 1000), (1000, 1), "f4", bool)
    assert (after["place"][0], after["list"][0, 0].dtype) == ("rig", "i1")
    assert (after["sparse"].toarray().tolist(), after["none"].shape) == ([[0, 0], [7, 0]], (0, 3))


@pytest.mark.parametrize("kind", [str, object], ids=["characters", "cells"])
def test_the_interval_labels_and_units_are_read(kind, tmp_path):
    texts = {"labels": np.array(["ECG", "Force 1"], kind), "units": np.array(["mV", "N"], kind), "isi_units": "ms"}
    scipy.io.savemat(tmp_path / "in.mat", {"data": np.c_[X, Y], "isi": 0.5, **texts})
    sw.write(tmp_path / "out.mat", sw.read(tmp_path / "in.mat").with_samples([Y, X]))
    found = sw.read(tmp_path / "out.mat")
    assert [(c.name, c.unit, c.fs) for c in found.channels] == [("ECG", "mV", 2000), ("Force 1", "N", 2000)]
    np.testing.assert_array_equal(scipy.io.loadmat(tmp_path / "out.mat")["data"], np.c_[Y, X])


def test_an_isi_with_no_unit_gives_no_rate(tmp_path):
    scipy.io.savemat(tmp_path / "in.mat", {"data": X, "isi": 500})
    assert sw.read(tmp_path / "in.mat")[0].fs is None


def test_a_struct_goes_into_npz_as_plain_arrays(tmp_path):
    scipy.io.savemat(tmp_path / "in.mat", {"run": {"x": X, "fs": 250}, "place": "rig"})
    sw.write(tmp_path / "out.npz", sw.read(tmp_path / "in.mat"))
    assert np.load(tmp_path / "out.npz")["place"] == "rig"
    [channel] = sw.read(tmp_path / "out.npz").channels
    assert (channel.name, channel.fs, channel.samples.tolist()) == ("run.x", 250, X.tolist())


@pytest.mark.parametrize("kind", [16, 17], ids=["function", "object"])
def test_an_object_beside_the_signal_in_a_struct_survives(kind, tmp_path):
    when = element(
        14,
        element(6, struct.pack("<II", kind, 0))
        + element(1, b"")
        + element(1, b"MCOS")
        + element(1, b"datetime")
        + matrix(b"", 13, (1, 1), element(6, b"\0\0\0\xdd")),
    )
    names = element(5, struct.pack("<i", 8)), element(1, b"when".ljust(8, b"\0") + b"x".ljust(8, b"\0"))
    scipy.io.savemat(source := tmp_path / "in.mat", {})
    source.write_bytes(
        source.read_bytes()
        + matrix(b"run", 2, (1, 1), *names, when, matrix(b"", 6, (1, 1000), element(9, X.tobytes())))
    )
    sw.write(tmp_path / "out.mat", sw.read(source).with_samples([Y]))
    assert when in (tmp_path / "out.mat").read_bytes()
    np.testing.assert_array_equal(sw.read(tmp_path / "out.mat")["run.x"].samples, Y)


def test_each_struct_has_its_own_rate_and_a_given_rate_is_stored(tmp_path):
    scipy.io.savemat(tmp_path / "in.mat", {"ecg": {"x": X, "fs": 250}, "breath": {"x": Y[:100], "fs": 25}})
    assert [(channel.name, channel.fs) for channel in sw.read(tmp_path / "in.mat").channels] == [("ecg.x", 250)]
    scipy.io.savemat(tmp_path / "bare.mat", {"x": X}, do_compression=True)
    for name in ("out.mat", "out.npz"):
        sw.write(tmp_path / name, sw.read(tmp_path / "bare.mat", fs=40).with_samples([X + 1j * Y]))
        [channel] = sw.read(tmp_path / name).channels
        assert (channel.fs, channel.samples.tolist()) == (40, (X + 1j * Y).tolist())
