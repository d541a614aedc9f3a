import gzip

import pytest

import onebit

LONG = "who,what,agrees\nann,q1,1\nann,q2,0\nbob,q1,0\nbob,q3,1\ncy,q2,1\n"
WIDE = "who,q1,q2,q3\nann,1,0,\nbob,0,,1\ncy,,1,\n"
CLEAN = [("ann", "q1", 1), ("ann", "q2", 0), ("bob", "q1", 0), ("bob", "q3", 1), ("cy", "q2", 1)]


def triples(data):
    return sorted(zip(data.rows.tolist(), data.cols.tolist(), data.y.tolist(), strict=True))


RESAVINGS = {
    "as it is": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "double colons": lambda text: text.replace(",", "::"),
    "pipes": lambda text: text.replace(",", "|"),
    "padded fields": lambda text: text.replace(",", " , "),
    "quoted fields": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "padded quotes": lambda text: '"' + text.replace(",", '" , "').replace("\n", '"\n"')[:-1],
    "a title": lambda text: (
        "Survey of May, second wave\n\n" + text if "q3\n" in text else "Survey\n" + text
    ),
    "a padded title": lambda text: "Survey of May" + "," * text.split()[0].count(",") + "\n" + text,
    "a title of one word": lambda text: "Results" + "," * text.split()[0].count(",") + "\n" + text,
    "Excel's separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "lines of spaces": lambda text: text.replace("\n", "\n  \n"),
    "lines of separators": lambda text: text + ("," * text.split()[0].count(",") + "\n") * 2,
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "one trailing separator": lambda text: text.replace("\nbob", ",\nbob", 1),
    "a byte order mark": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2).replace("\ncy", "\rcy"),
    "no last line end": lambda text: text[:-1],
    "floats": lambda text: text.replace(",1", ",1.0").replace(",0", ",0.0"),
    "decimal commas": lambda text: (
        text.replace(",", ";").replace(";1", ";1,0").replace(";0", ";0,0")
    ),
    "words": lambda text: text.replace(",1", ",Yes ").replace(",0", ",NO"),
    "signs": lambda text: text.replace(",1", ",+1").replace(",0", ",-1"),
}


@pytest.mark.parametrize("text", [LONG, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("resaving", RESAVINGS)
def test_a_resaved_file_gives_the_clean_result(read, write, text, resaving):
    data = read(write(RESAVINGS[resaving](text)))
    assert (data.shape, triples(data)) == ((3, 3), CLEAN)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG.split("\n", 1)[1], {}),
        (LONG.replace(",", "   "), {}),
        (LONG.replace("agrees", "y"), {}),
        ("y,item,user\n1,q1,ann\n0,q2,ann\n0,q1,bob\n1,q3,bob\n1,q2,cy\n", {}),
        (LONG.replace("\n", ",note\n"), {"row": "who", "col": "what", "value": "agrees"}),
        (LONG.replace("\n", ",note\n"), {"row": 0, "col": 1, "value": 2}),
        (WIDE.replace("who", ""), {}),
        (WIDE.replace("who", "item").replace("\nann", "\nuser,,,\nann"), {}),
        (
            "id,user,item,rating\n1,ann,q1,5\n2,ann,q2,1\n3,bob,q1,2\n4,bob,q3,4\n5,cy,q2,4\n",
            {"threshold": 4},
        ),
        ('"q1" "q2" "q3"\n"ann" 1 0 NA\n"bob" 0 NA 1\n"cy" NA 1 NA\n', {}),
        (WIDE.replace("\n", ",note\n"), {"ignore": "note"}),
        (WIDE.replace("\n", ",note\n"), {"value": ["q1", "q2", "q3"]}),
        ("q1,q2,q3,user\n1,0,,ann\n0,,1,bob\n,1,,cy\n", {}),
        (LONG.replace(",1", ",\uff11"), {}),
        ("q1,q2,q3,who\n1,0,,ann\n0,,1,bob\n,1,,cy\n", {"row": "who"}),
        ("who,q1,q2,q3\nann,5,2,0\nbob,3,0,4\ncy,0,4,0\n", {"threshold": 4, "missing": [0]}),
    ],
)
def test_other_layouts_give_the_clean_result(read, write, text, options):
    assert triples(read(write(text), **options)) == CLEAN


def test_gzip_and_other_encodings(read, write):
    assert triples(read(write(gzip.compress(LONG.encode()), "a.csv.gz"))) == CLEAN
    for encoding in "cp1252", "utf-16":
        path = write(LONG.replace("cy", "cé"), encoding=encoding)
        with read.refuses("`encoding`"):
            read(path)
        assert read(path, encoding=encoding).row_labels[2] == "cé"


