"""Opening the files of earlier releases: format 1, and format 2, which added tables to it.

Nothing else in the package knows of them. They hold every kind of network in the same arrays.
A node has a neuron for each of some classes, and a neuron scores its bias, plus its weighted terms,
plus its row of each table. A row goes on to the consultant of the top `score + lean`, or, at a node
with a test, to the second neuron's if it passes. In a *cumulative* network the scores add up along
the way, and a regression is such a network with two classes, of which the first scores 0. In any
other, the last neuron points to a row of `answers`.

A term is the product of two factors. For a cell `x`, or else `gap` if the cell is missing:

    ONE           1, even for a gap
    COLUMN, RAMP  (min(max(x, low), high) - origin) * slope
    STEP          1 if x > origin else 0
    LEVEL         1 if x == origin else 0
    MISSING       0
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from upstartnet.fitted import LOG_LOSS, Fitted, Profile
from upstartnet.model import layers, routers
from upstartnet.model.axis import Axis, Quantity, mix
from upstartnet.model.effect import Effect, Tally
from upstartnet.model.layers import Layer, LayerNetwork
from upstartnet.model.link import Link, scores_of
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import Router, ScoreSide, Test, TopClass
from upstartnet.model.scale import Scale
from upstartnet.model.spread import Spread
from upstartnet.model.tree import TEST, Tree
from upstartnet.model.wiring import Wiring
from upstartnet.model_file.checks import check_axis, require
from upstartnet.model_file.records import RecordReader, RecordWriter
from upstartnet.model_file.values import array_from_json, value_from_json
from upstartnet.table.schema import Schema

ONE, COLUMN, RAMP, STEP, LEVEL, MISSING = range(6)


def _record_type(**names_by_type: str) -> np.dtype:
    pairs = names_by_type.items()
    return np.dtype([(name, f"<{code}") for code, names in pairs for name in names.split()])


_FACTOR = _record_type(i4="kind column", f8="origin slope low high gap")
_ARRAYS = {
    "nodes": _record_type(i8="first_neuron n_neurons first_term n_terms first_weight"),
    "neurons": _record_type(i8="label consultant answer", f8="bias lean rows errors"),
    "terms": _FACTOR,
    "weights": np.dtype("<f8"),
    "answers": np.dtype("<f8"),
}
_ARRAYS_OF_FORMAT_2 = {
    "tests": _FACTOR,
    "tables": _record_type(i8="node n_axes"),
    "axes": _record_type(i8="column source other n_knots n_exact"),
    "points": np.dtype("<f8"),  # For each axis: its knots, its codes, and each slot's share.
    "values": np.dtype("<f8"),  # For each table: by neuron, then by slot.
}
_CORRECTION_NODE = np.dtype(
    [
        *(("kind", "u1"), ("gap", "u1"), ("column", "<i4"), ("origin", "<f8")),
        *(("consultants", "<i4", 2), ("rows", "<f8", 2)),
    ]
)
_ABSENT_FROM_FORMAT_1 = {
    "loss": LOG_LOSS,
    "positive": 1,
    **dict.fromkeys(("scale", "spread", "corrections")),
    **dict.fromkeys(("tallies", "constraints", "effect_importances"), ()),
    **dict.fromkeys(("profiles", "readable_profiles"), ()),
}
# Today's kind of test or input, by kind of factor.
_KINDS = np.array([-1, layers.NUMBER, layers.NUMBER, routers.ABOVE, routers.LEVEL, routers.MISSING])
_UNBOUNDED = 1e9  # A line without caps was stored with caps at 1e12 standard deviations.
_FARTHEST_KNOT = 1e3  # Also in those. Knots farther apart would lose digits between them.
_MOST_CELLS = 50_000_000  # In one folded table.


@dataclass(frozen=True)
class Piece:
    """One term or stored table of a node. Those about the same quantities sum to one effect."""

    axes: tuple[Axis, ...]
    shares: tuple[np.ndarray, ...]  # For each axis: `shares @ values` is a mean over the rows.
    values: np.ndarray  # (slots, neurons), or (slots, slots, neurons).

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return tuple(axis.quantity for axis in self.axes)


@dataclass(frozen=True)
class OldNetwork:
    nodes: np.ndarray
    neurons: np.ndarray
    terms: np.ndarray  # (terms, 2) of factors.
    weights: np.ndarray  # Each node's (neurons, terms), flattened.
    answers: np.ndarray  # (answers, classes).
    tests: np.ndarray  # None at all, or a factor for each node, which is ONE if it has no test.
    tables: Mapping[int, Sequence[Piece]]  # By node.

    def node(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its neurons, its terms, and its weights with shape `(neurons, terms)`."""
        first_neuron, n_neurons, first_term, n_terms, first_weight = self.nodes[index].item()
        weights = self.weights[first_weight:][: n_neurons * n_terms].reshape(n_neurons, n_terms)
        return self.neurons[first_neuron:][:n_neurons], self.terms[first_term:][:n_terms], weights


