"""The exposure and the offset: columns that enter a prediction as they are, and are not learned."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from upstartnet.errors import InputError
from upstartnet.estimators.labels import require
from upstartnet.estimators.parameters import column_index
from upstartnet.table.column import Column
from upstartnet.table.schema import Schema
from upstartnet.table.targets import suits_exposure, suits_offset


class Fixed(NamedTuple):
    """Each is None, or a column: as the user named it, or by its index once it is `located`."""

    exposure: Any = None
    offset: Any = None

    def located(self, schema: Schema) -> tuple["Fixed", Schema]:
        """Their indices, and a schema that reads them as numbers even if they never varied."""
        columns, indices = list(schema.columns), {}
        for role, asked in self._asdict().items():
            if asked is None:
                continue
            indices[role] = column_index(asked, schema.names, role)
            column = columns[indices[role]]
            if column.reason in ("constant", "empty"):
                columns[indices[role]] = Column(column.name, "number", holds="numbers")
            elif column.kind != "number":
                raise InputError(f"The {role} {column.name!r} must hold numbers, and only those.")
        if len(set(indices.values())) < len(indices):
            raise InputError("One column cannot be both the exposure and the offset.")
        return Fixed(**indices), replace(schema, columns=tuple(columns))

    def check(self, schema: Schema, matrix: np.ndarray, targets: np.ndarray | None = None) -> None:
        """Refuse the first row whose exposure or offset cannot be used."""
        if self.exposure is not None:
            cells, name = matrix[:, self.exposure], schema.columns[self.exposure].name
            require(f"The exposure {name!r}", cells, *suits_exposure(cells, targets))
        if self.offset is not None:
            cells, name = matrix[:, self.offset], schema.columns[self.offset].name
            require(f"The offset {name!r}", cells, *suits_offset(cells))


NONE_FIXED = Fixed()
