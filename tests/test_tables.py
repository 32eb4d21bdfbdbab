import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omg.data.keyed import check_output, read_keyed
from omg.data.table import write_table
from omg.errors import OmgError

CLEAN = "id,arousal,valence\n007,0.5,-0.25\nNA,1,\n"
TARGETS = ["arousal", "valence"]
EXPECTED = pd.DataFrame(
    [[0.5, -0.25], [1, None]], pd.Index(["007", "NA"], name="id"), TARGETS, float
)


def read(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_keyed(path, TARGETS)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "Ratings, round 2\n\n ID , Arousal,VALENCE\n,,\n 007 ,5e-1,\N{MINUS SIGN}0.25\nNA,1,n/a",
    ],
)
def test_dialects_read_alike(tmp_path, text):
    pd.testing.assert_frame_equal(read(tmp_path, text), EXPECTED)


def test_xlsx_reads_alike(tmp_path):
    EXPECTED.to_excel(tmp_path / "table.xlsx", startrow=2)
    pd.testing.assert_frame_equal(read_keyed(tmp_path / "table.xlsx", TARGETS), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "007,0,0\n", "row 4: '007' is also in row 2"),
        (CLEAN + "x,high,0\n", "row 4: arousal 'high' is not a number"),
        (CLEAN + "x,inf,0\n", "row 4: arousal 'inf' is not a number"),
        (CLEAN + "x,0,5,0,1\n", "row 4: 5 cells under 3 column names"),
        (CLEAN + 'x,"1,250",0\n', "decimals or thousands"),
        (CLEAN + '"x,0,0\n', "cannot be read as a table"),
        (CLEAN.replace("valence", "v"), "no column 'valence'"),
        (CLEAN.replace("NA", "é").encode("latin-1"), "not UTF-8"),
        ("", "no rows"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(OmgError, match=message):
        read(tmp_path, text)


NAMES = st.text("ab=+-@'\",;é (", min_size=1).map(str.strip).filter(bool)


@given(st.dictionaries(NAMES, st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_what_is_written_reads_back_exactly(tmp_path_factory, values):
    frame = pd.Series(values).rename_axis("id").to_frame("arousal")
    write_table(frame, path := tmp_path_factory.getbasetemp() / "round.csv")
    pd.testing.assert_frame_equal(read_keyed(path, ["arousal"]), frame, check_exact=True)


def test_ids_stay_text_in_a_spreadsheet(tmp_path):
    write_table(pd.DataFrame({"y": [-1.0]}, pd.Index(["=1+1"], name="id")), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "id,y\n'=1+1,-1.0\n"


@pytest.mark.parametrize(("space", "end", "suffix"), [("\t", "\r", ".mp4"), (" ", "\n", "")])
def test_mediaeval_files_have_no_header_and_valence_first(tmp_path, space, end, suffix):
    rows = [space.join([f"MEDIAEVAL16_0000{n}{suffix}", "2.5", f"{n}"]) for n in (1, 2)]
    table = read(tmp_path, end.join(rows))
    assert table.loc["MEDIAEVAL16_00002.mp4"].to_dict() == {"arousal": 2, "valence": 2.5}


def test_an_output_replaces_only_predictions(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(CLEAN)
    check_output(path, [], TARGETS)
    with pytest.raises(OmgError, match="also an input"):
        check_output(path, [path], TARGETS)
    path.write_text("id,path,arousal,valence\n")
    with pytest.raises(OmgError, match="holds other data"):
        check_output(path, [], TARGETS)