@dataclass(frozen=True)
class TrainingRows:
    """What is known of the rows that a network was trained on."""

    ranges: np.ndarray  # (columns, 2): each one's lowest and highest value.
    mean_of: Callable[[Any], float]  # Of a factor.


def migrate(header: dict[str, Any], members: Mapping[str, bytes]) -> tuple[Fitted, Any]:
    """The model in a file of format 1 or 2, yet to be checked, and its settings."""
    header = _ABSENT_FROM_FORMAT_1 | header
    schema = RecordReader(b"").read(Schema, _schema(header["schema"]))
    classes = array_from_json(header["classes"])
    link = Link.of_classes(len(classes))
    if header["loss"] != LOG_LOSS:
        link = Link("identity" if header["loss"] == "squared_error" else "log")
    profiles = _profiles(header["profiles"], members.get("profiles.bin", b""))
    ranges = np.array([(column.low, column.high) for column in schema.columns], float)
    rows = TrainingRows(ranges, partial(_mean_of, schema, profiles))
    importances = np.array(header["importances"], float)

    networks: list[Any] = []
    effect_importances = []
    for index, entry in enumerate(header["networks"]):
        old = _unpacked(members, index, header["version"], len(classes), schema.n_codes)
        if not entry["cumulative"] and (old.terms["kind"][:, 1] == ONE).all():
            networks.append(fold_answers(old, header["parameters"].get("unit")))
            effect_importances.append(np.zeros(0))
            continue
        network = fold_effects(
            old, replace(link, floor=entry["floor"]), rows, is_card=header["scale"] is not None
        )
        if not entry["cumulative"]:
            network = _starting_afresh(network, old)
        networks.append(_with_card_tallies(network, header["tallies"]))
        if stored := header["effect_importances"]:
            effect_importances.append(_stored_importances(network, stored[index]))
        else:
            effect_importances.append(_guessed_importances(network, importances))

    fitted = Fitted(
        schema,
        classes if link.has_classes else np.zeros(0),
        tuple(networks),
        np.array([entry["vote"] for entry in header["networks"]], float),
        header["target"],
        importances,
        header["table_hash"],
        loss=header["loss"],
        power={"squared_error": 0.0, "poisson": 1.0, "gamma": 2.0}.get(header["loss"]),
        positive=header["positive"],
        scale=RecordReader(b"").read(Scale | None, header["scale"]),
        constraints=tuple(header["constraints"]),
        signs=_signs(header, schema),
        effect_importances=tuple(effect_importances),
        profiles=profiles,
    )
    if entry := header["spread"]:
        old = _unpacked(members, "spread", 2, 2, np.append(schema.n_codes, 0))
        sizes = fold_effects(old, Link("log"), rows)
        quantiles = np.array(entry["quantiles"], float)
        fitted = replace(fitted, spread=Spread(sizes, quantiles, entry["never_negative"]))
    if header["corrections"]:
        fitted = _with_corrections(fitted, header, members, len(classes))
    if (settings := header["settings"]) is not None:
        settings = {name: value for name, value in settings.items() if name != "term_price"}
    # A trip through today's format checks the type of every field.
    writer = RecordWriter()
    stored = writer.write(Fitted, replace(fitted, classes=np.zeros(0)))
    checked = RecordReader(bytes(writer.arrays)).read(Fitted, stored)
    return replace(checked, classes=fitted.classes), settings


