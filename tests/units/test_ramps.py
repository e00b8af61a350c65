import numpy as np
import pytest

from upstartnet.units.ramps import ramp_counts


@pytest.mark.parametrize(("waves", "fewest", "most"), [(0, 6, 6), (1, 6, 6), (12, 24, 96)])
def test_a_column_gets_the_ramps_that_its_shape_needs(waves, fewest, most):
    rng = np.random.default_rng(0)
    cells = rng.random((2, 8000))
    labels = rng.random(8000) < 0.5 + 0.4 * np.sin(2 * np.pi * waves * cells[0])
    residuals, curvatures = (labels - labels.mean())[:, None], np.full((8000, 1), 0.25)
    shaped, idle = ramp_counts(cells.argsort(), np.array([8000, 8000]), residuals, curvatures)
    assert fewest <= shaped <= most
    assert idle == 6
