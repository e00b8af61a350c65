"""Arguments and options that several commands share, each defined once."""

import codecs
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from upstartnet.cli.command import flag, switch
from upstartnet.errors import InputError
from upstartnet.files.options import Format, ReadOptions
from upstartnet.table.dialect import USUAL_MARKERS, DateOrder

if TYPE_CHECKING:
    from upstartnet.files.roles import Roles
    from upstartnet.scores.cutoffs import Costs

Task = Literal["classification", "regression"]
Loss = Literal["auto", "squared_error", "poisson", "gamma", "tweedie"]
Unit = Literal["auto", "linear", "curved", "scorecard", "sa", "ltu"]
_LOSS_OF_TASK = {None: None, "classification": "log_loss", "regression": "auto"}
_DATA_HELP = (
    "A file, a folder, a quoted glob, - for standard input, or example:wine "
    "(also iris, digits, breast-cancer, diabetes)."
)
_TARGET_HELP = "The column to predict: its name, its number from 1, first or last."
Data = Annotated[str, Argument(metavar="DATA", help=_DATA_HELP)]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file written by fit.")]
Target = Annotated[str | None, Option("--target", "-t", metavar="COLUMN", help=_TARGET_HELP)]
NewModel = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def _not_zero(jobs: int) -> int:
    if jobs == 0:
        raise BadParameter("give a number of threads, or -1 for every core.")
    return jobs


@dataclass(frozen=True)
class Reading:
    """How to read DATA. A command that takes this as a parameter gets each field as a flag."""

    format: Format | None = flag(None, "The format, if the name does not tell.")
    encoding: str = flag("NAME", "Text encoding, such as cp1252 or utf-16.", default="utf-8")
    separator: str | None = flag("CHAR", "What divides cells; or tab, or space.")
    decimal: str | None = flag("CHAR", "The decimal mark: a point or a comma.")
    date_order: DateOrder | None = flag(None, "How to read 01/02/2024.")
    first_year: int | None = flag("YEAR", "The earliest that two digits mean.", min=1000, max=9900)
    sheet: str | None = flag("NAME", "A workbook's sheet, by name or from 1.")
    no_header: bool = switch("--no-header", "The first row is data.")
    header_rows: int | None = flag("N", "Rows of header; the first has the names.", min=1, max=100)
    skip_lines: int | None = flag("N", "Lines above the table.", min=0)
    missing: list[str] | None = flag(
        "TEXT",
        "What marks a gap besides an empty cell; repeat it, or list with commas. "
        f"Replaces the usual {' '.join(USUAL_MARKERS)}. A model keeps its list.",
    )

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
            first_year=self.first_year,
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

    task: Task | None = flag(None, "To predict a class or a number; else the target decides.")
    loss: Loss | None = flag(None, "A regression's; auto takes a log link if that does better.")
    power: float | None = flag("P", "Of --loss tweedie, between 1 and 2; else 1.5.")
    exposure: str | None = flag("COLUMN", "The years, say, that multiply a predicted rate.")
    offset: str | None = flag("COLUMN", "Add this column to the score as it is.")
    unit: Unit = flag(None, "How a node is trained.", default="auto")
    tolerance: float | None = flag("SHARE", "Of the best loss, to give up for a smaller model.")
    prune: bool = flag(None, "Keep only consultants that help on new rows.", default=True)
    max_depth: int | None = flag("N", "Deepest node; the root is 0.", min=0)
    min_errors: float = flag("N", "A consultant needs more errors than this.", default=0, min=0)
    max_nodes: int | None = flag("N", "Most nodes in the network.", min=1)
    max_terms: int | None = flag("N", "Most terms in a node.", min=1)
    max_effects: int | None = flag("N", "Most effects in the model.", min=1)
    corrections: str = flag("auto|N", "Small trees that mend the network's errors.", default="0")
    increasing: list[str] | None = flag("COLUMN", "More never lowers the answer; repeatable.")
    decreasing: list[str] | None = flag("COLUMN", "More never raises the answer; repeatable.")
    special: list[str] | None = flag(
        "COLUMN=CODES", "Numbers outside the order: pdays=999, or -7,-8 for all columns."
    )
    interactions: Literal["none", "pairwise"] | None = flag(None, "Most columns that act together.")
    together: list[str] | None = flag("A,B", "Columns that act only with each other; repeatable.")
    positive: str | None = flag("LABEL", "Of two classes, the one sought or guarded against.")
    scale: str | None = flag("600,50,20", "Scorecard points, their odds, and what doubles them.")
    networks: int | None = flag("N", "Train a committee of N networks.", min=1)
    class_weight: str | None = flag("WEIGHTS", "balanced, or a list such as yes=5,no=1.")
    weight: str | None = flag("COLUMN", "The column of row weights.")
    group: str | None = flag("COLUMN", "Keep rows that share this value in one fold.")
    categorical: list[str] | None = flag("COLUMN", "Read this column as levels; repeatable.")
    ignore: list[str] | None = flag("COLUMN", "Drop this column; repeatable.")
    seed: int = flag("N", "The random seed.", default=0, min=0, max=2**32 - 1)
    jobs: int = flag("N", "Threads to use; -1 for every core.", default=-1, callback=_not_zero)

    def __post_init__(self) -> None:
        if self.networks is not None:
            self.refuse(
                (*_ONE_NETWORK, *_DEMANDS, "tolerance", "offset"),
                "--networks, whose members choose for themselves",
            )
        if self.task == "classification":
            self.refuse(["loss", "exposure"], "--task classification")
        if self.loss != "tweedie":
            self.refuse(["power"], "any --loss but tweedie")
        if not re.fullmatch("auto|[0-9]{1,9}", self.corrections):
            raise InputError(f"--corrections takes auto or a number, not {self.corrections!r}.")
        if self.together:
            self.refuse(["interactions"], "--together")

    def refuse(self, names: Sequence[str], other: str) -> None:
        """Stop if any of these options is set, since it would have no effect beside `other`."""
        for name in names:
            if getattr(self, name) != getattr(Training, name):
                given = "no-prune" if name == "prune" else name.replace("_", "-")
                raise InputError(f"--{given} cannot be used with {other}.")

    def roles(self, target: str | None) -> "Roles":
        from upstartnet.files.roles import Roles

        loss = self.loss or _LOSS_OF_TASK[self.task]
        if self.exposure and loss in (None, "auto"):
            loss = "poisson"
        listed = self.ignore or (), self.categorical or ()
        return Roles(
            target, self.weight, self.group, *listed, None, loss, self.exposure, self.offset
        )

    def estimator(self, table: Any) -> Any:
        """The unfitted model for a table, whether it is held in memory or on a cluster."""
        import upstartnet

        classes = table.classes
        single = {name: getattr(self, name) for name in _ONE_NETWORK}
        single["corrections"] = "auto" if self.corrections == "auto" else int(self.corrections)
        optional = {"tolerance": self.tolerance, "power": self.power}
        optional |= {"exposure": table.exposure, "offset": table.offset}
        single |= {name: value for name, value in optional.items() if value is not None}
        shared: dict[str, Any] = {
            "max_depth": self.max_depth,
            "max_terms": self.max_terms,
            "categorical": list(table.categorical) or None,
            "random_state": self.seed,
            "n_jobs": self.jobs,
        }
        if not classes:
            self.refuse(_FOR_CLASSES, "a regression, which has no classes")
            single |= self._demands(classes, table.names)
            return upstartnet.UpstartRegressor(self.loss or "auto", **single, **shared)
        shared |= {"min_errors": self.min_errors, "class_weight": self._class_weights(classes)}
        if self.networks is not None:
            return upstartnet.UpstartForestClassifier(n_estimators=self.networks, **shared)
        single |= self._demands(classes, table.names)
        return upstartnet.UpstartClassifier(**single, **shared)

    def _demands(self, classes: Sequence[Any], names: Sequence[str]) -> dict[str, Any]:
        """The parameters that name columns or labels, for those flags that are set."""
        from upstartnet.files.labels import find_class
        from upstartnet.files.names import find_columns

        def columns(asked: Sequence[str] | None, flag: str) -> list[str]:
            return find_columns(asked or (), names, "the table", flag)

        rising = columns(self.increasing, "--increasing")
        falling = columns(self.decreasing, "--decreasing")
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


