"""Tables in the shapes that instruments and spreadsheets give them. Each holds the same two planted signals."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import stillwave as sw

N = 150
A = np.round(1500 * np.sin(np.arange(N) / 5) + np.random.default_rng(0).normal(size=N), 3)
B = np.round(np.random.default_rng(1).normal(size=N), 4)
START = datetime(2024, 3, 25, 23, 59, 59)


def rows(form, fs=100, comma=False):
    """`form` for each row, with i, t (seconds), ms, a, b and d (a datetime)."""
    lines = (
        form.format(i=i, t=i / fs, ms=round(1000 * i / fs), a=a, b=b, d=START + timedelta(seconds=i / fs))
        for i, (a, b) in enumerate(zip(A, B, strict=True))
    )
    text = "".join(f"{line}\n" for line in lines)
    return text.replace(".", ",") if comma else text


def beside(settings, body):
    lines = body.splitlines()
    return "".join(f"{settings[i] if i < len(settings) else ','},,{line},\n" for i, line in enumerate(lines))


PLAIN = "time (s),a (mV),b (V)\n" + rows("{t},{a},{b}")
TITLED = [("a", "mV"), ("b", "V")]
BARE = [("a", ""), ("b", "")]
UNNAMED = [("ch0", ""), ("ch1", "")]

SHAPES = {
    "plain": (PLAIN, 100, TITLED),
    "no header": (rows("{t},{a},{b}"), 100, UNNAMED),
    "no header or time": (rows("{a},{b}"), None, UNNAMED),
    "old line ends": (PLAIN.replace("\n", "\r"), 100, TITLED),
    "no last line end": (PLAIN.rstrip(), 100, TITLED),
    "doubled line ends": (PLAIN.replace("\n", "\r\r\n"), 100, TITLED),
    "separator line": ("sep=;\n" + PLAIN.replace(",", ";"), 100, TITLED),
    "code fence": (f"```csv\n{PLAIN}```\n", 100, TITLED),
    "all quoted": ('"t","a","b"\n' + rows('"{t}","{a}","{b}"'), 100, BARE),
    "spaces after commas": ("t, a, b\n" + rows("{t}, {a}, {b}"), 100, BARE),
    "comma and tab": ("t,\ta,\tb\n" + rows("{t},\t{a},\t{b}"), 100, BARE),
    "bars": ("t|a|b\n" + rows("{t}|{a}|{b}"), 100, BARE),
    "aligned": ("#  time (s)    a (mV)     b (V)\n" + rows("{t:10.3f} {a:12.3f} {b:9.4f}"), 100, TITLED),
    "aligned under a rule": ("t     a     b\n----- ----- -----\n" + rows("{t} {a} {b}"), 100, BARE),
    "decimal commas": ("Zeit [ms];a [mV];b [V]\n" + rows("{ms};{a};{b}", comma=True), 100, TITLED),
    "decimal commas and tabs": ("t\ta\tb\n" + rows("{t}\t{a}\t{b}", comma=True), 100, BARE),
    "decimal commas and spaces": (rows("{t} {a} {b}", comma=True), 100, UNNAMED),
    "quoted decimal commas": ("t,a,b\n" + rows('"{t}";"{a}";"{b}"', comma=True).replace(";", ","), 100, BARE),
    "thousands": ("t,a,b\n" + rows('{t},"{a:,}",{b}'), 100, BARE),
    "thousands with spaces": ("t;a;b\n" + rows("{t};{a:_};{b}", comma=True).replace("_", "\xa0"), 100, BARE),
    "true minus": (PLAIN.replace("-", "−"), 100, TITLED),
    "Fortran exponents": (rows("{t:.6E} {a:.8E} {b:.6E}").replace("E", "D"), 100, UNNAMED),
    "units in cells": ("t,a,b\n" + rows("{ms} ms,{a} mV,{b}V"), 100, TITLED),
    "units row": ("Time,a,b\n(ms),(mV),(V)\n\n" + rows("{ms},{a},{b}"), 100, TITLED),
    "units row of own words": ("t,a,b\ns,furlongs,V\n" + rows("{t},{a},{b}"), 100, [("a", "furlongs"), ("b", "V")]),
    "slash units": ("t/ms,a/mV,b / V\n" + rows("{ms},{a},{b}"), 100, TITLED),
    "group row": ("Details,Values,\n" + PLAIN, 100, TITLED),
    "time last": ("a,b,time_ms\n" + rows("{a},{b},{ms}"), 100, BARE),
    "index and time": (",time,a,b\n" + rows("{i},{t},{a},{b}"), 100, BARE),
    "unnamed index and time": (rows("{i},{t},{a},{b}"), 100, UNNAMED),
    "numbered columns": ("0,1\n" + rows("{a},{b}"), None, [("0", ""), ("1", "")]),
    "text column": ("t,a,note,b\n" + rows('{t},{a},"trial {i}, ok",{b}'), 100, BARE),
    "text first": ("who,t,a,b\n" + rows("S01,{t},{a},{b}"), 100, BARE),
    "line break in a cell": ("t,a,b,note\n" + rows("{t},{a},{b},x").replace(",x", ',"two\nlines"', 1), 100, BARE),
    "ragged remarks": ("t,a,b,remark\n" + rows("{t},{a},{b}").replace("\n0.5,", ",look\n0.5,"), 100, BARE),
    "totals": (PLAIN + "\nTotal,12.5,3\nMean,1.5,0.1\n", 100, TITLED),
    "totals with no label": (PLAIN + ",12.5,3\n", 100, TITLED),
    "long footer": (PLAIN + "\n[Comments]\n" + "Setting,12\nOperator,none\n" * 30, 100, TITLED),
    "comments among rows": (PLAIN.replace("\n0.5,", "\n# marker 3, left\n\n,,\n0.5,"), 100, TITLED),
    "header again": (PLAIN.replace("\n0.1,", "\ntime (s),a (mV),b (V)\n0.1,"), 100, TITLED),
    "settings of two columns": (
        "Gain,10\nOffset,0.5\n" * 100 + "Sample rate,0.25 kHz\n\na,b\n" + rows("{a},{b}"),
        250,
        BARE,
    ),
    "calibration table": ("point,in,out\n1,0.5,0.51\n2,1.5,1.52\n\n" + PLAIN, 100, TITLED),
    "rate in JSON": (
        '# {"id": 7, "sampling rate": 500, "bits": [4, 10]}\n# EndOfHeader\n' + rows("{i}\t{a}\t{b}\t"),
        500,
        UNNAMED,
    ),
    "bare start and rate": ("1700000000.0, 1700000000.0\n32.0, 32.0\n" + rows("{a},{b}"), 32, UNNAMED),
    "interval with unit": ("Interval=\t4 ms\nChannelTitle=\ta\tb\n" + rows("{t}\t{a}\t{b}", 250), 250, BARE),
    "unit before the rate": ("run 4\n2 msec/sample\n2 channels\na\tb\n" + rows("{a}\t{b}"), 500, BARE),
    "rate in words": ('Name,x\nSample Rate,"512,5 hertz"\n\na;b\n' + rows("{a};{b}"), 512.5, BARE),
    "rate for each channel": ("Sampling Rate,200,200\nname,a,b\n" + rows("{i},{a},{b}"), 200, BARE),
    "rate and stamps in ms": ("% Sample Rate = 100 Hz\ntimer,a,b\n" + rows("{ms},{a},{b}"), 100, BARE),
    "thinned export": ("Sample Rate,1GSa/s\n" + PLAIN, 100, TITLED),
    "increment beside": ("X,a,b,Start,Increment,\nSequence,mV,V,-3e-07,5e-10\n" + rows("{i},{a},{b},"), 2e9, TITLED),
    "settings beside": (beside(["Record Length,150", "Source,CH1", "Scale,0.5"], rows("{t},{a},{b}")), 100, UNNAMED),
    "empty time column": ("Delta_X\t0.01\nX_Value\ta\tb\n" + rows("\t{a}\t{b}"), 100, BARE),
    "four header rows": (
        '"TOA5","site","CR","1"\n"TIMESTAMP","RECORD","a","b"\n"TS","RN","mV","V"\n"","","Smp","Avg"\n'
        + rows('"{d}",{i},{a},{b}', 1),
        1,
        TITLED,
    ),
    "numbered rows and dates": (
        '"Plot Title: 1"\n"#","Date Time","a","b"\n' + rows("{i},{d:%m/%d/%y %I:%M:%S %p},{a},{b}", 0.1),
        0.1,
        BARE,
    ),
    "milliseconds apart": (
        "No.,Date&Time,ms,a,b\n" + rows("{i},{d:%Y/%m/%d %H:%M:%S},{d.microsecond},{a},{b}", 10).replace("000,", ","),
        10,
        BARE,
    ),
    "minutes and seconds": (
        "'Elapsed time','a','b'\n'm:ss.mmm','mV','V'\n" + rows("'0:{t:06.3f}',{a},{b}"),
        100,
        TITLED,
    ),
    "clock over midnight": ("clock,a,b\n" + rows("{d:%H:%M:%S.%f},{a},{b}"), 100, BARE),
    "clock with commas": ("Uhrzeit;a;b\n" + rows("{d:%H:%M:%S.%f};{a};{b}", comma=True), 100, BARE),
    "serial monitor": (rows("{d:%H:%M:%S.%f} -> {a} {b}"), 100, UNNAMED),
    "stamp with a space": ("time a b\n" + rows("{d:%Y-%m-%d %H:%M:%S.%f} {a} {b}"), 100, BARE),
    "four header rows with no known unit": (
        '"TOA5","site","CR","1"\n"TIMESTAMP","RECORD","a","b"\n"TS","RN","mV","V"\n"","","Avg","Max"\n'
        + rows('"{d}",{i},{a},{b}', 1),
        1,
        TITLED,
    ),
    "remarks under the names": ("Time,a,b\n,left arm,left arm\ns,mV,V\n,on,on\n" + rows("{t},{a},{b}"), 100, TITLED),
    "gains under the names": ("Time,a,b\nGain,10,20\n" + rows("{t},{a},{b}"), 100, BARE),
    "names in two rows": ("t,a,b\n,x,x\n" + rows("{t},{a},{b}"), 100, BARE),
    "double tabs in the titles": ("#t\t\t#a\t\t#b\n" + rows("{t}\t{a}\t{b}"), 100, BARE),
    "double tabs in the rows": ("t\ta\tb\n" + rows("{t}\t\t{a}\t\t{b}"), 100, BARE),
    "names in a comment": ("# run 4\n# time (s), a (mV), b (V)\n" + rows("{t}\t{a}\t{b}"), 100, TITLED),
    "names in an earlier comment": ("% time a b\n% made by hand, 4 May\n% end\n" + rows("{t},{a},{b}"), 100, BARE),
    "names in a list": ('# {"fs": 50, "column": ["nSeq", "a", "b"]}\n# End\n' + rows("{i}\t{a}\t{b}\t"), 50, BARE),
    "a comment for each name": (
        "# Column 1: time (s)\n# Column 2: a (mV)\n# Column 3: b (V)\n" + rows("{t} {a} {b}"),
        100,
        TITLED,
    ),
    "row names with no title": ('"a" "b"\n' + rows('"{i}" {a} {b}'), None, BARE),
    "labels": (rows("a:{a},b:{b}"), None, BARE),
    "labels and spaces": ("Ready\n" + rows("t={t} a={a} b={b}"), 100, BARE),
    "labels with units": (rows("a (mV): {a}\tb (V): {b}"), None, TITLED),
    "labels apart": (rows("a: {a}  b: {b}"), None, BARE),
    "labels and decimal commas": (rows("a={a};b={b}", comma=True), None, BARE),
    "labels after a monitor's stamp": (rows("{d:%H:%M:%S.%f} -> a:{a},b:{b}"), 100, BARE),
    "commas after a monitor's stamp": (rows("{d:%H:%M:%S.%f} -> {a},{b}"), 100, UNNAMED),
    "a line for each label": (rows(">a:{a}\n>b:{b}"), None, BARE),
    "half a first line": ("5,0.25\n" + rows("{t},{a},{b}"), 100, UNNAMED),
    "half a first label": ("2.5,b:1\n" + rows("a:{a},b:{b}"), None, BARE),
    "a message among the first rows": (PLAIN.replace("\n0.02,", "\nsensor reset, please wait\n0.02,"), 100, TITLED),
    "messages before the last row": (PLAIN.replace("\n1.49,", "\nbattery low\nclosing\n1.49,"), 100, TITLED),
    "events at a sample's time": (
        "t,a,b,event\n" + rows("{t},{a},{b},").replace("\n0.5,", "\n0.49,,,blink\n0.5,") + "1.49,,,end\n",
        100,
        BARE,
    ),
    "events between samples": ("t,a,b,code\n" + rows("{t},{a},{b},").replace("\n0.5,", "\n0.497,,,3\n0.5,"), 100, BARE),
    "events in a column of numbers": (PLAIN.replace("\n0.5,", "\n0.495,blink\n0.5,"), 100, TITLED),
    "events and no time": ("a,b,event\n" + rows("{a},{b},").replace(f"\n{A[9]}", f"\n,,blink\n{A[9]}"), None, BARE),
    "messages with numbers": (PLAIN.replace("\n0.5,", "\nMSG,495,trial 3\n0.5,"), 100, TITLED),
    "counts above the first row": (PLAIN.replace("\n0.0,", "\n,150,150\n0.0,"), 100, TITLED),
    "ranges under the names": ("Title=\ta\tb\nRange=\t2 mV\t10 V\n" + rows("{t}\t{a}\t{b}"), 100, BARE),
    "a setting above the names": ("Time base,Auto\na,b\n" + rows("{a},{b}"), None, BARE),
    "names that repeat": (",l,r\n,x,x\ntime,,\n" + rows("{t},{a},{b}"), 100, [("l", ""), ("r", "")]),
    "full-width brackets": (PLAIN.replace("(", "（").replace(")", "）"), 100, TITLED),
    "one stray quote": (
        "t,a,note,b\n" + rows("{t},{a},ok,{b}").replace(f"{A[60]},ok", f'{A[60]},"lead off'),
        100,
        BARE,
    ),
    "two stray quotes": (
        "t,a,b,note\n" + rows("{t},{a},{b},ok").replace("ok\n0.5,", '"off\n0.5,').replace("ok\n0.6,", 'on"\n0.6,'),
        100,
        BARE,
    ),
    "inch marks": ("t,pipe,a,valve,b\n" + rows('{t},5" pipe,{a},size 3",{b}'), 100, BARE),
    "a number in a note of two lines": (
        "t,a,note,b\n" + rows("{t},{a},,{b}").replace(",,", ',"swapped\nleads 1, 2, 3",', 1),
        100,
        BARE,
    ),
    "quotes in quotes": ("t,a,json,b\n" + rows('{t},{a},"{{""x"",""y""}}",{b}'), 100, BARE),
    "a title of two lines": ('t,"a\n(mV)",b (V)\n' + rows("{t},{a},{b}"), 100, TITLED),
    "one row a channel": ("a," + ",".join(map(str, A)) + "\nb," + ",".join(map(str, B)) + "\n", None, BARE),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_table_is_found_and_written_back(shape, tmp_path):
    text, fs, titles = SHAPES[shape]
    (tmp_path / "in.txt").write_bytes(text.encode())
    found = sw.read(tmp_path / "in.txt")
    assert [(c.name, c.unit) for c in found.channels] == titles
    assert [c.fs for c in found.channels] == [pytest.approx(fs)] * 2
    np.testing.assert_array_equal([c.samples for c in found.channels], [A, B])

    sw.write(tmp_path / "same.txt", found)
    assert (tmp_path / "same.txt").read_text().split() == (tmp_path / "in.txt").read_text().split()

    sw.write(tmp_path / "out.txt", found.with_samples([A / 3, B]))
    sw.write(tmp_path / "out.parquet", found.with_samples([A / 3, B]))
    for name in ("out.txt", "out.parquet"):
        again = sw.read(tmp_path / name)
        assert [(c.name, c.unit, c.fs) for c in again.channels] == [(c.name, c.unit, c.fs) for c in found.channels]
        assert again.start == found.start
        np.testing.assert_array_equal([c.samples for c in again.channels], [A / 3, B])


@pytest.mark.parametrize(
    "form",
    [
        "{d:%Y-%m-%dT%H:%M:%S.%f}",
        "{d:%d.%m.%Y %H:%M:%S.%f}",
        "{d:%m/%d/%Y %I:%M:%S.%f %p}",
        "{d:%d/%m/%y};{d:%H:%M:%S.%f}",
        "{d:%d-%b-%Y %H:%M:%S.%f}",
        "[{d:%H:%M:%S.%f %d/%m/%Y}]",
    ],
)
def test_dates_give_the_start(form, tmp_path):
    (tmp_path / "in.csv").write_text(rows(form + ";{a}"))
    found = sw.read(tmp_path / "in.csv")
    assert (found.start, found[0].fs, len(found.channels)) == (START, 100, 1)


def test_zones_and_epochs_give_the_instant(tmp_path):
    instant = START.replace(tzinfo=UTC)
    spellings = {
        "zone": lambda i: (START + timedelta(hours=1 + (i > 70), seconds=i)).isoformat() + f"+0{1 + (i > 70)}:00",
        "seconds": lambda i: instant.timestamp() + i,
        "nanoseconds": lambda i: (int(instant.timestamp()) + i) * 10**9,
    }
    for name, spell in spellings.items():
        (tmp_path / "in.csv").write_text("timestamp,a\n" + "".join(f"{spell(i)},{a}\n" for i, a in enumerate(A)))
        found = sw.read(tmp_path / "in.csv")
        assert (found.start, found[0].fs, len(found[0].samples)) == (instant, 1, N), name


def test_a_spreadsheets_serial_dates_are_days(tmp_path):
    (tmp_path / "in.csv").write_text("time,a\n" + "".join(f"{45376.5 + i / 86400},{a}\n" for i, a in enumerate(A)))
    found = sw.read(tmp_path / "in.csv")
    assert (found.start, found[0].fs) == (datetime(2024, 3, 25, 12), 1)


def test_a_date_that_reads_both_ways_is_not_guessed(tmp_path):
    (tmp_path / "in.csv").write_text(rows("01/02/2024 10:00:{t:05.2f},{a}"))
    found = sw.read(tmp_path / "in.csv")
    assert (found.start, found[0].fs) == (None, 100)
    assert "01/02/2024" in found.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_untouched_text_comes_back_byte_for_byte(encoding, tmp_path):
    text = "Messung Höhe\r\n\r\nZeit [s];U (µV);T (°C);\r\n" + rows("{t:.3f};{a:+.4E};{b};\r", comma=True) + "Ende\r\n"
    content = text.replace("\n0,500", "\n\r\n# Pause\r\n0,500").encode(encoding)
    (tmp_path / "in.csv").write_bytes(content)
    found = sw.read(tmp_path / "in.csv")
    assert [c.unit for c in found.channels] == ["µV", "°C"]
    sw.write(tmp_path / "out.csv", found)
    assert (tmp_path / "out.csv").read_bytes() == content


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Напряжение"), ("shift_jis", "電圧")])
def test_other_code_pages_keep_their_bytes_and_can_be_named(encoding, name, tmp_path):
    content = (f"t,{name}\n" + rows("{t},{a}")).encode(encoding)
    (tmp_path / "in.csv").write_bytes(content)
    sw.write(tmp_path / "out.csv", sw.read(tmp_path / "in.csv"))
    assert (tmp_path / "out.csv").read_bytes() == content
    assert sw.read(tmp_path / "in.csv", encoding=encoding)[0].name == name


@pytest.mark.parametrize(
    "mark", ["", "-", "NaN", "n/a", "#N/A", "#DIV/0!", "null", "OVER", "INF", "-inf", "1.#INF", "-1.#IND", "∞"]
)
@pytest.mark.parametrize("row", [0, 40, N - 1])
def test_a_missing_mark_is_a_gap(mark, row, tmp_path):
    (tmp_path / "in.csv").write_text(PLAIN.replace(f",{A[row]},", f",{mark},"))
    np.testing.assert_array_equal(sw.read(tmp_path / "in.csv")[0].samples, np.where(np.arange(N) == row, np.nan, A))


def test_a_row_of_empty_cells_keeps_its_place_where_there_is_no_axis(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n" + rows("{a},{b}").replace(f"{A[9]},{B[9]}", ","))
    assert np.flatnonzero(np.isnan(sw.read(tmp_path / "in.csv")[0].samples)).tolist() == [9]


def test_one_column_with_decimal_commas_is_not_split(tmp_path):
    (tmp_path / "in.csv").write_text(rows("{a}", comma=True))
    np.testing.assert_array_equal([c.samples for c in sw.read(tmp_path / "in.csv").channels], [A])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN.replace(f",{A[0]},", f",about {A[0]},"), "line 2 has 'about"),
        (PLAIN.replace(f",{A[70]},", ",1.2.3,"), "line 72 has '1.2.3' in column 'a'"),
        ("t,a\n" + rows("{t},{a} mV").replace(f"{A[70]} mV", "3 V"), "line 72 has '3 V'"),
        (PLAIN[: PLAIN.rindex(",")], "cut short in the middle of line 151"),
        ("20,5\n21,3\n19,8\n", "decimal comma or two numbers"),
        ("a\tb\n1,234\t7\n2,500\t3\n1,750\t9\n", "decimals or thousands"),
        ("t,a\n" + rows("{t},{a}") + "remark\n" * 40_000, "above or below its table"),
        (PLAIN.replace(f"0.7,{A[70]},", f"0.7;{A[70]};"), "line 72 has '0.7;"),
        (rows("{t:6.2f} {a:10.3f} {b:8.4f}").replace(f"{A[70]:10.3f}", " " * 10), "line 71 leaves a cell blank"),
        ("time,a\n", "no table of numbers"),
        ("time,note\n" + rows("{t},x"), "no column of numbers besides"),
        (PLAIN.replace("0.5,", "\0"), "line 52 holds a NUL"),
    ],
    ids=lambda value: value if len(value) < 45 else "",
)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    with pytest.raises(sw.InputError, match=cause):
        sw.read(tmp_path / "in.csv")


@pytest.mark.parametrize("above", ["", "Name,Test\nSample Rate,512 hertz\n\nLead,Lead I\nUnit,µV\n", "Unit,µV\n\n"])
@pytest.mark.parametrize("values", [A, A.round(2), np.abs(A)])
def test_one_column_with_decimal_commas_of_any_length(above, values, tmp_path):
    (tmp_path / "in.csv").write_text(above + "".join(f"{v:.10g}\n".replace(".", ",") for v in values), "utf-8")
    (channel,) = sw.read(tmp_path / "in.csv").channels
    np.testing.assert_array_equal(channel.samples, values)
    assert (channel.unit, channel.fs) == ("µV" if above else "", 512 if "Rate" in above else None)


@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize("titles", ["", "t,a,b\n", "t,a,b,c\n"])
@pytest.mark.parametrize("late", [3, 12, 100])
def test_a_column_that_starts_late_costs_no_row_and_no_title(late, titles, separator, tmp_path):
    lines = [line + f",{-A[i]}" * (i >= late) for i, line in enumerate(rows("{t},{a},{b}").split())]
    text = (titles + "\n".join(lines) + "\n").replace(",", separator)
    (tmp_path / "in.txt").write_text(text)
    found = sw.read(tmp_path / "in.txt")
    np.testing.assert_array_equal(
        [c.samples for c in found.channels], [A, B, np.where(np.arange(N) < late, np.nan, -A)]
    )
    assert [c.name for c in found.channels[:2]] == (["a", "b"] if titles else ["ch0", "ch1"])
    sw.write(tmp_path / "out.txt", found)
    assert (tmp_path / "out.txt").read_text() == text


def test_numbers_that_are_left_out_of_the_table_are_named(tmp_path):
    (tmp_path / "in.csv").write_text("150,2\n" + rows("{t},{a},{b}").replace("\n0.5,", ",7\n0.5,"))
    header, overfull, *_ = sw.read(tmp_path / "in.csv").notes
    assert (header[:7], overfull[:8]) == ("'150,2'", "Line 51 ")


def test_utf_16_with_no_mark_can_be_named(tmp_path):
    (tmp_path / "in.csv").write_text(PLAIN, "utf-16-le")
    with pytest.raises(sw.InputError, match="utf-16-le"):
        sw.read(tmp_path / "in.csv")
    np.testing.assert_array_equal(sw.read(tmp_path / "in.csv", encoding="utf-16-le")[0].samples, A)


def test_the_decimal_mark_can_be_given(tmp_path):
    (tmp_path / "in.csv").write_text("20,5\n21,3\n19,8\n")
    assert [c.samples.tolist() for c in sw.read(tmp_path / "in.csv", decimal=",").channels] == [[20.5, 21.3, 19.8]]
    assert [c.samples[0] for c in sw.read(tmp_path / "in.csv", decimal=".").channels] == [20, 5]


def test_a_long_file_is_read_between_its_header_and_its_footer(tmp_path):
    values = np.random.default_rng(2).normal(size=20_000)
    text = "Title\n\nt,a\n" + "".join(f"{i / 50},{value}\n" for i, value in enumerate(values)) + "\nEnd of data\n"
    (tmp_path / "in.csv").write_text(text)
    found = sw.read(tmp_path / "in.csv")
    np.testing.assert_array_equal(found[0].samples, values)
    sw.write(tmp_path / "out.csv", found)
    assert (tmp_path / "out.csv").read_text() == text


def test_labview_segments_are_joined(tmp_path):
    segment = (
        "Channels\t2\t\t\nSamples\t75\t75\t\nDate\t2024/03/25\t2024/03/25\t\nTime\t23:59:59\t23:59:59\t\n"
        "Y_Unit_Label\tmV\tV\t\nX0\t0,0\t0,0\t\nDelta_X\t1,0E-2\t1,0E-2\t\n***End_of_Header***\t\t\t\nX_Value\ta\tb\tComment\n"
    )
    lines = rows("\t{a}\t{b}", comma=True).splitlines(keepends=True)
    top = "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\n***End_of_Header***\t\n\t\n"
    (tmp_path / "in.lvm").write_text(top + segment + "".join(lines[:75]) + "\t\n" + segment + "".join(lines[75:]))
    sw.write(tmp_path / "out.csv", sw.read(tmp_path / "in.lvm"))
    for name in ("in.lvm", "out.csv"):
        found = sw.read(tmp_path / name)
        assert ([(c.name, c.unit) for c in found.channels], found[0].fs, found.start) == (TITLED, 100, START)
        np.testing.assert_array_equal([c.samples for c in found.channels], [A, B])
