"""What was not cleaned comes back as it was: in text, in Parquet and in a workbook."""

import csv
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.chart import LineChart, Reference

import stillwave as sw
from stillwave.io.tables.cutting import split_row

N = 300
RNG = np.random.default_rng(0)
X = (np.sin(np.arange(N) / 9) + 0.1 * RNG.normal(size=N)).round(3)
IDS = 2**62 + RNG.integers(0, 1000, N)


def halved(recording):
    return recording.with_samples([c.samples / 2 if c.name == "x" else c.samples for c in recording.channels])


def test_cleaning_changes_only_the_cells_that_measure_something(tmp_path):
    def line(i, x):
        return f'"{i / 100:.3f}","{x}",{i // 50 % 2},{IDS[i]},{i + 7:05},"ok", "a, ""b"""'

    (tmp_path / "in.csv").write_text('"t","x",valve,uid,count,tag,note\n' + "\n".join(map(line, range(N), X)) + "\n")
    result = sw.denoise(sw.read(tmp_path / "in.csv"), method="wavelet")
    sw.write(tmp_path / "out.csv", result.signal)
    assert np.std(result.removed["x"].samples) > 0.05
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == list(map(line, range(N), result.signal["x"].samples))


@pytest.mark.parametrize("target", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("source", [".csv", ".parquet"])
def test_identifiers_keep_every_digit_in_any_table_format(source, target, tmp_path):
    table = pd.DataFrame(
        {"x": X, "uid": IDS, "serial": [f"00{i**2 % 7}" for i in range(N)], "gone": X, "tag": 'a, "b"'}
    )
    table.to_csv(tmp_path / "in.csv", index=False)
    table.to_parquet(tmp_path / "in.parquet")
    sw.write(tmp_path / f"out{target}", halved(sw.read(tmp_path / f"in{source}")).select("x", "uid", "serial"))
    if target == ".parquet":
        after = pd.read_parquet(tmp_path / "out.parquet").astype(str)
    else:
        after = (pd.read_csv if target == ".csv" else pd.read_excel)(tmp_path / f"out{target}", dtype=str)
    assert after.drop(columns="x").to_dict("list") == table.drop(columns=["x", "gone"]).astype(str).to_dict("list")


@pytest.mark.parametrize("dtype", ["int16", "Int64", "UInt16", "Float32", "int32[pyarrow]", "string", "float16"])
def test_pandas_opens_a_parquet_whose_column_has_changed_its_type(dtype, tmp_path):
    counts = pd.Series((100 * X + 201).astype(int), pd.Index(X[::-1] + 5, name="load"))
    before = pd.DataFrame(
        {"x": counts.astype(dtype), "other": counts.astype("Int64"), "kind": pd.Categorical(["a"] * N)}
    )
    before.to_parquet(tmp_path / "in.parquet")
    found = sw.read(tmp_path / "in.parquet")
    assert [channel.name for channel in found.channels] == ["x", "other"]
    sw.write(tmp_path / "out.parquet", halved(found))
    after = pd.read_parquet(tmp_path / "out.parquet")
    np.testing.assert_array_equal(after.x.to_numpy(float), counts / 2)
    pd.testing.assert_frame_equal(after.drop(columns="x"), before.drop(columns="x"))


@pytest.fixture
def workbook(tmp_path):
    """With a chart, and formulas as Excel saves them: shared, and with their results."""
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [["time (s)", "x"], *([i / 100, x] for i, x in enumerate(X)), ["Total", "=2"]]:
        sheet.append(row)
    chart = LineChart()
    chart.add_data(Reference(sheet, 2, 1, 2, N))
    sheet.add_chart(chart, "E2")
    book.create_sheet("summary")["A1"] = "=MAX(Sheet!B2:B301)"
    book.save(tmp_path / "plain.xlsx")
    edits = {
        r"(<f>MAX[^<]*</f>)<v ?/?>(</v>)?": rf"\1<v>{X.max()}</v>",
        r'(<c r="B301"[^>]*>)': r'\1<f t="shared" ref="B301:B302" si="0">SIN(A301)</f>',
        r"<f>2</f><v ?/?>(</v>)?": '<f t="shared" si="0"/><v>2</v>',
    }
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as saved:
        for name in plain.namelist():
            part = plain.read(name).decode()
            for old, new in edits.items():
                part = re.sub(old, new, part)
            saved.writestr(name, part)
    return tmp_path / "in.xlsx"


def test_a_workbook_keeps_its_formulas_their_results_and_its_charts(workbook, tmp_path):
    notes = sw.write(tmp_path / "out.xlsx", halved(sw.read(workbook)))
    np.testing.assert_array_equal(sw.read(tmp_path / "out.xlsx")["x"].samples, X / 2)
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [book["Sheet"][cell].value for cell in ("B301", "B302")] == [X[-1] / 2, "=SIN(A302)"]
    assert (book["summary"]["A1"].value, book.calculation.fullCalcOnLoad) == ("=MAX(Sheet!B2:B301)", True)
    with zipfile.ZipFile(workbook) as before, zipfile.ZipFile(tmp_path / "out.xlsx") as after:
        changed = {name for name in before.namelist() if before.read(name) != after.read(name)}
    assert changed <= {"xl/worksheets/sheet1.xml", "xl/workbook.xml"}
    assert ["formulas (1)" in notes[0], "old results" in notes[1]] == [True, True]


def test_what_a_workbook_loses_is_said(workbook, tmp_path):
    shorter = sw.read(workbook).with_samples([X[:100]])
    assert "other sheets" in sw.write(tmp_path / "out.xlsx", shorter)[0]


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(
    st.lists(st.text('a1 ,"', max_size=6), min_size=2, max_size=5), st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
)
def test_a_line_is_cut_as_the_csv_module_cuts_it(cells, quoting):
    line = io.StringIO()
    csv.writer(line, quoting=quoting, lineterminator="").writerow(cells)
    assert [next(csv.reader([cell])) or [""] for cell in split_row(line.getvalue(), ",")] == [[cell] for cell in cells]
