import base64
import itertools
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import onebit
from onebit.analysis.residuals import surprises

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=http://x onerror=y>',
    r"$\frac{a$",
    "\x01日本語",
    "_x",
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))
        images = (link.partition(",")[2] for link in self.links if link.startswith("data:image"))
        self.pictures = [ElementTree.fromstring(base64.b64decode(image)) for image in images]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text + "\n"


def test_labels_stay_text_and_nothing_is_fetched(run, tmp_path):
    data, _ = onebit.datasets.simulate((40, 30), rank=2, observed=0.9, scale=4)
    names = np.array([f"{label}{at}" for at in range(8) for label in HOSTILE], object)
    frame = pd.DataFrame({"row": names[data.rows], "col": names[data.cols], "y": data.y})
    frame.to_csv("a.csv", index=False)
    result = run("report", "a.csv", "-o", "a.html", "--title", HOSTILE[0])
    page = Page(tmp_path / "a.html")
    assert (result.status, "Warning" in result.err) == (0, False)
    assert "script" not in page.tags
    assert all(link.startswith("data:") for link in page.links)
    assert page.text.count(HOSTILE[0]) > 2
    assert len(page.pictures) == 7
    drawn = "".join(text for picture in page.pictures for text in picture.itertext())
    assert all(label[:8] in drawn for label in HOSTILE[:3])
    assert not any(
        element.tag.endswith("script") for picture in page.pictures for element in picture.iter()
    )
    scores = run("evaluate", "a.csv").out
    assert all(number in page.text for number in re.findall(r"0\.\d{4}", scores))


@pytest.mark.parametrize(
    ("shape", "rank", "method"),
    [
        ((200, 100), 0, onebit.Bayesian()),
        ((200, 100), 1, onebit.SquaredLoss(0.002)),
        ((1, 60), 0, onebit.Bayesian()),
        ((60, 1), 0, onebit.Bayesian()),
    ],
)
def test_a_table_with_little_in_it_gets_an_honest_page(tmp_path, shape, rank, method):
    onebit.write_report(onebit.datasets.simulate(shape, rank, 0.8)[0], tmp_path / "a", method)
    page = Page(tmp_path / "a")
    assert ("finds real structure" in page.text) == (rank > 0)
    assert not re.search(r"\bnan\b", page.text)
    assert len(page.pictures) >= 5


def test_the_page_stays_small(tmp_path):
    data, _ = onebit.datasets.simulate((25_000, 25_000), rank=2, observed=0.002, scale=3)
    names = np.array([f"{at}{'&' * 500}" for at in range(25_000)], object)
    labelled = onebit.Observations(names[data.rows], names[data.cols], data.y)
    onebit.write_report(labelled, tmp_path / "a", title="&" * 10**7, source="&" * 10**7)
    assert (tmp_path / "a").stat().st_size < 3e6


def test_planted_errors_are_the_most_surprising():
    data, truth = onebit.datasets.simulate((300, 200), rank=2, observed=0.5, scale=4)
    wrong = np.argsort(-abs(truth.latent(data.rows, data.cols)))[100:2100:200]
    y = data.y.copy()
    y[wrong] ^= 1
    flawed = onebit.Observations(data.rows, data.cols, y)
    found = surprises(onebit.fit(flawed), flawed, 15)
    listed = set(zip(found.row, found.col, strict=True))
    assert len(listed.intersection(zip(data.rows[wrong], data.cols[wrong], strict=True))) >= 8

    row, col, answer, chance = found.iloc[5]
    kept = (data.rows != row) | (data.cols != col)
    without = onebit.fit(onebit.Observations(data.rows[kept], data.cols[kept], y[kept]))
    left_out, fitted = (
        abs(1 - answer - each.predict(row, col)) for each in (without, onebit.fit(flawed))
    )
    assert left_out / 2 < chance < fitted / 1.5


@pytest.fixture(scope="module")
def senate():
    data = onebit.datasets.senate()
    return data, onebit.fit(data), onebit.ideal_points(data)


def new_axes(size=(4.6, 3.8)):
    return Figure(size, layout="constrained").add_subplot()


@pytest.mark.parametrize("size", [(4, 3), (8, 10)])
def test_names_do_not_overlap(senate, size):
    _, model, scaled = senate
    on_map = onebit.plot.factor_map(model, new_axes(size)).texts
    in_order = onebit.plot.ideal_points(scaled, new_axes(size)).get_yticklabels()
    for texts in on_map, in_order:
        texts[0].figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in texts]
        assert len(boxes) >= 4
        assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_pictures_show_the_numbers(senate):
    data, model, scaled = senate
    ax = new_axes()
    assert onebit.plot.convergence(model, ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.diagnostics.history)
    predicted, real = onebit.plot.calibration(model, data, new_axes()).lines[1].get_data()
    assert abs(predicted - real).mean() == pytest.approx(
        onebit.evaluate(model, data).calibration_error
    )

    wide = (
        data.to_frame()
        .pivot(index="row", columns="col", values="y")
        .iloc[:, -300:]
        .dropna(how="all")
    )
    small = onebit.fit(wide)
    order = (
        table().factor1.sort_values(kind="stable").index
        for table in (small.row_table, small.col_table)
    )
    image = onebit.plot.sorted_table(small, wide, new_axes()).images[0].get_array()
    np.testing.assert_array_equal(image.filled(np.nan), wide.loc[tuple(order)])

    latent = small.latent(wide.index.to_numpy()[:, None], wide.columns.to_numpy())
    latent = latent - latent.mean(axis=0) - latent.mean(axis=1, keepdims=True)
    sizes = np.linalg.svdvals(latent - latent.mean())[: small.rank] / np.sqrt(latent.size)
    bars = onebit.plot.strengths(small, new_axes()).patches[2:]
    np.testing.assert_allclose([bar.get_height() for bar in bars], sizes, atol=1e-4)

    along, chance = onebit.plot.item_curves(scaled, ["2-1"], new_axes()).lines[-1].get_data()
    assert np.interp(scaled.votes.cut1["2-1"], along, chance) == pytest.approx(0.5, abs=0.01)


def test_a_notebook_gets_a_table_in_which_names_stay_text(planted):
    sizes = pd.DataFrame({HOSTILE[0]: np.asarray(planted[1]).mean(axis=1)})
    shown = onebit.fit(planted[0], row_features=sizes)._repr_html_()
    assert "300 rows x 200 columns" in shown
    assert "&lt;script&gt;" in shown
