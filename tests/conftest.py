import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def outside_folder(variable, name):
    """Recordings of real people are not ours to ship, so they are looked for outside the checkout."""
    folder = Path(os.environ.get(variable, Path(__file__).parents[2] / "shared" / name))
    if not folder.is_dir():
        pytest.skip(f"real recordings are absent: set {variable} to their folder")
    return folder


@pytest.fixture(scope="session")
def data():
    return outside_folder("STREAMSTYLE_DATA", "data")


@pytest.fixture(scope="session")
def samples():
    return outside_folder("STREAMSTYLE_SAMPLES", "samples")