def test_a_path_is_never_a_pattern(read, write):
    write(WIDE.replace("1,0", "0,0"), "a1.csv")
    assert triples(read(write(WIDE, "a[1].csv"))) == CLEAN


def test_a_bare_matrix_is_labelled_by_position(read, write):
    data = read(write("1,0,,1\n,,,\n0,1,1,0\n"))
    assert (data.shape, triples(data)[:4]) == ((3, 4), [(0, 0, 1), (0, 1, 0), (0, 3, 1), (2, 0, 0)])


def test_ratings_with_a_timestamp_need_only_a_threshold(read, write):
    path = write("196\t242\t3\t881250949\n186\t302\t4\t891717742\n22\t242\t5\t878887116\n")
    assert triples(read(path, threshold=4)) == [(22, 242, 1), (186, 302, 1), (196, 242, 0)]


def test_labels_of_several_columns_and_weights(read, write):
    path = write("term,roll,member,cast,n\n1,1,a,1,2\n2,1,a,6,0.5\n2,1,b,9,\n")
    options = {"row": "member", "value": "cast", "yes": [1], "no": [6], "missing": [9]}
    data = read(path, col=["term", "roll"], weight="n", **options)
    assert (data.shape, triples(data)) == ((2, 2), [("a", "1/1", 1), ("a", "2/1", 0)])
    assert data.weight.tolist() == [2, 0.5]
    with read.refuses("duplicates"):
        read(path, col="roll", **options)


def test_awkward_labels_stay_distinct_through_a_saved_model(read, write, tmp_path):
    names = ["007", "7", "NA", "9007199254740993", "9007199254740992", "Zoë", "東京"]
    lines = "".join(
        f"{name},{col}.0,{at % 2}\n" for at, name in enumerate(names) for col in (14226, 5)
    )
    onebit.fit(read(write("row,col,y\n" + lines))).save(tmp_path / "m")
    model = onebit.load(tmp_path / "m")
    assert sorted(model.complete().index) == sorted(names)
    assert (model.predict(names, 14226) > 0.5).tolist() == [at % 2 == 1 for at in range(7)]
    assert model.predict(2**53 + 1, "14226.0") == model.predict("9007199254740993", 14226)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("who,what,agrees\n", {}, "no answers"),
        ("who,q1,q2\nann,1,0\nbob,0,1\ncy,1,1\n", {}, '`layout="long"`'),
        ("a,b,c,d\n1,x,p,1\n1,x,q,0\n2,y,p,1\n", {}, "name `row`, `col` and `value`"),
        (LONG, {"row": "person"}, "no column 'person'"),
        (LONG + "cy,q3", {}, "Line 7 .* 2 field"),
        (LONG + "cy,q3,1,0\n" + LONG[16:] * 100, {}, "Line 7|line 7"),
        (LONG + '"cy,q3,1\n', {}, "quote"),
        (LONG.replace("bob,q1", 'bob,"q1').replace("cy,q2", 'cy,"q2"'), {}, "quote.* line 4 "),
        (LONG.replace("q3", '"q" 3'), {}, "quote.* line 5 "),
        ("u;i;plays\na;x;1.250\na;z;3\nb;x;12,5\n", {"threshold": 10}, "whether '1.250'"),
        (
            "u,a,b,All\nx,5,3,4\nz,1,,1\nAll,3,3,3\n",
            {"threshold": 4},
            "'All', looks like a summary",
        ),
        (
            ",user,a,b\n0,7,5,\n1,8,1,4\n",
            {"threshold": 4, "layout": "wide"},
            "'user' looks like labels",
        ),
        ("ann,1,0\nbob,0,1,1\ncy,1,1,0\ndi,0,0,1\n", {}, "Line 1 .* 3 field"),
        (LONG + ",q3,1\n", {}, "Line 7 .* no label"),
        ("Title\n\n" + LONG + "cy,q3,maybe\n", {}, r"'maybe' in row 'cy', column 'q3' \(line 9 "),
        (LONG.split("\n", 1)[1].replace("q1,1", "q1,maybe"), {}, r"'maybe' .*line 1 "),
        (WIDE + "Total,1,1,1\n", {}, "'Total', looks like a summary"),
        (WIDE.replace("q3", "q2").replace("0,,1", "0,1,1"), {}, "headed 'q2'"),
        ("user,item,y\n", {}, "no answers"),
        ("row,col,y\na,x,1\na,y,0\nb,x,-1\n", {}, r"-1 \(1\), 0 \(1\), 1 \(1\)"),
        ("row,col,y\na,x,1\na,y,2\nb,x,2\n", {}, r"1 \(1\), 2 \(2\)"),
        ("row,col,y\na,x,1\na,y,2\nb,x,3\n", {"yes": [1], "no": [2]}, r"whether 3 .*3 \(1\)"),
        (LONG + "ann,q1,0\n", {}, '1 of the values repeat.*`duplicates="keep"`'),
        (
            LONG.replace("\n", ",x\n").replace("bob,q1,0,x", 'bob,q1,0,"x'),
            {"row": 0, "col": 1, "value": 2},
            "quote",
        ),
        (",id,a,b,c\n0,1,5,,2\n1,2,,4,1\n2,3,3,5,\n", {"threshold": 4}, "`ignore`"),
        ("name,grade,a,b,c\nann,9,5,,2\nbob,8,,4,1\ncy,7,3,5,5\n", {"threshold": 4}, "`ignore`"),
        ("who,party,a,b\nann,D,Y,N\nbob,R,N,\n", {"layout": "wide"}, "'party'.*`ignore`"),
        ("5,0,3,1\n0,4,2,0\n", {"threshold": 4}, "missing"),
    ],
)
def test_a_doubtful_file_names_its_cause(read, write, text, options, message):
    with read.refuses(message):
        read(write(text), **options)


