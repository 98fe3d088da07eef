"""A job whose parts share nothing but a network."""

import json
import os
import subprocess
import sys

import pytest

from harness.apart import ROWS
from harness.rows import NOISE_ROW_BYTES
from harness.systems import ROOT


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="making network namespaces takes root")
def test_job_runs_over_tls_with_each_part_in_its_own_network_namespace():
    # A process of its own, since it leaves this one's network.
    ran = subprocess.run([sys.executable, "-m", "harness.apart"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    seen = json.loads(ran.stdout.splitlines()[-1])
    assert seen["read"] == seen["written"]
    assert (seen["namespaces"], seen["local_files"]) == (7, 0)
    assert min(seen["sent_by_workers"]) > ROWS * NOISE_ROW_BYTES / 10
