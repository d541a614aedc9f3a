"""HTML from text. Everything is escaped here, so that no label can become markup."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from importlib import resources
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from onebit.plot.style import INK

PICTURE_SIZE, DOTS_PER_INCH = (4.6, 3.8), 170
LONGEST_TEXT = 120  # of a cell, so that no label can make the page large
# Text stays text, so that the browser finds a font for any script.
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "onebit",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Markup(str):
    """Text that is already HTML."""


def tag(name: str, /, *children: object, **attributes: str) -> Markup:
    """A trailing underscore lets an attribute be named like a keyword."""
    opening = "".join(
        f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items()
    )
    inner = "".join(
        child if isinstance(child, Markup) else html.escape(str(child)) for child in children
    )
    return Markup(f"<{name}{opening}>{inner}</{name}>" if children else f"<{name}{opening}>")


def table(header: Sequence[str], lines: Iterable[Sequence[object]], *, words: int) -> Markup:
    """The first `words` columns hold words, and the rest numbers."""

    def line(cell: str, texts: Sequence[object]) -> Markup:
        kinds = ["word"] * words + ["number"] * (len(texts) - words)
        return tag(
            "tr",
            *(
                tag(cell, shortened(text), class_=kind)
                for text, kind in zip(texts, kinds, strict=True)
            ),
        )

    body = tag("tbody", "", *(line("td", texts) for texts in lines))
    return tag("div", tag("table", tag("thead", line("th", header)), body), class_="table")


def shortened(value: object, longest: int = LONGEST_TEXT) -> str:
    text = str(value)
    return text if len(text) <= longest else text[: longest - 1] + "\N{HORIZONTAL ELLIPSIS}"


def picture(title: str, caption: str, draw: Callable[[Axes], object]) -> Markup:
    """As an image, in which a browser runs nothing."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(PICTURE_SIZE, layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(
            buffer,
            format="svg",
            dpi=DOTS_PER_INCH,
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    source = "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
    return tag(
        "figure", tag("h3", title), tag("img", src=source, alt=title), tag("figcaption", caption)
    )


def document(title: str, *body: Markup) -> str:
    style = Markup((resources.files("onebit.report") / "style.css").read_text("utf-8"))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", content=POLICY, **{"http-equiv": "Content-Security-Policy"}),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", style),
    )
    return "<!doctype html>\n" + tag("html", head, tag("body", tag("main", *body)), lang="en")
