import pytest

from buildrec_ros.errors import InputError
from buildrec_ros.sources import tables
from buildrec_ros.sources.tables import Table


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return Table(path, ["image"]).rows

    return read


@pytest.mark.parametrize(
    "text",
    [
        "image,landmark,x\na b.jpg,007,-1.5\n",
        "image;landmark;x\r\na b.jpg;007;-1,5\r\n",
        "image\tlandmark\tx\ra b.jpg\t007\t\N{MINUS SIGN}1.5",
        '\ufeff"Image", LANDMARK , X\n"a b.jpg", "007", "-1,5" \n',
        "Survey of May, image list\n\nsep=;\nimage;landmark;x;;\n;;;;\na b.jpg;007;-15E-1;;\n\n",
        "# image,landmark,x\na b.jpg,007,-1.5\nimage,landmark,x\n",
        ",x,landmark,image,note\n0,-1.5,007,a b.jpg\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    (row,) = read(text)
    assert (row.text("image"), row.text("landmark"), row.number("x")) == ("a b.jpg", "007", -1.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["é", "Église Saint-Étienne", "Straße", "São_João", "Åre €"])
def test_accents_survive_each_encoding(read, encoding, name):
    assert read(f"image,landmark\na.jpg,{name}\n", encoding)[0].text("landmark") == name


@pytest.mark.parametrize("name", ["Кремль", "東京駅", "č", "ÄÖÜ§§§±", "🏛"])
def test_utf8_is_never_taken_for_another_encoding(read, name):
    assert read(f"image\n{name}\n")[0].text("image") == name


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        ("1.234;0.5", 1.234),
        ("1,234;0,5", 1.234),
        ("1.234,5;0,5", 1234.5),
        ("1,234.5;0.5", 1234.5),
        ("1\N{NO-BREAK SPACE}234,5;0,5", 1234.5),
        ("1'234;0.5", 1234),
    ],
)
def test_the_other_numbers_settle_which_mark_is_decimal(read, cells, value):
    assert read(f"image;x;y\na;{cells}")[0].number("x") == value


@pytest.mark.parametrize("text", ["image;x;y\na;1.234;0,5", 'image,x,y\na,"1,234",2'])
def test_a_number_that_may_hold_a_thousands_separator_is_refused(read, text):
    with pytest.raises(InputError, match=r"line 2: x is '1.234', which may be 1234"):
        read(text)[0].number("x")


@pytest.mark.parametrize("cell", ["nan", "inf", "1e999", "1_0", "3 m", "#N/A", "1.2.3", "2²"])
def test_what_is_not_a_finite_number_names_its_line_and_column(read, cell):
    with pytest.raises(InputError, match=r"table.csv, line 4: x is .* not a number"):
        read(f"title\nimage,x\n\na,{cell}")[0].number("x")


def test_numbers_that_belong_together_are_all_there_or_all_empty(read):
    full, empty, half = read("image,x,y\na,1,2\nb,,\nc,1,")
    assert (full.numbers("x", "y"), empty.numbers("x", "y")) == ((1, 2), None)
    with pytest.raises(InputError, match="line 4: y is empty"):
        half.numbers("x", "y")
    with pytest.raises(InputError, match="line 2: there is no column 'z'"):
        full.numbers("x", "z")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("image,x\n", "no rows"),
        ("file,x\na,1", "line 1: there is no column 'image'"),
        ("image,x,X\na,1,2", "column 'x' appears twice"),
        ("image,x\na,1,5", "line 2: it has 3 cells"),
        ('image,x\n"a,1\nb,2\n', "line 2: check its quotes"),
        (b"PK\x03\x04\x14\x00\x06\x00\x08\x00\x00\x00!\x00", "not a text file"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("last", "rows"),
    [("Total;3,5;", 2), ("SUM:;;", 2), ("Total;7;", 3), ("Total;;Garage", 3), ("c;3,5;", 3)],
)
def test_a_last_row_is_passed_over_only_if_it_holds_the_totals(read, last, rows):
    assert len(read(f"image;x;name\na;1,5;Mill\nb;2;\n{last}\n")) == rows


def test_a_table_past_the_limits_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 2)
    for text in "image,x\na,1\nb,2", "image" + 1_100_001 * "\n", "image" + 70_000 * ",":
        with pytest.raises(InputError, match=r"limit of [\d,]+ (cells|lines|characters)"):
            read(text)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**34)
    with pytest.raises(InputError, match="limit of 128 MiB"):
        Table(tmp_path / "huge.csv", ["image"])
