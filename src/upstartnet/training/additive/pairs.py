"""Finding the pairs of columns that act together, and the shapes of their grids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upstartnet.compiling import frozen, training_kernel
from upstartnet.training import config
from upstartnet.training.additive.columns import GridSide
from upstartnet.training.additive.design import LocatedRows
from upstartnet.training.additive.effects import GRID, PRODUCT, Part, PenalisedEffect
from upstartnet.training.additive.variances import TRIED_VARIANCES, log_evidence
from upstartnet.workers import Workers

_SLIGHTEST_ROW = 0.02  # Of the mean curvature. A row that is surely right tells nothing.


class Screened(NamedTuple):
    """For each two sides, the first before the second."""

    evidence: np.ndarray  # (sides, sides): about the nats that a grid would gain.
    variances: np.ndarray  # (2, sides, sides): those that suit its plain part, and its waves.


def screen(
    located: LocatedRows,
    sides: Sequence[GridSide],
    gradient: np.ndarray,
    curvature: np.ndarray,
    inflations: np.ndarray,
    workers: Workers,
) -> Screened:
    """A score test of every pair at once, from two-way histograms of the loss's derivatives."""
    nearest = frozen(located.nearest([side.axis for side in sides]))
    slot_starts = np.cumsum([0] + [len(side.shapes) for side in sides])
    owners = np.repeat(np.arange(len(sides)), [side.shapes.shape[1] for side in sides])
    is_plain = np.concatenate([side.is_plain for side in sides])
    first, second = np.nonzero(owners[:, None] < owners)
    is_wavy = ~(is_plain[first] & is_plain[second])
    # Along columns that move together, broad shapes add little to what each does alone. So a
    # third part has a weight for each cell.
    slot_owners = np.repeat(np.arange(len(sides)), np.diff(slot_starts))
    cells = np.nonzero(slot_owners[:, None] < slot_owners)
    kinds = np.append(is_wavy, np.full(len(cells[0]), 2))
    pairs = (
        np.append(owners[first], slot_owners[cells[0]]),
        np.append(owners[second], slot_owners[cells[1]]),
    )
    parts = np.ravel_multi_index((kinds, *pairs), (3, len(sides), len(sides)))
    inflation = inflations[pairs].astype(np.float32)

    def evidence_for(output: int) -> np.ndarray:
        slopes, bends = gradient[:, output], curvature[:, output]
        rows = np.flatnonzero(bends > _SLIGHTEST_ROW * bends.mean())
        amounts = frozen(np.column_stack([slopes[rows], bends[rows]]), np.float32)
        sums = np.zeros((slot_starts[-1], slot_starts[-1], 2), np.float32)
        cross_histograms(frozen(nearest[:, rows]), slot_starts, amounts, sums)
        shapes = np.zeros((slot_starts[-1], len(owners)), np.float32)
        for index, side in enumerate(sides):
            # What is constant where this output is in doubt is no interaction.
            span = slice(slot_starts[index], slot_starts[index + 1])
            shares = sums[span, span, 1].diagonal() + 1e-30
            shapes[span, owners == index] = side.shapes - shares @ side.shapes / shares.sum()
        by_cell, information = frozen(sums[..., 0]), frozen(sums[..., 1])
        slopes = np.append((shapes.T @ by_cell @ shapes)[first, second], by_cell[cells])
        information = np.append(
            ((shapes**2).T @ information @ shapes**2)[first, second], information[cells]
        )
        pulls = np.square(slopes) / inflation
        evidence = (log_evidence(pulls, information, variance) for variance in TRIED_VARIANCES)
        return np.array([np.bincount(parts, nats, 3 * len(sides) ** 2) for nats in evidence])

    evidence = np.sum(workers.map(evidence_for, range(gradient.shape[1])), axis=0)
    evidence = evidence.reshape(-1, 3, len(sides), len(sides))
    of_plain, of_waves, of_cells = evidence.max(axis=0).clip(0)
    variances = TRIED_VARIANCES[evidence.argmax(axis=0)]
    is_local = of_cells > of_plain + of_waves
    variances[1][is_local] = config.FIRST_VARIANCE
    return Screened(np.maximum(of_plain + of_waves, of_cells), variances[:2])


@training_kernel
def cross_histograms(
    nearest: np.ndarray, starts: np.ndarray, amounts: np.ndarray, sums: np.ndarray
) -> None:
    """Add each row's two `amounts` to its cell for every two sides, and for each with itself."""
    for a in range(len(nearest)):
        for b in range(a, len(nearest)):
            for i in range(len(amounts)):
                row = np.uint64(starts[a] + nearest[a, i])
                column = np.uint64(starts[b] + nearest[b, i])
                sums[row, column, 0] += amounts[i, 0]
                sums[row, column, 1] += amounts[i, 1]


def grid(
    located: LocatedRows,
    weights: np.ndarray,
    sides: tuple[GridSide, GridSide],
    fewest_rows: int,
    n_outputs: int,
) -> PenalisedEffect:
    """A grid of the broadest products of two sides' shapes.

    Each shape fades to 0 in cells with few rows. It is also pure: its weighted mean is 0 along
    every slot of either axis, so it holds nothing that one column could do alone.
    """
    a, b = sides
    axes, shape = (a.axis, b.axis), (a.axis.n_slots, b.axis.n_slots)
    amplitudes = np.outer(a.amplitudes, b.amplitudes)
    fewest, most = config.GRID_SHAPES
    most = min(amplitudes.size // 2 + fewest, most)
    broadest = np.argsort(-amplitudes.round(9), axis=None, kind="stable")[:most]
    i, j = np.unravel_index(broadest, amplitudes.shape)
    shapes = (a.shapes[:, None, i] * b.shapes[None, :, j]).reshape(-1, len(i))

    cells = np.ravel_multi_index(tuple(located.nearest(axes)), shape)
    counts = np.bincount(cells, minlength=len(shapes))
    fade = ((counts + 1 - fewest_rows) / fewest_rows).clip(0, 1)
    masses = fade * _cell_weights(located, weights, sides)
    margins = np.hstack(
        [np.eye(shape[0]).repeat(shape[1], 0), np.tile(np.eye(shape[1]), (shape[0], 1))]
    )
    weighted = margins.T * masses
    normal = weighted @ margins + 1e-12 * (masses.sum() or 1) * np.eye(sum(shape))
    shapes = fade[:, None] * (shapes - margins @ np.linalg.solve(normal, weighted @ shapes))

    is_plain = a.is_plain[i] & b.is_plain[j]
    parts = [Part(PRODUCT, shapes[:, is_plain]), Part(GRID, shapes[:, ~is_plain])]
    return PenalisedEffect.of(axes, parts, n_outputs)


def _cell_weights(
    located: LocatedRows, weights: np.ndarray, sides: tuple[GridSide, GridSide]
) -> np.ndarray:
    """Each row's weight, shared among the four cells that it mixes."""
    (i, along_first), (j, along_second) = located.on([side.axis for side in sides])
    stride, size = sides[1].axis.n_slots, sides[0].axis.n_slots * sides[1].axis.n_slots
    cells, totals = i.astype(np.int64) * stride + j, np.zeros(size + stride + 1)
    for down, of_row in enumerate([weights * (1 - along_first), weights * along_first]):
        for across, share in enumerate([1 - along_second, along_second]):
            totals[down * stride + across :][:size] += np.bincount(cells, of_row * share, size)
    return totals[:size]
