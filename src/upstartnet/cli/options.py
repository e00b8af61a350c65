"""Arguments and options that several commands share, each defined once."""

import codecs
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from upstartnet.errors import InputError
from upstartnet.files.options import Format, ReadOptions
from upstartnet.table.dialect import USUAL_MARKERS, DateOrder

if TYPE_CHECKING:
    from upstartnet.files.roles import Roles
    from upstartnet.scores.cutoffs import Costs

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A file, a folder, a quoted glob, - for standard input, or example:wine "
        "(also iris, digits, breast-cancer, diabetes).",
    ),
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file written by fit.")]
Target = Annotated[
    str | None,
    Option(
        "--target",
        "-t",
        metavar="COLUMN",
        help="The column to predict: its name, its number from 1, first or last.",
    ),
]
Jobs = Annotated[int, Option(metavar="N", help="Threads to use; -1 for every core.")]
By = Annotated[
    str | None, Option(metavar="COLUMN", help="Also score each level, band or period of this.")
]
CostMiss = Annotated[
    float | None, Option(metavar="COST", help="What a positive row costs if it is not flagged.")
]
CostAlarm = Annotated[
    float | None, Option(metavar="COST", help="What any other row costs if it is flagged.")
]


def _option(metavar: str, help: str, **settings: Any) -> Any:
    return Option(metavar=metavar, help=help, **settings)


