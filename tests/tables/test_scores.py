import pytest

from vultus.errors import InputError
from vultus.tables.foreign_scores import with_impostors, with_true_pairs
from vultus.tables.scores import mated, open_scores

EXPECTED = [(0.9, True), (0.25, False), (None, False), (0.75, True)]
BOB_4 = "a a p1 0.9\nb a p1 0.25\na b p2 nan\nb b p2 0.75\n"
BOB_2 = "1 0.9\n-1 0.25\n-1 nan\n1 0.75\n"
MATRIX = ",a,b\na,0.9,0.25\nb,,0.75\n"


def rows(table):
    read = table.read()
    return list(zip(read.numbers("score"), mated(read), strict=True))


@pytest.fixture
def file(tmp_path):
    def write(text, name="scores.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "Mated,Score\nTRUE,0.9\nFALSE,0.25\nFALSE,\nTRUE,0.75\n",
        "mated score\n" + BOB_2,
        "probe_subject_id,probe_key,bio_ref_subject_id,score\na,p1,a,0.9\na,p1,b,0.25\nb,p2,a,nan\nb,p2,b,0.75",
        BOB_4,
        "# claimed, real, label and value\n" + BOB_4,
        BOB_4.replace(" ", "   "),
        BOB_4.replace(" ", ","),
        BOB_4.replace(" ", ";").replace(".", ","),
        BOB_4.replace("a", "1").replace("n1n", "nan").replace("b", "2").replace("p", ""),
        BOB_4.replace("a a", "a m1 a").replace("b a", "b m2 a").replace("a b", "a m1 b").replace("b b", "b m2 b"),
        BOB_2,
        BOB_2.replace(" ", ","),
        BOB_2.replace(" ", "\t").replace(".", ","),
        BOB_2.replace(" ", ";").replace(".", ","),
        MATRIX,
        "subject" + MATRIX,
        "id" + MATRIX.replace("a", "001").replace("b", "002"),
        "Matcher C\n\n" + MATRIX.replace(",", ";").replace(".", ","),
        MATRIX.replace(",", "\t").replace("a", "001").replace("b", "002"),
    ],
)
def test_every_form_gives_the_same_rows(file, text):
    assert rows(open_scores(file(text))) == EXPECTED


def test_a_matrix_whose_first_rows_end_in_failures(file):
    table = open_scores(file(",a,b,c\na,0.9,0.1,\nb,0.2,0.8,\n"))
    assert [score for score, _ in rows(table)] == [0.9, 0.1, None, 0.2, 0.8, None]


@pytest.mark.parametrize("genuine", [" 3\n 2.5\n", "q1 t1 3\nq2 t2 2.5\n", "score\n3\n2,5\n"])
def test_pyeer_files(file, genuine):
    files = file(genuine), file("2\n0\n1\n", "impostors.txt")
    start = [(3, True), (2.5, True)]
    assert rows(with_impostors(*files)) == [*start, (2, False), (0, False), (1, False)]
    assert rows(with_impostors(*files, histogram=True)) == [*start, (0, False), (0, False), (2, False)]


def test_pyeer_true_pairs(file):
    table = open_scores(file("q1 t1 0.9\nq1 t2 0.25\nq2 t1 nan\nq2 t2 0.75\n"))
    assert rows(with_true_pairs(table, file("q1 t1\nq2 t2\n", "true.txt"))) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 1\nAnn 1 2\nAnn 1 Cy 1\n", "compare --pairs"),
        ("mated,similarity\ntrue,0.5\n", "no column named score"),
        ("label,similarity\n1,0.5\n0,0.2\n", "no column named score"),
        (BOB_4.replace("0.25", "high"), "row 2, column score"),
        (BOB_4.replace("0.9", "high"), "row 1, column score|no column named score"),
        (BOB_4.replace("b a p1", "a p1"), "row 2"),
        (MATRIX + "Total,0.9,1\n", "row 4, column 1: 'Total'"),
        (MATRIX.replace(",b", ",B"), "row 3, column 1: .*letter case"),
        (MATRIX.replace("0.75", "high"), "row 3, column 3"),
    ],
)
def test_refusals(file, text, cause):
    with pytest.raises(InputError, match=cause):
        rows(open_scores(file(text)))


def test_a_bad_first_score_is_not_taken_for_a_header(file):
    with pytest.raises(InputError, match="row 1"):
        with_impostors(file("0.9x\n0.8\n"), file("0.1\n", "impostors.txt"))
