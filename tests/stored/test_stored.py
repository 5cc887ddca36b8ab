"""Files that earlier releases really saved open, and go on as they would have there."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import stillwave as sw
from stillwave.metrics import snr

FILTERS = ("lms", "nlms", "vss", "pnlms", "apa", "rls", "kernel", "fxlms", "bplms", "neural", "echo")


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("format_*.zip")), ids=lambda path: path.stem)
def folder(request, tmp_path_factory):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(unpacked := tmp_path_factory.mktemp("stored"))
    return unpacked


@pytest.fixture(scope="module")
def following(folder):
    return dict(np.load(folder / "following.npz"))


@pytest.mark.parametrize("name", FILTERS)
def test_filters_go_on(name, folder, following):
    cleaned = sw.load(folder / f"{name}.npz").process(following["heard"], following["reference"])
    # The echo canceller works in single precision, whose rounding differs between processors.
    np.testing.assert_allclose(cleaned, following[name], atol=1e-4 if name == "echo" else 1e-8)


@pytest.mark.parametrize("name", ["model stream", "rbf-nlms", "hos-rbf", "speech"])
def test_denoising_streams_go_on(name, folder, following):
    if name not in following:
        pytest.skip("this format had no such stream")
    tolerance = 1e-4 if name == "speech" else 1e-8  # its window is in single precision
    np.testing.assert_allclose(
        sw.load(folder / f"{name}.npz").process(following["noisy"]), following[name], atol=tolerance
    )


def test_a_model_cleans_as_it_did(folder, following):
    cleaned = sw.denoise(following["noisy"], 250, method=sw.load(folder / "model.npz")).signal
    np.testing.assert_allclose(cleaned, following["model"], atol=1e-5)


def test_the_live_denoiser_goes_on(folder, following):
    stream = sw.load(folder / "denoiser.npz")
    assert (stream.latency, stream.fs) == (1024, 250)
    cleaned, released = stream.process(following["noisy"]), following["denoiser"]
    # What was ready to go out when it was saved still does. The rest is as good, though the engine has changed.
    np.testing.assert_array_equal(cleaned[:300], released[:300])
    clean = following["clean"][:-1024]
    assert snr(clean, cleaned[1024:]) > snr(clean, released[1024:]) - 0.5
    assert snr(released, cleaned) > 18


def test_only_a_denoiser_of_an_old_format_repairs_spikes_unasked(folder, following):
    spiked = following["noisy"] + 20 * (np.arange(len(following["noisy"])) == 500)
    height = sw.load(folder / "denoiser.npz").process(spiked).max()
    assert height > 19 if "speech" in following else height < 2