@dataclass(frozen=True)
class Reading:
    """How to read DATA. A command that takes this as a parameter gets each field as a flag."""

    format: Annotated[Format | None, Option(help="The format, if the name does not tell.")] = None
    encoding: Annotated[str, _option("NAME", "Text encoding, such as cp1252 or utf-16.")] = "utf-8"
    separator: Annotated[str | None, _option("CHAR", "What divides cells; or tab, or space.")] = (
        None
    )
    decimal: Annotated[str | None, _option("CHAR", "The decimal mark: a point or a comma.")] = None
    date_order: Annotated[DateOrder | None, Option(help="How to read 01/02/2024.")] = None
    sheet: Annotated[str | None, _option("NAME", "A workbook's sheet, by name or from 1.")] = None
    no_header: Annotated[bool, Option("--no-header", help="The first row is data.")] = False
    header_rows: Annotated[
        int | None, _option("N", "Rows of header; the first names the columns.", min=1, max=100)
    ] = None
    skip_lines: Annotated[int | None, _option("N", "Lines above the table.", min=0)] = None
    missing: Annotated[
        list[str] | None,
        _option(
            "TEXT",
            "What marks a gap besides an empty cell; repeat it, or list with commas. "
            f"Replaces the usual {' '.join(USUAL_MARKERS)}. A model keeps its list.",
        ),
    ] = None

    @property
    def options(self) -> ReadOptions:
        """The checked form that the readers take."""
        named = {"tab": "\t", "\\t": "\t", "space": " "}
        separator = self.separator and named.get(self.separator.lower(), self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError("--separator takes one character other than a quote, or tab or space.")
        if self.decimal not in (None, ".", ","):
            raise InputError("--decimal takes '.' or ','.")
        if self.no_header and self.header_rows:
            raise InputError("--no-header cannot be used with --header-rows.")
        markers = USUAL_MARKERS if self.missing is None else ",".join(self.missing).split(",")
        return ReadOptions(
            format=self.format,
            encoding=_checked_encoding(self.encoding),
            separator=separator,
            decimal=self.decimal,
            date_order=self.date_order,
            sheet=self.sheet,
            header_rows=0 if self.no_header else self.header_rows,
            skip_lines=self.skip_lines,
            missing=tuple(marker.strip() for marker in markers),
        )


def _checked_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {name} is unknown. Try utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(name).name


@dataclass(frozen=True)
class Training:
    """What to learn from and how, for `fit` and `evaluate`."""

    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(help="To predict a class or a number; else the target's values decide."),
    ] = None
    loss: Annotated[
        Literal["squared_error", "poisson", "gamma"] | None,
        Option(help="A regression's loss; poisson suits counts, and gamma amounts above 0."),
    ] = None
    unit: Annotated[
        Literal["auto", "linear", "curved", "scorecard", "sa", "ltu"],
        Option(help="How a node is trained."),
    ] = "auto"
    prune: Annotated[bool, Option(help="Keep only consultants that help on held-out rows.")] = True
    max_depth: Annotated[int | None, _option("N", "Deepest node; the root is 0.", min=0)] = None
    min_errors: Annotated[
        float, _option("N", "A consultant needs more errors than this to mend.", min=0)
    ] = 0
    max_nodes: Annotated[int | None, _option("N", "Most nodes in the network.", min=1)] = None
    max_terms: Annotated[int | None, _option("N", "Most terms in a node.", min=1)] = None
    max_effects: Annotated[int | None, _option("N", "Most effects in the model.", min=1)] = None
    corrections: Annotated[
        str, _option("auto|N", "Small trees that follow the network and mend its errors.")
    ] = "0"
    increasing: Annotated[
        list[str] | None, _option("COLUMN", "More of it never lowers the answer; repeatable.")
    ] = None
    decreasing: Annotated[
        list[str] | None, _option("COLUMN", "More of it never raises the answer; repeatable.")
    ] = None
    special: Annotated[
        list[str] | None,
        _option("COLUMN=CODES", "Numbers outside the order: pdays=999, or -7,-8 for all columns."),
    ] = None
    interactions: Annotated[
        Literal["none", "pairwise"] | None, Option(help="How many columns may act together.")
    ] = None
    together: Annotated[
        list[str] | None, _option("A,B", "Columns that may act only with each other; repeatable.")
    ] = None
    positive: Annotated[
        str | None, _option("LABEL", "Of two classes, the one sought; else the later in order.")
    ] = None
    scale: Annotated[
        str | None, _option("600,50,20", "A scorecard's points, their odds, and what doubles them.")
    ] = None
    networks: Annotated[int | None, _option("N", "Train a committee of N networks.", min=1)] = None
    class_weight: Annotated[
        str | None, _option("WEIGHTS", "balanced, or a list such as yes=5,no=1.")
    ] = None
    weight: Annotated[str | None, _option("COLUMN", "The column of row weights.")] = None
    group: Annotated[
        str | None, _option("COLUMN", "Keep rows that share this value in one fold.")
    ] = None
    categorical: Annotated[
        list[str] | None, _option("COLUMN", "Read this column as levels; repeatable.")
    ] = None
    ignore: Annotated[list[str] | None, _option("COLUMN", "Drop this column; repeatable.")] = None
    seed: Annotated[int, _option("N", "The random seed.", min=0, max=2**32 - 1)] = 0
    jobs: Jobs = -1

    def __post_init__(self) -> None:
        if self.networks is not None:
            self.refuse(
                [*_ONE_NETWORK, "corrections", *_DEMANDS],
                "--networks, whose members choose for themselves",
            )
        if self.task == "classification":
            self.refuse(["loss"], "--task classification")
        if not re.fullmatch("auto|[0-9]{1,9}", self.corrections):
            raise InputError(f"--corrections takes auto or a number, not {self.corrections!r}.")
        if self.together:
            self.refuse(["interactions"], "--together")

    def refuse(self, names: Sequence[str], other: str) -> None:
        """Stop if any of these options is set, since it would have no effect beside `other`."""
        for name in names:
            if getattr(self, name) != getattr(Training, name):
                flag = "no-prune" if name == "prune" else name.replace("_", "-")
                raise InputError(f"--{flag} cannot be used with {other}.")

    def roles(self, target: str | None, by: str | None = None) -> "Roles":
        from upstartnet.files.roles import Roles

        loss = self.loss or {"classification": "log_loss", "regression": "squared_error"}.get(
            self.task or ""
        )
        listed = self.ignore or (), self.categorical or ()
        return Roles(target, self.weight, self.group, *listed, by, loss)

    def estimator(self, table: Any) -> Any:
        """The unfitted model for a table's `loss`, `classes`, `categorical` columns and `names`."""
        import upstartnet

        classes, own = table.classes, {name: getattr(self, name) for name in _ONE_NETWORK}
        own["corrections"] = "auto" if self.corrections == "auto" else int(self.corrections)
        shared: dict[str, Any] = {
            "max_depth": self.max_depth,
            "max_terms": self.max_terms,
            "categorical": list(table.categorical) or None,
            "random_state": self.seed,
            "n_jobs": checked_jobs(self.jobs),
        }
        if not classes:
            self.refuse(_FOR_CLASSES, "a regression, which has no classes")
            demands = self._demands(classes, table.names)
            return upstartnet.UpstartRegressor(table.loss, **own, **shared, **demands)
        shared |= {"min_errors": self.min_errors, "class_weight": self._class_weights(classes)}
        if self.networks is not None:
            return upstartnet.UpstartForestClassifier(n_estimators=self.networks, **shared)
        return upstartnet.UpstartClassifier(**own, **shared, **self._demands(classes, table.names))

    def _demands(self, classes: Sequence[Any], names: Sequence[str]) -> dict[str, Any]:
        """The parameters that name columns or labels, for those flags that are set."""
        from upstartnet.files.labels import find_class
        from upstartnet.files.names import find_columns

        def columns(asked: Sequence[str] | None, flag: str) -> list[str]:
            return find_columns(asked or (), names, "the table", flag)

        rising, falling = (
            columns(self.increasing, "--increasing"),
            columns(self.decreasing, "--decreasing"),
        )
        if both := set(rising) & set(falling):
            raise InputError(f"{min(both)!r} cannot be both --increasing and --decreasing.")
        special: dict[str, list[float]] = {}
        for asked, _, codes in (pair.rpartition("=") for pair in self.special or ()):
            for name in columns([asked], "--special") if asked else [""]:
                special.setdefault(name, []).extend(_numbers(codes, "--special", "pdays=-1,999"))
        if "" in special and len(special) > 1:
            raise InputError("Name a column in every --special, or in none.")
        together = [columns([group], "--together") for group in self.together or ()]
        named = "no_interactions" if self.interactions == "none" else self.interactions
        demands: dict[str, Any] = {
            "monotonic_cst": dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1),
            "special": special.get("", special),
            "interaction_cst": together or named,
            "scale": self.scale is not None and _numbers(self.scale, "--scale", "600,50,20"),
        }
        demands = {name: value for name, value in demands.items() if value}
        if self.positive is not None:
            demands["positive"] = classes[find_class(self.positive, classes, "--positive")]
        return demands

    def _class_weights(self, classes: Sequence[Any]) -> Any:
        from upstartnet.files.labels import find_class

        if self.class_weight is None or self.class_weight.lower() == "balanced":
            return self.class_weight and "balanced"
        weights = dict.fromkeys(classes, 1.0)
        for pair in self.class_weight.split(","):
            label, _, number = pair.rpartition("=")
            if not label or not number.strip().replace(".", "", 1).isdecimal():
                raise InputError("--class-weight takes balanced, or a list such as yes=5,no=1.")
            weights[classes[find_class(label, classes, "--class-weight")]] = float(number)
        return weights