# Reading the stored parts.


def _schema(stored: dict[str, Any]) -> dict[str, Any]:
    """With the rules for cells that it was fitted under spelled out."""
    dialect = dict(stored["dialect"])
    is_format_2 = dialect.pop("edition", 1) == 2
    dialect |= dict.fromkeys(
        ("errors_are_gaps", "decimal_in_frames", "declared_dates"), is_format_2
    )
    dialect |= {"inspects_sheets": False, "first_year": 1969}
    dialect["from_file"] = bool(dialect["separator"])  # Other formats left no trace.
    columns = [{**column, "minutes_first": False} for column in stored["columns"]]
    return {**stored, "dialect": dialect, "columns": columns}


def _signs(header: dict[str, Any], schema: Schema) -> dict[int, int]:
    """Monotone signs were kept only as the parameter, which speaks of the positive class."""
    asked = value_from_json(header["parameters"].get("monotonic_cst")) or {}
    names, turn = [column.name for column in schema.columns], 1 if header["positive"] else -1
    pairs = asked.items() if isinstance(asked, dict) else enumerate(asked)
    return {names.index(c) if c in names else c: turn * int(sign) for c, sign in pairs if sign}


def _profiles(entries: Any, content: bytes) -> dict[int, Profile]:
    """A line of the array is a band's value, its rows, and its mean answers."""
    if not entries:
        return {}
    sizes = [entry["bands"] for entry in entries]
    require(min(sizes) > 0, "a profile has no bands")
    blocks = np.split(np.frombuffer(content, "<f8").reshape(sum(sizes), -1), np.cumsum(sizes)[:-1])
    return {
        entry["column"]: Profile(
            lines[:, 0], lines[:, 1], lines[:, 2:], entry["special"], entry["tied_to"]
        )
        for entry, lines in zip(entries, blocks, strict=True)
    }


def _unpacked(
    members: Mapping[str, bytes], name: int | str, version: int, n_classes: int, n_codes: np.ndarray
) -> OldNetwork:
    arrays = {key: np.zeros(0, dtype) for key, dtype in _ARRAYS_OF_FORMAT_2.items()}
    for key, dtype in (_ARRAYS | (_ARRAYS_OF_FORMAT_2 if version == 2 else {})).items():
        arrays[key] = array = np.frombuffer(members[f"networks/{name}/{key}.bin"], dtype)
        for numbers in [array[field] for field in dtype.names] if dtype.names else [array]:
            require(np.isfinite(numbers), f"the {key} hold a number that is not finite")
    nodes, neurons, terms = arrays["nodes"], arrays["neurons"], arrays["terms"].reshape(-1, 2)
    require(len(nodes) and nodes["n_neurons"].min() > 0, "a network or a node is empty")
    for first, sizes, array in (
        ("first_neuron", nodes["n_neurons"], neurons),
        ("first_term", nodes["n_terms"], terms),
        ("first_weight", nodes["n_neurons"] * nodes["n_terms"], arrays["weights"]),
    ):
        is_laid_out = (sizes >= 0) & (np.cumsum(sizes) == np.append(nodes[first][1:], len(array)))
        require(is_laid_out & (nodes[first][0] == 0), "the nodes overlap or leave holes")
    factors = np.append(terms, arrays["tests"])
    require(np.isin(factors["kind"], range(len(_KINDS))), "a term is of an unknown kind")
    require(np.isin(factors["column"], range(len(n_codes))), "a term's column does not exist")
    require(np.isin(neurons["label"], range(n_classes)), "a neuron's class does not exist")
    require(len(arrays["tests"]) in (0, len(nodes)), "the tests do not add up")
    answers = arrays["answers"].reshape(-1, n_classes)
    tables = _tables(arrays, n_codes)
    return OldNetwork(nodes, neurons, terms, arrays["weights"], answers, arrays["tests"], tables)


