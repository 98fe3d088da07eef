"""The files of deploy/, with a real worker reading what they would hand it. No container or cluster is run."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from harness.console import Console
from harness.credentials import Credentials
from harness.servers import Server, free_port, running
from harness.systems import DIST, ROOT
from harness.tools import tool

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/faro"
FIELDS = {"metadata.name": "faro-0", "spec.nodeName": "node-a", "metadata.labels['topology.kubernetes.io/zone']": ""}


def helm(*words, values):
    return subprocess.run(
        [tool("helm"), *words, CHART, "-f", "-"], input=json.dumps(values), text=True, capture_output=True
    )


def render(**values):
    """The chart's objects by kind, once it has passed the linter."""
    for run in (helm("lint", "--strict", values=values), helm("template", "faro", "-n", "shuffle", values=values)):
        assert run.returncode == 0, run.stdout + run.stderr
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(run.stdout)}


def as_kubelet(pod, root):
    """The container's command and variables, with its volumes under `root`."""
    [container] = pod["containers"]
    env = {it["name"]: it.get("value") or FIELDS[it["valueFrom"]["fieldRef"]["fieldPath"]] for it in container["env"]}
    args = [re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], arg) for arg in container["args"]]
    for mount in container["volumeMounts"]:
        args = [arg.replace(f"={mount['mountPath']}/", f"={root / mount['name']}/") for arg in args]
    return [str(DIST / "faro"), *args], env


def settings(command, env=None):
    return subprocess.check_output([*command, "--show-settings"], env=os.environ | (env or {}), text=True)


def test_a_worker_runs_on_what_the_chart_renders_and_passes_its_probes(tmp_path):
    ports = {"data": free_port(), "http": free_port()}
    objects = render(credentialsSecret="keys", ports=ports, disks={"count": 2})
    stateful = objects["StatefulSet"]["spec"]
    pod = stateful["template"]["spec"]
    [container], [secret] = pod["containers"], pod["volumes"]
    keys = Credentials(tmp_path / secret["name"])
    keys.worker.chmod(secret["secret"]["defaultMode"])
    volumes = {secret["name"], *(claim["metadata"]["name"] for claim in stateful["volumeClaimTemplates"])}
    assert {mount["name"] for mount in container["volumeMounts"]} == volumes

    command, env = as_kubelet(pod, tmp_path)
    worker = Server(command, ports["data"], tmp_path / "worker", env)
    with running([worker]):
        stranger, console = Console(ports["http"]), Console(ports["http"], keys.console_token)
        stranger.await_start()
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            probe = container[kind]["httpGet"]
            [port] = [port["containerPort"] for port in container["ports"] if port["name"] == probe["port"]]
            assert Console(port).get(probe["path"])[0] == 200
        assert stranger.get("/metrics")[0] == 401
        assert console.total("faro_worker_info", 'node="node-a",zone=""') == 1
        assert console.total("faro_disk_state", 'state="writable"') == 2
    assert {json.loads(line)["level"] for line in worker.log().splitlines()} == {"INFO"}

    service, labels = objects["Service"]["spec"], stateful["template"]["metadata"]["labels"]
    [apart] = pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    selectors = (stateful["selector"], objects["PodDisruptionBudget"]["spec"]["selector"], apart["labelSelector"])
    assert [service["selector"], *(selector["matchLabels"] for selector in selectors)] == [labels] * 4
    assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)
    assert stateful["serviceName"] == objects["Service"]["metadata"]["name"]
    assert pod["enableServiceLinks"] is False


def test_a_worker_reads_the_charts_other_choices(tmp_path):
    choices = {"registry": "zk://zk:2181/faro", "zone": "b", "listenHost": "[::]", "extraArgs": ["--lease=10m"]}
    pod = render(insecure=True, antiAffinity="preferred", **choices)["StatefulSet"]["spec"]["template"]["spec"]
    read = settings(*as_kubelet(pod, tmp_path))
    for expected in (
        "faro-0.faro.shuffle.svc:7700",
        "zk://zk:2181/faro",
        'zone = "b"',
        "[::]:7780",
        'insecure = "true"',
    ):
        assert expected in read


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({}, "credentialsSecret"),
        ({"insecure": True, "credentialsSecret": "keys"}, "not both"),
        ({"insecure": True, "replicas": 5}, "replicas"),
    ],
)
def test_the_chart_refuses_unsafe_or_unknown_values(values, cause):
    refused = helm("template", values=values)
    assert refused.returncode != 0
    assert cause in refused.stderr


def test_the_image_is_of_this_release_runs_as_the_charts_user_and_does_not_start_open(tmp_path):
    steps = dict(re.findall(r"^([A-Z]+) (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE))
    pod = render(insecure=True)["StatefulSet"]["spec"]["template"]["spec"]
    assert steps["USER"] == "{runAsUser}:{runAsGroup}".format(**pod["securityContext"]) != "0:0"
    assert pod["containers"][0]["image"] == ":".join(subprocess.check_output([DIST / "faro", "-V"], text=True).split())

    env = dict(pair.split("=") for pair in shlex.split(steps["ENV"]))
    command = [DIST / "faro", *json.loads(steps["CMD"])]
    assert all(value in settings(command, env) for value in env.values())
    own = {"FARO_DIR": str(tmp_path), "FARO_LISTEN": env["FARO_LISTEN"].replace(":7700", ":0")}
    refused = subprocess.run(command, env=os.environ | env | own, capture_output=True, text=True, timeout=30)
    assert "--insecure" in refused.stderr


def test_the_units_command_reads_the_example_settings():
    [line] = re.findall("^ExecStart=(.*)", (DEPLOY / "systemd/faro-worker.service").read_text(), re.MULTILINE)
    command = [word.replace("/etc/faro", str(DEPLOY / "systemd")) for word in line.split()[1:]]
    assert "/var/lib/faro" in settings([DIST / "faro", *command])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "faro-worker.service"
    unit.write_text((DEPLOY / "systemd" / unit.name).read_text().replace("/usr/local/bin", str(DIST)))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=True)
    assert unit.name not in verified.stderr
