import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables, which are not part of the repository."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("UPSTARTNET_DATA", beside_checkout))
    if not folder.is_dir():
        unavailable(f"no tables at {folder}; set UPSTARTNET_DATA")
    return folder