def _tables(arrays: Mapping[str, np.ndarray], n_codes: np.ndarray) -> dict[int, list[Piece]]:
    unread = dict(arrays)

    def take(name: str, count: int) -> np.ndarray:
        require(0 <= count <= len(unread[name]), f"the {name} of the tables end too soon")
        taken, unread[name] = unread[name][:count], unread[name][count:]
        return taken

    tables: dict[int, list[Piece]] = {}
    for node, n_axes in arrays["tables"].tolist():
        require(0 <= node < len(arrays["nodes"]) and n_axes in (1, 2), "a table has no place")
        axes, shares = [], []
        for column, source, other, n_knots, n_codes_here in take("axes", n_axes).tolist():
            knots, codes = take("points", n_knots), take("points", n_codes_here)
            axes.append(Axis(Quantity(column, source, other), knots, codes))
            shares.append(take("points", axes[-1].n_slots))
            check_axis(axes[-1], n_codes)
        shape = int(arrays["nodes"]["n_neurons"][node]), *(axis.n_slots for axis in axes)
        values = np.moveaxis(
            take("values", int(np.prod(shape, dtype=object))).reshape(shape), 0, -1
        )
        tables.setdefault(node, []).append(Piece(tuple(axes), tuple(shares), values))
    spare = sum(len(unread[name]) for name in ("axes", "points", "values"))
    require(not spare, "the tables have numbers to spare")
    return tables


def _with_corrections(
    fitted: Fitted, header: dict[str, Any], members: Mapping[str, bytes], n_classes: int
) -> Fitted:
    entry, spread = header["corrections"], None
    corrections: tuple[Tree, ...] = ()
    if entry["sizes"]:
        nodes = np.frombuffer(members["corrections/tests.bin"], _CORRECTION_NODE)
        amounts = np.frombuffer(members["corrections/amounts.bin"], "<f8")
        amounts = amounts.reshape(2 * len(nodes), n_classes)
        corrections = fold_corrections(np.array(entry["sizes"]), nodes, amounts)
    if fitted.spread is not None and entry["readable_quantiles"] is not None:
        spread = replace(fitted.spread, quantiles=np.array(entry["readable_quantiles"], float))
    profiles = _profiles(header["readable_profiles"], members.get("readable_profiles.bin", b""))
    return replace(
        fitted,
        corrections=corrections,
        correction_settings=dict(entry["settings"]),
        readable_spread=spread,
        readable_profiles=profiles,
    )


def _mean_of(schema: Schema, profiles: Mapping[int, Profile], factor: Any) -> float:
    """A factor's mean in training, as far as a file tells. A slope's `gap` was about its mean."""
    kind, index = factor["kind"], int(factor["column"])
    if kind == LEVEL:
        return schema.columns[index].shares[int(factor["origin"])]
    if kind == MISSING and index < len(schema.columns):
        return schema.columns[index].gaps
    if kind == STEP and (profile := profiles.get(index)):
        passes = np.where(np.isnan(profile.bands), factor["gap"], profile.bands > factor["origin"])
        return float(np.average(passes, weights=profile.rows + 1e-300))
    return float(factor["gap"])


def _with_card_tallies(network: Network, stored: Any) -> Network:
    """A scorecard stored the rows of each class: in all, and then in each slot of each table."""
    if not stored:
        return network
    (root,) = network.nodes
    ends = np.cumsum([1, *(len(effect.values) for effect in root.effects)])
    require(ends[-1] == len(stored), "the tallies do not match the bands")
    effects = tuple(
        replace(effect, tally=Tally(counts.sum(axis=1), counts.sum(axis=1), counts[:, 1:]))
        for effect, counts in zip(
            root.effects, np.split(np.array(stored, float), ends)[1:-1], strict=True
        )
    )
    return replace(network, nodes=(replace(root, effects=effects),))


