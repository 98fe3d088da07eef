"""The six core jobs under Faro, with credentials and so with TLS on every connection, and without."""

from bench.model import Suite
from bench.rig import FARO, FARO_TLS
from bench.suites import core

SUITE = Suite(f"{__doc__}\n\n{core.__doc__}", core.run, only_systems=(FARO_TLS, FARO))
