import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stillwave as sw

QUICK = "--method smooth --no-spikes"


def statuses(ran):
    return {Path(outcome["input"]).name: outcome["status"] for outcome in json.loads(ran.out)}


@pytest.fixture
def archive(noisy, tmp_path):
    for seed, name in enumerate(["a.csv", "b.csv", "deep/c.csv"]):
        noisy(f"in/{name}", seed)
    (tmp_path / "in/bad.csv").write_text("no numbers here\n")


@pytest.mark.usefixtures("archive")
def test_one_bad_file_stops_no_other(stillwave):
    ran = stillwave(f"denoise in -o out {QUICK} --report out/all.html")
    assert (ran.status, "1 of 4 files failed" in ran.err) == (2, True)
    assert "no table of numbers" in next(line for line in ran.out.splitlines() if "bad.csv" in line)
    assert sorted(map(str, Path("out").rglob("*.csv"))) == [
        "out/a_clean.csv",
        "out/b_clean.csv",
        "out/deep/c_clean.csv",
    ]
    assert 'href="./deep/c_clean.csv.html"' in Path("out/all.html").read_text()
    assert Path("out/deep/c_clean.csv.html").exists()
    assert "3 skipped" in stillwave(f"denoise in -o out {QUICK} --report out/all.html").out


@pytest.mark.usefixtures("archive")
@pytest.mark.parametrize("where", ["in", "in -o in/out", "in/**/*.csv", "in/**/*.csv -o in/out"])
def test_a_rerun_does_only_what_changed(where, stillwave, noisy):
    line = f"denoise {where} {QUICK} --json"
    stillwave(line)
    noisy("in/b.csv", seed=9)
    assert statuses(stillwave(line)) == {"a.csv": "skipped", "b.csv": "done", "bad.csv": "failed", "c.csv": "skipped"}
    assert list(statuses(stillwave(f"{line} --strength 0.5")).values()).count("done") == 3


@pytest.mark.usefixtures("archive")
def test_a_file_that_the_user_made_or_edited_is_not_replaced(stillwave, noisy):
    noisy("in/a_clean.csv", seed=5)
    own = Path("in/a_clean.csv").read_bytes()
    stillwave("denoise in --strength 0 --force")
    Path("in/b_clean.csv").write_text("edited")
    found = statuses(stillwave(f"denoise in {QUICK} --json"))
    assert (found["a.csv"], found["a_clean.csv"], found["b.csv"]) == ("failed", "skipped", "failed")
    assert (Path("in/a_clean.csv").read_bytes(), Path("in/b_clean.csv").read_text()) == (own, "edited")


def test_a_record_is_one_input_and_two_inputs_never_share_an_output(stillwave, tone):
    Path("in").mkdir()
    recording = sw.Recording([sw.Channel("a", tone / 2, 8000)])
    for name in ("record.hea", "take.flac"):
        sw.write(f"in/{name}", recording)
    pytest.importorskip("soundfile").write("in/take.ogg", tone / 2, 8000)
    found = statuses(stillwave("denoise in -o out --strength 0 --json"))
    assert found == {"record.hea": "done", "take.flac": "done", "take.ogg": "failed"}


@pytest.mark.usefixtures("archive")
def test_processes_give_what_one_gives(stillwave):
    stillwave(f"denoise in/a.csv -o one {QUICK}")
    found = statuses(stillwave(f"denoise in/a.csv in/b.csv -o two {QUICK} --jobs 2 --json"))
    assert found == {"a.csv": "done", "b.csv": "done"}
    assert Path("one/a_clean.csv").read_bytes() == Path("two/a_clean.csv").read_bytes()


@pytest.mark.usefixtures("archive")
def test_a_bad_option_is_refused_once(stillwave):
    ran = stillwave("denoise in --method wobble")
    assert (ran.status, ran.out, ran.err.count("no method 'wobble'")) == (2, "", 1)