def _stored_importances(network: Network, stored: list[float]) -> np.ndarray:
    """A square used to be part of its column's effect, so the two share what that had."""
    importances, unread = [], iter(stored)
    for node in network.nodes:
        subjects = [frozenset(effect.quantities) for effect in node.effects]
        sizes = {subject: next(unread, np.nan) for subject in dict.fromkeys(subjects)}
        importances += [sizes[subject] / subjects.count(subject) for subject in subjects]
        if isinstance(node.router, Test):
            importances.append(next(unread, np.nan))
    return np.array(importances, float)


def _guessed_importances(network: Network, of_columns: np.ndarray) -> np.ndarray:
    """Each column's importance, shared among its effects by their rows and their scatter."""
    sizes, line = np.zeros((network.n_effects, len(of_columns))), 0
    for node in network.nodes:
        for effect in node.effects:
            size = sum(node.branch_rows) * effect.values.std() + 1e-300
            sizes[line, list(effect.columns)] = size / len(effect.columns)
            line += 1
        line += isinstance(node.router, Test)
    importances = sizes / sizes.sum(axis=0).clip(1e-300) @ of_columns
    return importances / (importances.sum() or 1)


# Networks that are not cumulative, and corrections.


def fold_answers(old: OldNetwork, unit: Any) -> Tree | LayerNetwork:
    """A tree if every node is a test or a rule, and else the paper's layers."""
    require(np.isin(old.neurons["answer"], range(len(old.answers))), "an answer does not exist")
    if unit not in ("ltu", "sa") and (tree := _tree(old)):
        return tree
    stack = []
    for neurons, terms, weights in map(old.node, range(len(old.nodes))):
        inputs, factors = np.zeros(len(terms), layers.INPUT), terms[:, 0]
        inputs[list(layers.INPUT.names or ())] = factors
        inputs["kind"] = _KINDS[factors["kind"]]
        stack.append(Layer(neurons["label"].copy(), inputs, weights, neurons["bias"].copy()))
    wiring = _wiring(old.nodes["n_neurons"], old.neurons)
    return LayerNetwork(wiring, tuple(stack), old.answers[old.neurons["answer"]])


def _wiring(n_branches: np.ndarray, neurons: np.ndarray) -> Wiring:
    by_branch = (neurons[name].copy() for name in ("consultant", "rows", "errors"))
    return Wiring(n_branches.copy(), *by_branch)


def _tree(old: OldNetwork) -> Tree | None:
    """A rule was two neurons: one scores a half, the other 1 less the conditions that fail.

    A weight of -1 is a condition that its factor is off. Weights of 1 on the levels of one column,
    with its gap last, are one condition that any is on.
    """
    nodes, n_terms = old.nodes, old.nodes["n_terms"]
    if len(old.neurons) == 1 and not len(old.terms):
        neurons = old.neurons.repeat(2)
        neurons[["rows", "errors"]][0] = 0, 0
        wiring = _wiring(np.array([2]), neurons)
        return Tree(wiring, np.zeros(2, int), np.zeros(0, TEST), old.answers[neurons["answer"]])
    factors = old.terms[:, 0]
    if (nodes["n_neurons"] != 2).any() or n_terms.min() < 1 or (factors["kind"] < STEP).any():
        return None
    owners = np.repeat(np.arange(len(nodes)), n_terms)
    of_first = np.arange(len(factors)) + nodes["first_term"][owners]
    first_weights, second_weights = old.weights[of_first], old.weights[of_first + n_terms[owners]]
    first_passes = old.neurons["bias"][1::2] == 0.5
    weights = np.where(first_passes[owners], first_weights, second_weights)
    silent_weights = np.where(first_passes[owners], second_weights, first_weights)
    order = np.column_stack([first_passes, ~first_passes]) + 2 * np.arange(len(nodes))[:, None]
    neurons = old.neurons[order.ravel()]

    tests = _tests(factors, negated=weights < 0)
    continues = (np.diff(owners) == 0) & (np.diff(factors["column"]) == 0)
    follows_level = (factors["kind"][:-1] == LEVEL) & (weights[:-1] > 0)
    tests["is_alternative"][1:] = continues & follows_level & (weights[1:] > 0)
    n_required = np.bincount(owners, (weights > 0) & ~tests["is_alternative"])
    has_biases = (neurons["bias"][::2] == 0.5) & (neurons["bias"][1::2] == 1 - n_required)
    if not has_biases.all() or silent_weights.any() or (np.abs(weights) != 1).any():
        return None
    first_tests = np.append(nodes["first_term"], len(tests))
    wiring = _wiring(nodes["n_neurons"], neurons)
    return Tree(wiring, first_tests, tests, old.answers[neurons["answer"]])