def test_a_fault_at_the_end_of_a_large_file_is_placed(read, write):
    text = "row,col,y\n" + "".join(f"{at // 1000},{at % 1000},{at % 2}\n" for at in range(999_998))
    with read.refuses(r"whether 7 .*line 1,000,000 "):
        read(write(text + "999,999,7\n"))
    packed = gzip.compress(text.encode(), 1)
    with read.refuses("ended before"):
        read(write(packed[: len(packed) // 2], "cut.csv.gz"))


def test_labels_that_look_like_positions_are_not(read, write):
    model = onebit.fit(read(write("row,col,y\n10,a,1\n20,b,0\n30,a,0\n")))
    with pytest.raises(onebit.InputError, match="no row labelled 0"):
        model.predict(0, "a")


def test_an_accent_is_found_in_either_spelling(read, write):
    labels = read(write(LONG.replace("cy", "ce\u0301"))).row_labels
    assert (labels[2], labels.find("c\xe9")) == ("ce\u0301", 2)


def test_labels_that_look_the_same_are_one(read, write):
    text = "row,col,y\nA\xa0B,x,1\nA B,z,0\nc\xe9,x,1\nce\u0301,z,1\nD\xa0E,x,0\n"
    assert read(write(text)).row_labels.values.tolist() == ["A B", "D\xa0E", "c\xe9"]


def test_a_quote_inside_a_bare_label_is_text(read, write):
    data = read(write('row,col,y\n5" disk,x,1\n"say ""hi""",x,0\n7" disk,z,1\n'))
    assert data.row_labels.values.tolist() == ['5" disk', '7" disk', 'say "hi"']


def test_a_quoted_label_keeps_its_separator_and_line_end(read, write):
    data = read(write('row::col::y\n"a::b"::x::1\n"two\nlines"::x::0\nc::y::1\n'))
    assert data.row_labels.values.tolist() == ["a::b", "c", "two\nlines"]


def test_a_click_log_is_read_and_scored_but_not_fitted(write, model):
    clicks = onebit.read(write("row,col,y\n" + "".join(f"{at},{at},1\n" for at in range(20))))
    assert onebit.evaluate(model, clicks).log_loss > 0
    with pytest.raises(onebit.InputError, match="noes are needed"):
        onebit.fit(clicks)


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("u.data", {"threshold": 4}, (943, 1682, 55_375, 44_625)),
        ("ratings.dat", {"threshold": 4}, (2625, 1771, 2865, 2135)),
        ("soc-sign-bitcoinotc.csv", {"threshold": 1}, (4814, 5858, 32_029, 3563)),
        (
            "S117_votes.csv",
            {"row": "icpsr", "col": "rollnumber", "value": "cast_code"}
            | {"yes": [1, 2, 3], "no": [4, 5, 6], "missing": [0, 7, 8, 9]},
            (104, 949, 55_542, 35_995),
        ),
        ("polis-votes.csv", {"missing": [0], "duplicates": "keep"}, (204, 50, 2689, 1957)),
        (
            "polis-participants-votes.csv",
            {
                "missing": [0],
                "ignore": ["group-id", "n-comments", "n-votes", "n-agree", "n-disagree"],
            },
            (204, 50, 2685, 1952),
        ),
        ("tox21.csv.gz", {"row": "mol_id", "ignore": "smiles"}, (8014, 12, 5957, 73_616)),
        ("coat-train.ascii", {"threshold": 4, "missing": [0]}, (290, 300, 1905, 5055)),
        ("responses.jsonl", {}, (134, 500, 34_485, 32_515)),
    ],
)
def test_files_as_their_publishers_ship_them(read, shared, name, options, counts):
    data = read(shared / "data/raw" / name, **options)
    assert (*data.shape, data.y.sum(), len(data) - data.y.sum()) == counts
