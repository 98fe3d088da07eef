"""What `make package` leaves works far from the checkout, and on the oldest systems that it claims."""

import os
import platform
import re
import subprocess
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pyspark
import pytest

from harness.homes import DIE_WITH_PARENT, java_home
from harness.servers import Server, free_port, running
from harness.stranger import stranger
from harness.systems import DIST, FARO_MANAGER, ROOT
from harness.tools import tool

pytestmark = [pytest.mark.slow, pytest.mark.packaged]

HERE = Path(__file__).parent
ARCH = platform.machine()
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
NAME = f"faro-{VERSION}-linux-{ARCH}"
ARCHIVE = DIST / f"{NAME}.tar.gz"
WHEEL = DIST / f"faro-{VERSION}-py3-none-manylinux_2_17_{ARCH}.manylinux2014_{ARCH}.whl"
JARS = {"faro-flink.jar", "faro-mapreduce.jar", "faro-spark.jar", "faro-spark2.jar"}


@pytest.fixture
def user():
    if os.geteuid() != 0:
        pytest.skip("mounting and changing user take root")
    with stranger() as user:
        assert user.run("id -u") != "0\n"
        assert user.attempt(f"ls {ROOT}").returncode != 0
        assert user.run("ls -A") == ""
        user.give(HERE / "job.py")
        yield user


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    subprocess.run(["tar", "xf", ARCHIVE, "-C", folder], check=True)
    return folder / NAME


def test_the_archive_runs_a_job_for_a_stranger_whose_tmp_is_noexec(user):
    user.run(f"tar xf {user.give(ARCHIVE)}")
    jar = user.home / NAME / "faro-spark.jar"
    with user.workers(f"{NAME}/faro") as cluster:
        user.run(f"{NAME}/faro check --cluster {cluster}")
        submit = (
            f"spark-submit --driver-class-path {jar} --conf spark.executor.extraClassPath={jar} "
            f"--conf spark.shuffle.manager={FARO_MANAGER} --conf spark.faro.cluster={cluster}"
        )
        assert f"FaroShuffleManager\ncluster {cluster}\n" in user.run(f"{submit} job.py --submitted --master local[2]")
        refused = user.attempt(f"{submit} --driver-java-options -Dfaro.native.dir=/tmp job.py --submitted")
        assert refused.returncode != 0
        assert "cannot load its native library through /tmp" in refused.stdout + refused.stderr


def test_the_wheel_runs_a_job_for_a_stranger(user):
    user.run("python3 -m venv --without-pip venv")
    user.run(f"python -m pip install --no-index {user.give(WHEEL)}")
    assert user.run("faro --version") == f"faro {VERSION}\n"
    user.run("env -u PYTHONPATH python -c 'import faro, importlib.util as u; assert not u.find_spec(\"pyspark\")'")
    with user.workers("faro") as cluster:
        assert f"FaroShuffleManager\ncluster {cluster}\n" in user.run(f"python job.py --cluster {cluster}")


def test_the_wheel_is_typed_and_has_both_spark_jars_and_the_licences():
    names = {"faro/py.typed", "faro/jars/faro-spark.jar", "faro/jars/faro-spark2.jar", "faro/licenses/crates.txt"}
    assert names <= set(zipfile.ZipFile(WHEEL).namelist())


def test_the_archive_has_every_jar_the_deploy_files_and_the_licences_of_c_libraries(unpacked):
    assert {jar.name for jar in unpacked.glob("*.jar")} == JARS
    assert (unpacked / "deploy/helm/faro/Chart.yaml").is_file()
    assert (unpacked / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    text = (unpacked / "licenses/crates.txt").read_text()
    for library in ("aws-lc", "mimalloc/v3", "zstd"):
        assert f"{library}/LICENSE\n" in text
    assert "\nproptest " not in text
    with tarfile.open(ARCHIVE) as archive:
        assert {(entry.uid, entry.mode & 0o044) for entry in archive} == {(0, 0o044)}


def test_the_command_does_not_name_its_builders_home(unpacked):
    command = (unpacked / "faro").read_bytes()
    assert b"cargo/registry" in command
    assert bytes(Path.home() / ".cargo") not in command


def test_native_code_asks_for_nothing_but_glibc_2_17(unpacked, tmp_path):
    inside = f"faro/core/linux-{ARCH}/libfaro_jni.so"
    libraries = [zipfile.ZipFile(unpacked / jar).extract(inside, tmp_path / jar) for jar in JARS]
    for file in [unpacked / "faro", *libraries]:
        headers = subprocess.check_output(["objdump", "--private-headers", file], text=True)
        assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", headers)) <= 17
        for needed in re.findall(r"NEEDED\s+(\S+)", headers):
            assert re.match(r"lib(c|dl|m|pthread|rt|util)\.so|ld-linux", needed)


@pytest.mark.skipif(ARCH != "x86_64", reason="the sysroot and the CPU are x86-64's")
def test_rows_make_the_round_trip_over_tls_on_glibc_2_17_and_the_first_x86_64(unpacked, tmp_path):
    sysroot = ROOT / ".build/sysroot/x86_64-conda-linux-gnu/sysroot"
    old = [*DIE_WITH_PARENT, tool("qemu-x86_64"), "-cpu", "Opteron_G1,-pni", "-L", str(sysroot)]
    old += ["-E", f"LD_LIBRARY_PATH={sysroot}/lib64"]
    [slf4j] = Path(pyspark.__file__).with_name("jars").glob("slf4j-api-*.jar")
    path = f"{unpacked}/faro-spark.jar:{slf4j}:{tmp_path}"
    subprocess.run(["javac", "--release", "8", "-cp", path, "-d", tmp_path, HERE / "RoundTrip.java"], check=True)
    keys, port = tmp_path / "keys", free_port()
    subprocess.run([*old, unpacked / "faro", "credentials", "init", keys], check=True)
    flags = ["--listen", f"127.0.0.1:{port}", "--dir", str(tmp_path / "data"), f"--credentials={keys}/worker.toml"]
    worker = Server([*old, str(unpacked / "faro"), "worker", *flags], port, tmp_path / "data")
    settings = [f"faro.cluster={worker.address}", f"faro.credentials={keys}/default.toml", "faro.replicas=1"]
    with running([worker]):
        assert "/libc-2.17.so" in Path(f"/proc/{worker.process.pid}/maps").read_text()
        java = [*old, java_home(8) / "bin/java", "-Xmx256m", "-cp", path, "RoundTrip", *settings]
        printed = subprocess.check_output(java, cwd=tmp_path, text=True, timeout=300)
    assert printed.startswith("100000 rows\n")
    assert "/libc-2.17.so" in printed
