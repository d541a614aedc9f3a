"""The options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import typer

METHODS = (
    *("bayesian", "rank-constrained", "nuclear-penalized"),
    *("nuclear-constrained", "max-norm", "squared-loss"),
)

DataFiles: TypeAlias = Annotated[
    list[Path],
    typer.Argument(help="Long or wide tables of answers, or a pattern. - is standard input."),
]
Output: TypeAlias = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .csv or .parquet file, or standard output.")
]
SavedModel: TypeAlias = Annotated[Path, typer.Argument(help="A file from `onebit fit`.")]
NewModel: TypeAlias = Annotated[
    Path, typer.Option("--output", "-o", help="The model file to write.")
]
Members: TypeAlias = Annotated[
    Path | None, typer.Option(help="The rows' names and parties, such as S117_members.csv.")
]
Start: TypeAlias = Annotated[
    Path | None, typer.Option(help="An earlier model to go on from.", rich_help_panel="Fitting")
]


def _option(panel: str, text: str, *flags: str, **settings: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel=panel, **settings)


_reading = functools.partial(_option, "Reading")
_fitting = functools.partial(_option, "Fitting")
_features = functools.partial(_option, "Side features")
_published = functools.partial(_option, "Published methods")


@dataclass(frozen=True)
class PairOptions:
    """Where the labels are in a file."""

    row: Annotated[str | None, _reading("Column(s) of row labels: names, or numbers from 0.")] = (
        None
    )
    col: Annotated[str | None, _reading("Column(s) of column labels, in a long table.")] = None
    header: Annotated[
        bool | None, _reading("Whether the first line is a header.", "--header/--no-header")
    ] = None
    encoding: Annotated[str | None, _reading("For text that is not UTF-8, such as cp1252.")] = None
    sheet: Annotated[str | None, _reading("Of a spreadsheet, if it has several.")] = None


@dataclass(frozen=True)
class ReadOptions(PairOptions):
    """The arguments of `onebit.read`."""

    value: Annotated[str | None, _reading("Column of answers, or a wide table's columns.")] = None
    weight: Annotated[str | None, _reading("Column of weights, in a long table.")] = None
    time: Annotated[str | None, _reading("Column of times, in a long table.")] = None
    ignore: Annotated[str | None, _reading("Columns to leave out.")] = None
    layout: Annotated[Literal["long", "wide"] | None, _reading("If it could be either.")] = None
    yes: Annotated[str | None, _reading("Values that mean yes, such as 1,2,3.")] = None
    no: Annotated[str | None, _reading("Values that mean no.")] = None
    missing: Annotated[str | None, _reading("Values that mean missing, besides blanks.")] = None
    threshold: Annotated[float | None, _reading("For ratings: the lowest that is a yes.")] = None
    duplicates: Annotated[
        Literal["error", "keep", "first", "last"], _reading("What to do with a repeated cell.")
    ] = "error"


@dataclass(frozen=True)
class FeatureOptions:
    """Files of side features."""

    row_features: Annotated[
        Path | None, _features("A table with a row label and its features on each line.")
    ] = None
    row_feature_columns: Annotated[
        str | None, _features("Its column of labels, and then those to use. All if none follows.")
    ] = None
    col_features: Annotated[Path | None, _features("The same for the columns.")] = None
    col_feature_columns: Annotated[str | None, _features("The same for the columns.")] = None
    feature_sheet: Annotated[str | None, _features("Of a spreadsheet of features.")] = None

    @property
    def feature_files(self) -> list[Path]:
        return [path for path in (self.row_features, self.col_features) if path]


@dataclass(frozen=True)
class FitOptions(FeatureOptions):
    """The method's settings, and the arguments of `onebit.fit`."""

    method: Annotated[
        list[str] | None, _fitting(f"{', '.join(METHODS)}. The first is the default.")
    ] = None
    rank: Annotated[int | None, _fitting("Number of factors. Chosen if left out.")] = None
    link: Annotated[Literal["logistic", "probit"] | None, _fitting("Logistic if left out.")] = None
    sigma: Annotated[float | None, _fitting("The link's scale. 1 if left out.")] = None
    offsets: Annotated[
        Literal["both", "rows", "cols", "none"] | None,
        _fitting("Which lines have an offset: both for bayesian, none for the others."),
    ] = None
    pattern: Annotated[
        bool | None, _fitting("Learn from which cells are observed.", "--pattern/--no-pattern")
    ] = None
    tol: Annotated[float | None, _fitting("The change or duality gap at which to stop.")] = None
    max_sweeps: Annotated[int | None, _fitting("Stop bayesian here regardless.")] = None
    lam: Annotated[float | None, _published("The nuclear penalty. Chosen if left out.")] = None
    radius: Annotated[float | None, _published("The norm's limit. Chosen if left out.")] = None
    alpha: Annotated[float | None, _published("A bound on every latent value.")] = None
    solver: Annotated[
        Literal["refined", "greedy"] | None, _published("Of rank-constrained. Refined if left out.")
    ] = None
    ridge: Annotated[float | None, _published("Of the refined solver. Chosen if left out.")] = None
    steps: Annotated[int | None, _published("Of the greedy solver. The rank if left out.")] = None
    max_rounds: Annotated[int | None, _published("Stop here regardless.")] = None
    threads: Annotated[int | None, _fitting("One for each core if left out.")] = None
    device: Annotated[Literal["cpu", "cuda"], _fitting("Where to fit.")] = "cpu"
    scheduler: Annotated[
        str | None, _fitting("Fit on the Dask cluster at this address.", metavar="ADDRESS")
    ] = None
    seed: Annotated[int, _fitting("Seeds the start, and any split.")] = 0


