"""The settings that `faro.configure` gives a builder before any JVM runs."""

import os
import shlex
from types import SimpleNamespace

import pyspark
import pytest
from pyspark import SparkContext
from pyspark.sql import SparkSession

import faro
from harness.systems import FARO_MANAGER

pytestmark = pytest.mark.every_spark

DRIVER, EXECUTOR = "spark.driver.extraClassPath", "spark.executor.extraClassPath"
JAR = faro.jar()


@pytest.fixture(autouse=True)
def defaults(monkeypatch, tmp_path):
    """A process with no Spark yet. Returns where its spark-defaults.conf goes."""
    monkeypatch.setattr(SparkContext, "_jvm", None)
    monkeypatch.setattr(SparkContext, "_active_spark_context", None)
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", "pyspark-shell")
    return tmp_path / "spark-defaults.conf"


def configured(options=None, **arguments):
    return faro.configure(SparkSession.builder.config(map=options or {}), **arguments)._options


def test_with_no_cluster_it_sets_the_jar_and_the_manager_alone():
    assert configured() == {"spark.shuffle.manager": FARO_MANAGER, DRIVER: str(JAR), EXECUTOR: str(JAR)}


@pytest.mark.parametrize("cluster", ["a:1,b:2", ["a:1", "b:2"]])
def test_a_cluster_is_a_string_or_a_list(cluster):
    assert configured(cluster=cluster)["spark.faro.cluster"] == "a:1,b:2"


@pytest.mark.parametrize(("version", "name"), [("2.4.8", "faro-spark2.jar"), ("4.1.0.dev1", "faro-spark.jar")])
def test_the_jar_suits_the_installed_pyspark(monkeypatch, version, name):
    monkeypatch.setattr(pyspark, "__version__", version)
    assert configured()[DRIVER].endswith(f"/{name}")


def test_the_builders_settings_are_kept_and_a_second_call_adds_nothing():
    own = {DRIVER: "/d.jar", EXECUTOR: "/e/*", "spark.jars": "x.jar", "spark.faro.cluster": "a:1"}
    added = {DRIVER: f"/d.jar:{JAR}", EXECUTOR: f"/e/*:{JAR}", "spark.shuffle.manager": FARO_MANAGER}
    assert configured(own) == configured(configured(own)) == own | added


@pytest.mark.parametrize(
    "text",
    [
        f"{DRIVER}    /a b/é.jar:/c.jar  \n",
        f"\ufeff{DRIVER}=/a b/é.jar:/c.jar\r\n",
        f"# {DRIVER} /no.jar \\\n  {DRIVER} : /a\\ b/\\u00e9.jar:\\\r\n    /c.jar",
        f"{DRIVER} /no.jar\nflag\nother ends\\\\\n\n{DRIVER}\t/a b/é.jar\\:/c.jar\n! {DRIVER} /no.jar",
    ],
)
def test_a_class_path_in_spark_defaults_is_kept(defaults, text):
    defaults.write_bytes(text.encode())
    assert configured()[DRIVER] == f"/a b/é.jar:/c.jar:{JAR}"


def test_a_properties_file_stands_in_for_spark_defaults(defaults, monkeypatch):
    defaults.write_text(f"{DRIVER} /no.jar")
    defaults.with_name("own").write_text(f"{EXECUTOR} /e.jar")
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", f"--properties-file {defaults.with_name('own')} pyspark-shell")
    assert (configured()[DRIVER], configured()[EXECUTOR]) == (str(JAR), f"/e.jar:{JAR}")


@pytest.mark.parametrize("flag", ["--driver-class-path '/a b'", f"--conf '{DRIVER}=/a b'"])
def test_a_class_path_in_the_launchers_arguments_gains_the_jar(monkeypatch, flag):
    monkeypatch.setenv("PYSPARK_SUBMIT_ARGS", f"{flag} --name x pyspark-shell")
    assert configured()[DRIVER] == f"/a b:{JAR}"
    assert shlex.split(os.environ["PYSPARK_SUBMIT_ARGS"])[-3:] == [
        "--driver-class-path",
        f"/a b:{JAR}",
        "pyspark-shell",
    ]


@pytest.mark.parametrize(
    ("version", "more", "shipped"),
    [("4.0.0", {}, True), ("3.5.0", {}, False), ("4.0.0", {"spark.jars.packages": "a:b:1"}, False)],
)
def test_the_jar_is_shipped_where_spark_can_and_a_warning_says_where_not(monkeypatch, caplog, version, more, shipped):
    monkeypatch.setattr(pyspark, "__version__", version)
    options = configured({"spark.master": "spark://127.0.0.1:7077", "spark.jars": "x.jar", **more})
    assert options["spark.jars"] == (f"x.jar,{JAR.as_uri()}" if shipped else "x.jar")
    assert (f"Each host needs it at {JAR}" in caplog.text) != shipped


def test_yarn_is_asked_to_put_the_jar_in_each_container():
    options = configured({"spark.master": "yarn"})
    assert (options["spark.yarn.dist.jars"], options[EXECUTOR]) == (JAR.as_uri(), f"{JAR}:{JAR.name}")


@pytest.mark.parametrize("version", ["3.5.0", "4.0.0"])
def test_in_yarns_cluster_mode_it_is_too_late_to_send_the_jar(monkeypatch, caplog, version):
    monkeypatch.setattr(pyspark, "__version__", version)
    options = configured({"spark.master": "yarn", "spark.submit.deployMode": "cluster"})
    assert not {"spark.yarn.dist.jars", "spark.jars"} & options.keys()
    assert f"Each host needs it at {JAR}" in caplog.text


def test_a_running_context_is_refused_unless_it_is_as_asked(monkeypatch):
    conf = {"spark.shuffle.manager": FARO_MANAGER}
    monkeypatch.setattr(SparkContext, "_active_spark_context", SimpleNamespace(getConf=lambda: conf))
    assert configured()["spark.shuffle.manager"] == FARO_MANAGER
    with pytest.raises(RuntimeError, match=r"without spark.faro.cluster=a:1.*spark.stop\(\)"):
        configured(cluster="a:1")


def test_mistakes_are_named():
    with pytest.raises(TypeError, match=r"takes pyspark\.sql\.SparkSession\.builder"):
        faro.configure(SparkSession)
    with pytest.raises(ValueError, match="cluster is empty"):
        configured(cluster=[])
    with pytest.raises(RuntimeError, match="on the Connect server"):
        configured({"spark.remote": "sc://127.0.0.1"})