def _tests(factors: np.ndarray, negated: Any = False) -> np.ndarray:
    require(np.isin(factors["kind"], (STEP, LEVEL, MISSING)), "a test is not a yes or no")
    tests = np.zeros(len(factors), TEST)
    tests["column"], tests["kind"] = factors["column"], _KINDS[factors["kind"]]
    tests["value"], tests["negated"] = factors["origin"], negated
    tests["gap_passes"] = (factors["gap"] > 0.5) != negated
    return tests


def fold_corrections(sizes: np.ndarray, nodes: np.ndarray, amounts: np.ndarray) -> tuple[Tree, ...]:
    """From the nodes of all corrections in turn, and each branch's amount for each class."""
    require(sizes.min() > 0 and sizes.sum() == len(nodes), "the corrections' sizes do not add up")
    tests, amounts, trees = _tests(nodes), _as_outputs(amounts), []
    for end, size in zip(np.cumsum(sizes).tolist(), sizes.tolist(), strict=True):
        part = slice(end - size, end)
        consultants = nodes["consultants"][part].ravel().astype(np.int64)
        rows = nodes["rows"][part].ravel()
        wiring = Wiring(np.full(size, 2), consultants, rows, np.zeros(2 * size))
        values = amounts[2 * part.start : 2 * end]
        trees.append(Tree(wiring, np.arange(size + 1), tests[part], values))
    return tuple(trees)


def _as_outputs(by_class: np.ndarray) -> np.ndarray:
    """Two classes now have one score: the second's less the first's."""
    return np.diff(by_class) if by_class.shape[-1] == 2 else by_class


# Cumulative networks.


def fold_effects(old: OldNetwork, link: Link, rows: TrainingRows, is_card: bool = False) -> Network:
    """The same scores from one centred table for each quantity or pair. A card keeps its points."""
    nodes = (_node(old, index, rows, is_card) for index in range(len(old.nodes)))
    return Network(tuple(nodes), link)


def _starting_afresh(network: Network, old: OldNetwork) -> Network:
    """For layers that weigh products, which today's cannot.

    Each node takes back its parent's scores, and a new node behind a last branch sets its answer.
    """
    nodes = list(network.nodes)
    for index, parent in enumerate(network.nodes):
        _, branches = _routing(old.node(index)[0], old.tests[:0], old.answers.shape[1])
        consultants = list(parent.consultants)
        for branch, answer in enumerate(old.answers[branches["answer"]]):
            if consultants[branch] < 0:
                consultants[branch] = len(nodes)
                scores, last = scores_of(answer[None])[0], TopClass((0,), (0.0,))
                nodes.append(Node(scores, (), last, (-1,), (parent.branch_rows[branch],), (0.0,)))
            node, pieces = nodes[consultants[branch]], defaultdict(list)
            for sign, effects in ((1, node.effects), (-1, parent.effects)):
                for effect in effects:
                    pieces[effect.quantities].append(Piece(effect.axes, (), sign * effect.values))
            effects = tuple(map(_summed, pieces.values()))
            nodes[consultants[branch]] = replace(
                node, bias=node.bias - parent.bias, effects=effects
            )
        nodes[index] = replace(nodes[index], consultants=tuple(consultants))
    return replace(network, nodes=tuple(nodes))