@dataclass(frozen=True)
class TopOptions:
    """The arguments of `Model.top_k`."""

    k: Annotated[int, typer.Option("-k", min=1, help="Columns for each row.")] = 10
    exclude: Annotated[
        list[Path] | None, typer.Option(help="Answers whose cells are not listed. Can be repeated.")
    ] = None
    include_seen: Annotated[bool, typer.Option("--include-seen", help="Exclude nothing.")] = False
    rows: Annotated[Path | None, typer.Option(help="A file with a row label on each line.")] = None
    candidates: Annotated[
        Path | None, typer.Option(help="A file with a column label on each line.")
    ] = None
    unknown: Annotated[
        Literal["error", "prior"], typer.Option(help="What to do with a row never seen.")
    ] = "error"
    threads: Annotated[int | None, typer.Option(help="One for each core if left out.")] = None


@dataclass(frozen=True)
class TestOptions:
    """What `evaluate` holds out, and which scores it adds."""

    test: Annotated[float, typer.Option(help="The share of answers to hold out.")] = 0.2
    split: Annotated[
        Literal["cell", "row", "time"],
        typer.Option(help="Random cells, whole rows (half of each is folded in), or the latest."),
    ] = "cell"
    k: Annotated[
        int | None, typer.Option("-k", min=1, help="Add the recall and NDCG of each row's top k.")
    ] = None
    among: Annotated[
        Literal["unseen", "held-out"], typer.Option(help="The columns that a top k is drawn from.")
    ] = "unseen"


@dataclass(frozen=True)
class ScaleOptions:
    """What `ideal-points` and `item-response` share."""

    output: Output = None
    json: Annotated[
        bool, typer.Option("--json", help="Print both tables and the fit's figures as JSON.")
    ] = False
    plot: Annotated[Path | None, typer.Option(help="Draw the rows in a .png, .svg or .pdf.")] = None
    save: Annotated[Path | None, typer.Option(help="Save the model, for `predict`.")] = None
    threads: Annotated[int | None, typer.Option(help="One for each core if left out.")] = None
    seed: Annotated[int, typer.Option(help="Seeds the start.")] = 0


def items(text: str | None) -> list[Any] | None:
    """A comma-separated option as a list."""
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and gather them again."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields[name]})
        command(**given)

    own = [parameter for name, parameter in parameters.items() if name not in groups]
    shared = [field for group in fields.values() for field in group.values()]
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own + shared]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return gathered