_ONE_NETWORK = ("unit", "prune", "max_nodes", "max_effects", "corrections")
_FOR_CLASSES = ("networks", "class_weight", "min_errors", "positive", "scale")
_DEMANDS = ("increasing", "decreasing", "special", "interactions", "together", "scale")


@dataclass(frozen=True)
class Asked:
    """What `predict` is to write, and where."""

    output: Path | None = flag(
        "FILE", "A .csv, .tsv, .csv.gz, .parquet or .xlsx file; else stdout.", "--output", "-o"
    )
    probabilities: bool = switch("--probabilities", "Add a column for each class.")
    points: bool = switch("--points", "Add a scorecard's total of points.")
    keep: list[str] | None = flag("COLUMN", "Copy this column; repeatable.")
    threshold: float | None = flag("P", "Answer the positive class from this probability.")
    min_points: int | None = flag("N", "Of a scorecard, answer the risky class below this total.")
    rate: bool = switch("--rate", "Predict for one unit of exposure, and not the row's own.")
    positive: str | None = flag("LABEL", "The class for --threshold and --reasons.")
    reasons: int = flag("N", "Add the N columns that push a row most.", default=0, min=0, max=100)
    interval: float | None = flag("P", "Of a regression, add bounds that hold this share of rows.")
    jobs: int = flag("N", "Threads to use; -1 for every core.", default=-1, callback=_not_zero)


@dataclass(frozen=True)
class Scoring:
    """What else to tell of a model's answers, for `evaluate` and `report`."""

    by: str | None = flag("COLUMN", "Also score each level, band or period of this.")
    against: str | None = flag("COLUMN", "Compare with the present predictions in this.")
    cost_miss: float | None = flag("COST", "What a positive row costs if it is not flagged.")
    cost_alarm: float | None = flag("COST", "What any other row costs if it is flagged.")

    def __post_init__(self) -> None:
        if not all(0 <= cost < math.inf for cost in (self.cost_miss or 0, self.cost_alarm or 0)):
            raise InputError("--cost-miss and --cost-alarm take finite numbers from 0 up.")

    @property
    def costs(self) -> "Costs | None":
        """A cost that is not given is 1, if the other is."""
        from upstartnet.scores.cutoffs import Costs

        given = self.cost_miss, self.cost_alarm
        return None if given == (None, None) else Costs(*(1.0 if c is None else c for c in given))

    def sought(self, classes: list[Any], positive: str | None, usual: int = 1) -> int | None:
        """The index of the class to flag, if there are two."""
        from upstartnet.files.labels import find_class

        if len(classes) == 2:
            return usual if positive is None else find_class(positive, classes, "--positive")
        if positive is not None or self.costs:
            raise InputError(
                "--positive, --cost-miss and --cost-alarm need a target of two classes."
            )
        return None


def _numbers(text: str, flag: str, example: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"{flag} takes numbers, as in {example}, not {text!r}.") from None