_ONE_NETWORK = ("unit", "prune", "max_nodes", "max_effects")
_FOR_CLASSES = ("networks", "class_weight", "min_errors", "positive", "scale")
_DEMANDS = ("increasing", "decreasing", "special", "interactions", "together", "scale")


def _numbers(text: str, flag: str, example: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"{flag} takes numbers, as in {example}, not {text!r}.") from None


def checked_costs(miss: float | None, alarm: float | None) -> "Costs | None":
    """A cost that is not given is 1, if the other is."""
    from upstartnet.scores.cutoffs import Costs

    costs = Costs(1.0 if miss is None else miss, 1.0 if alarm is None else alarm)
    if not all(0 <= cost < math.inf for cost in costs):
        raise InputError("--cost-miss and --cost-alarm take finite numbers from 0 up.")
    return None if miss is None and alarm is None else costs


def checked_positive(
    classes: list[Any], asked: str | None, costs: "Costs | None", usual: int = 1
) -> int | None:
    """The index of the class that is sought, if there are two."""
    from upstartnet.files.labels import find_class

    if len(classes) == 2:
        return usual if asked is None else find_class(asked, classes, "--positive")
    if asked is not None or costs:
        raise InputError("--positive, --cost-miss and --cost-alarm need a target of two classes.")
    return None


def checked_jobs(jobs: int) -> int:
    if jobs == 0:
        raise InputError("--jobs takes a number of threads, or -1 for every core.")
    return jobs