def test_pages_are_those_of_the_present_outputs(stillwave, noisy):
    noisy("in/a.csv")
    stillwave(f"denoise in -o out {QUICK} --report all.html")
    stillwave("denoise in -o out --strength 0")
    line = "denoise in -o out --strength 0 --report all.html --json"
    [done], [skipped] = (json.loads(stillwave(line).out) for _ in range(2))
    assert (done["status"], skipped["status"], skipped["summary"]) == ("done", "skipped", done["summary"])
    page, index = Path("out/a_clean.csv.html").read_text(), Path("all.html").read_text()
    assert ("--strength 0" in page, "up to date" in index, done["summary"] in index) == (True, True, True)


def test_outputs_of_either_kind_are_never_inputs(stillwave, noisy):
    noisy("in/a.csv")
    noisy("in/a_sources.csv")
    stillwave("separate in/a.csv in/a.csv -o in/parts --method linear")
    for _ in range(2):
        found = statuses(stillwave("denoise in --strength 0 --force --json --events in/found.csv"))
        assert found == {"a.csv": "done", "a_sources.csv": "skipped"}
    assert list(statuses(stillwave("denoise in/parts --strength 0 --json")).values()) == ["done"]


def test_a_companion_never_replaces_another_input(stillwave, tone):
    sw.write("r.hea", sw.Recording([sw.Channel("a", tone, 100)]))
    np.savetxt("r_clean.dat", tone)
    assert statuses(stillwave("denoise . --strength 0 --force --json")) == {"r.hea": "failed", "r_clean.dat": "done"}
    np.testing.assert_array_equal(np.loadtxt("r_clean.dat"), tone)


def test_the_events_of_many_files_make_one_table_also_on_a_rerun(stillwave, tone):
    spiked = tone + 0.01 * np.random.default_rng(0).normal(size=len(tone))
    for name, place in {"=a.npy": 500, "b.npy": 700}.items():
        np.save(name, spiked + 5 * (np.arange(len(tone)) == place))
    for _ in range(2):
        assert stillwave("denoise *.npy --method smooth --fs 100 --events found.tsv").status == 0
        table = pd.read_csv("found.tsv", sep="\t")
        assert list(zip(table["input"], table["onset"], strict=True)) == [("'=a.npy", 5), ("b.npy", 7)]
    Path("found.tsv").write_text("edited")
    assert "--force" in stillwave("denoise *.npy --method smooth --events found.tsv").err


def test_a_file_that_is_named_has_a_row_and_one_that_was_replaced_is_an_input(stillwave, noisy):
    noisy("in/a.csv")
    noisy("in/b.csv")
    stillwave("denoise in -o out --strength 0")
    noisy("out/b_clean.csv", seed=3)
    assert statuses(stillwave("denoise out -o found --strength 0 --json")) == {"b_clean.csv": "done"}
    found = statuses(stillwave("denoise out/a_clean.csv in/b.csv -o named --strength 0 --json"))
    assert found == {"a_clean.csv": "done", "b.csv": "done"}
    found = statuses(stillwave("denoise out/a_clean.csv in/a.csv -o both --strength 0 --json"))
    assert found == {"a_clean.csv": "skipped", "a.csv": "done"}


@pytest.mark.parametrize(("moved", "again"), [("old", "new/in -o new/out"), ("old/out", "old/in -o new")])
def test_a_batch_goes_on_in_a_folder_that_was_moved(moved, again, stillwave, noisy):
    noisy("old/in/a.csv")
    stillwave("denoise old/in -o old/out --strength 0")
    Path(moved).rename("new")
    assert statuses(stillwave(f"denoise {again} --strength 0 --json")) == {"a.csv": "skipped"}
    assert statuses(stillwave(f"denoise {again} {QUICK} --json")) == {"a.csv": "done"}


def test_no_damage_to_the_ledger_crashes_a_batch(stillwave, noisy):
    noisy("in/a.csv")
    stillwave("denoise in -o out --strength 0")
    entry = json.loads((ledger := Path("out/.stillwave.jsonl")).read_text())
    for key in entry:
        for damaged in ({k: v for k, v in entry.items() if k != key}, entry | {key: 7}):
            ledger.write_text(json.dumps(damaged))
            [outcome] = json.loads(stillwave("denoise in -o out --strength 0 --json").out)
            assert outcome["status"] != "failed" or "--force" in outcome["error"]