def _node(old: OldNetwork, index: int, rows: TrainingRows, is_card: bool) -> Node:
    (neurons, terms, weights), n_classes = old.node(index), old.answers.shape[1]
    to_outputs = _as_outputs(np.eye(n_classes)[neurons["label"]])
    bias, tables = neurons["bias"] @ to_outputs, old.tables.get(index, ())
    pieces = [
        _term_piece(term, by_neuron, rows)
        for term, by_neuron in zip(terms, weights.T, strict=True)
        if by_neuron.any()
    ]
    pieces = [_in_order(replace(p, values=p.values @ to_outputs)) for p in (*pieces, *tables)]
    parts: dict[tuple[Quantity, ...], list[Piece]] = {piece.quantities: [] for piece in pieces}
    for piece in pieces:
        centred, mean = ([piece], 0.0) if is_card else _centred(piece, parts)
        bias = bias + mean
        for part in centred:
            parts[part.quantities].append(part)

    shares = {table.axes[0].key: table.shares[0] for table in tables if len(table.axes) == 1}
    effects = []
    for effect in map(_summed, parts.values()):
        if len(effect.axes) == 1 and (key := effect.axes[0].key) in shares:
            effect = replace(effect, tally=Tally(shares[key] * neurons["rows"].sum()))
        effects.append(effect)
    router, branches = _routing(neurons, old.tests[index : index + 1], n_classes)
    by_branch = (tuple(branches[name].tolist()) for name in ("consultant", "rows", "errors"))
    return Node(bias, tuple(effects), router, *by_branch)


def _routing(neurons: np.ndarray, test: np.ndarray, n_classes: int) -> tuple[Router, np.ndarray]:
    """A node's router, and the neuron that stands for each of its branches."""
    if len(test) and test["kind"][0] != ONE:
        ((column, kind, gap_passes, _, _, value),) = _tests(test).tolist()
        return Test(column, kind, value, gap_passes), neurons[:2]
    if n_classes != 2:
        return TopClass(tuple(neurons["label"].tolist()), tuple(neurons["lean"].tolist())), neurons
    branches = np.zeros(2, neurons.dtype)
    branches["consultant"] = -1
    if len(neurons) == 1 and neurons["consultant"][0] >= 0:  # It takes every row.
        branches["lean"] = -np.finfo(float).max
    branches[neurons["label"]] = neurons
    return ScoreSide(float(branches["lean"][0] - branches["lean"][1])), branches


def _term_piece(term: np.ndarray, weights: np.ndarray, rows: TrainingRows) -> Piece:
    axes: list[Axis] = []
    shares: list[np.ndarray] = []
    values = weights
    for factor in term[term["kind"] != ONE][::-1]:
        axis, heights = _factor_table(factor, rows)
        # Any shares will do that give the factor its mean.
        low, high, span = heights.argmin(), heights.argmax(), np.ptp(heights)
        fraction = (rows.mean_of(factor) - heights[low]) / span if span else 0.0
        axes.insert(0, axis)
        shares.insert(0, np.bincount([low, high], [1 - fraction, fraction], len(heights)))
        values = np.multiply.outer(heights, values)
    require(len(axes) > 0, "a term reads no column")
    return Piece(tuple(axes), tuple(shares), values)


def _factor_table(factor: Any, rows: TrainingRows) -> tuple[Axis, np.ndarray]:
    """An axis on which a factor is exact, and its value in each slot."""
    kind, column, origin, slope, low, high, gap = factor.item()
    quantity = Quantity(column)
    if kind == STEP:
        return Axis(quantity, np.array([origin, origin])), np.array([0.0, 1.0, gap])
    if kind == LEVEL:
        return Axis(quantity, np.zeros(1), np.array([origin])), np.array([0.0, 1.0, gap])
    if kind == MISSING:
        return Axis(quantity, np.zeros(1)), np.array([0.0, gap])
    caps = [cap for cap in (low, high) if abs(cap - origin) * slope < _UNBOUNDED]
    knots = np.array(caps)
    if len(caps) < 2:
        reach = _FARTHEST_KNOT / slope
        seen = rows.ranges[column] if column < len(rows.ranges) else np.full(2, origin)
        ends = _enclosing(caps or [origin], seen.clip(origin - reach, origin + reach), 1 / slope)
        knots = np.unique([*ends, *caps])
    heights = (knots.clip(low, high) - origin) * slope
    return Axis(quantity, knots, runs_on=len(caps) < 2), np.append(heights, gap)


