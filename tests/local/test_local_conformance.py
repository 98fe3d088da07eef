"""The conformance cases again, on the local store. `make test` runs those that conftest.py names."""

import pytest

from tests.test_conformance import *  # noqa: F403


@pytest.fixture(autouse=True)
def _in_the_local_store(seen):
    yield
    assert seen.lines("stays on local disks")
    assert "Spark's own shuffle serves" not in seen.log()
