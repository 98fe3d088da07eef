"""Fixtures that run Java programs on any release of Spark."""

import contextlib

import pytest

from harness import systems
from harness.credentials import secured
from harness.homes import Home, java_home
from harness.releases import classpaths


@pytest.fixture
def new_home(tmp_path):
    """Makes a Spark home that holds a program, and shows the end of its log if the test fails."""
    homes = []

    def new(release, java, needs, program):
        assert java_home(java).exists(), f"run `make .build/jdk-{java}/installed`"
        homes.append(Home(tmp_path, release, classpaths([release], needs)[release], java))
        homes[-1].compile(program)
        return homes[-1]

    yield new
    for home in homes:
        with contextlib.suppress(FileNotFoundError):
            print(home.log()[-8000:])


@pytest.fixture(params=["local", "workers"])
def store(request):
    """Faro with no cluster, and with three workers that speak TLS."""
    if request.param == "local":
        yield systems.System(conf={"spark.shuffle.manager": systems.FARO_MANAGER})
    else:
        with secured() as cluster:
            yield cluster