def _enclosing(inner: Any, ends: np.ndarray, step: float) -> list[float]:
    """Two knots strictly outside all of `inner`: the `ends` if they are, or else a `step` out."""
    low, high = min(inner), max(inner)
    below = ends[0] if ends[0] < low else min(low - step, np.nextafter(low, -np.inf))
    above = ends[-1] if ends[-1] > high else max(high + step, np.nextafter(high, np.inf))
    return [below, above]


def _in_order(piece: Piece) -> Piece:
    if piece.quantities[0] <= piece.quantities[-1]:
        return piece
    return Piece(piece.axes[::-1], piece.shares[::-1], piece.values.swapaxes(0, 1))


def _centred(piece: Piece, subjects: Mapping[Any, Any]) -> tuple[list[Piece], np.ndarray]:
    """Pieces that average zero, and the mean that they leave.

    A pair hands what a column does on average to that column's effect. Where the node has none,
    the pair keeps it, so that the model has as many effects as it was saved with.
    """
    mean = piece.values
    for shares in piece.shares:
        mean = np.tensordot(shares, mean, 1)
    values, margins = piece.values - mean, []
    for side, axis in enumerate(piece.axes if len(set(piece.quantities)) == 2 else ()):
        if (axis.quantity,) in subjects:
            margin = np.tensordot(piece.shares[1 - side], values, (0, 1 - side))
            margins.append(Piece((axis,), (piece.shares[side],), margin))
            values = values - np.expand_dims(margin, 1 - side)
    return [replace(piece, values=values), *margins], mean


def _summed(pieces: list[Piece]) -> Effect:
    every_axis = [axis for piece in pieces for axis in piece.axes]
    axes = tuple(
        _union([axis for axis in every_axis if axis.quantity == quantity])
        for quantity in pieces[0].quantities
    )
    shape = *(axis.n_slots for axis in axes), pieces[0].values.shape[-1]
    require(np.prod(shape, dtype=object) <= _MOST_CELLS, "a pair has too many terms")
    total = np.zeros(shape)
    for piece in pieces:
        values = piece.values
        for side, (source, target) in enumerate(zip(piece.axes, axes, strict=True)):
            values = _resampled(values.swapaxes(0, side), source, target).swapaxes(0, side)
        total += values
    return Effect(axes, total)


def _union(axes: list[Axis]) -> Axis:
    """An axis that can say exactly what any of these says."""
    if len({axis.key for axis in axes}) == 1:
        return axes[0]
    curves = [axis for axis in axes if len(axis.knots) > 1] or axes[:1]
    knots = np.unique(np.concatenate([axis.knots for axis in curves]))
    steps = np.unique(np.concatenate([a.knots[1:][np.diff(a.knots) == 0] for a in curves]))
    runs_on = any(axis.runs_on for axis in axes)
    if runs_on and (flat_ended := [axis.knots for axis in curves if not axis.runs_on]):
        # Only the lines may slope in the end segments, since those run on.
        knots = np.union1d(knots, _enclosing(np.concatenate(flat_ended), knots, np.ptp(knots) / 8))
    codes = np.unique(np.concatenate([axis.codes for axis in axes]))
    return Axis(axes[0].quantity, np.sort(np.append(knots, steps)), codes, runs_on)


def _resampled(values: np.ndarray, source: Axis, target: Axis) -> np.ndarray:
    """`values`, whose first dimension is the slots of `source`, in the slots of `target`."""
    if source.key == target.key:
        return values
    slots, fractions = replace(source, codes=np.zeros(0)).locate(target.knots)
    for after_step in np.flatnonzero(np.diff(target.knots) == 0) + 1:
        if len(same := np.flatnonzero(source.knots == target.knots[after_step])):
            slots[after_step], fractions[after_step] = same[-1], 0.0
    code_slots, code_fractions = source.locate(np.append(target.codes, np.nan))
    slots, fractions = np.append(slots, code_slots), np.append(fractions, code_fractions)
    following = np.minimum(slots + 1, len(values) - 1)
    return mix(values[slots], values[following], fractions.reshape(-1, *[1] * (values.ndim - 1)))
