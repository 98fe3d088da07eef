"""Faro for PySpark.

    spark = faro.configure(SparkSession.builder, cluster="host1:7700,host2:7700").getOrCreate()

Importing it needs no PySpark. It runs on Python 3.7, the last that PySpark 2.4 does.
"""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from faro import _launch

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from pyspark.sql import SparkSession

__all__ = ["configure", "jar"]

_Builder = TypeVar("_Builder", bound="SparkSession.Builder")

_MANAGER = "spark.shuffle.manager"
_CLUSTER = "spark.faro.cluster"
_EXECUTOR_PATH = "spark.executor.extraClassPath"


def jar() -> Path:
    """The plugin for the installed PySpark."""
    return Path(__file__).absolute().with_name("jars") / ("faro-spark2.jar" if _major() < 3 else "faro-spark.jar")


def configure(builder: _Builder, cluster: str | Sequence[str] | None = None) -> _Builder:
    """Has the session that `builder` makes shuffle through Faro, and returns the builder.

    `cluster` names the workers, as `spark.faro.cluster` does or as a list of addresses. With None that setting is
    left alone, and where it is unset the shuffle is local.

    Class paths and jars that are already set, on the builder or for Spark's launcher, are kept. So call this last:
    one that is set afterwards replaces Faro's. Raises RuntimeError if it is too late to choose the shuffle.
    """
    from pyspark.sql import SparkSession

    if not isinstance(builder, SparkSession.Builder):
        raise TypeError(f"faro.configure takes pyspark.sql.SparkSession.builder, not {builder!r}")
    wanted = {_MANAGER: "org.apache.spark.shuffle.faro.FaroShuffleManager"}
    if cluster is not None:
        wanted[_CLUSTER] = cluster if isinstance(cluster, str) else ",".join(cluster)
        if not wanted[_CLUSTER].strip():
            raise ValueError("cluster is empty: name the workers, or pass None for the local shuffle")
    options = {key: str(value) for key, value in builder._options.items() if value is not None}
    _refuse_a_connect_server(options.get("spark.remote", os.environ.get("SPARK_REMOTE")))
    _refuse_a_context_without(wanted)

    jvm = _launch.running_jvm()
    settings = {**(_launch.settings_of(jvm) if jvm else _launch.planned_settings()), **options}
    if jvm:
        _launch.add_to_running(jvm, jar())
    else:
        wanted[_launch.DRIVER_PATH] = _joined(settings.get(_launch.DRIVER_PATH), os.pathsep, str(jar()))
        _launch.insist_on_driver_path(wanted[_launch.DRIVER_PATH])
    for key, value in {**wanted, **_reach_executors(settings, jvm)}.items():
        builder.config(key, value)
    return builder


def _major() -> int:
    import pyspark

    return int(pyspark.__version__.split(".")[0])


def _joined(entries: str | None, separator: str, entry: str) -> str:
    """A list with `entry` in it once."""
    if not entries:
        return entry
    return entries if entry in entries.split(separator) else entries + separator + entry


def _reach_executors(settings: Mapping[str, str], jvm: Any) -> dict[str, str]:
    """The settings that give executors the jar before they make their shuffle manager."""
    master = settings.get("spark.master", os.environ.get("MASTER", "local"))
    path = _joined(settings.get(_EXECUTOR_PATH), os.pathsep, str(jar()))

    def shipped_by(key: str) -> dict[str, str]:
        return {key: _joined(settings.get(key), ",", jar().as_uri())}

    if master.startswith("local"):
        return {_EXECUTOR_PATH: path}
    # In cluster mode this runs in a container, after the launcher has sent all that it will.
    if master.startswith("yarn") and settings.get("spark.submit.deployMode") != "cluster":
        return {_EXECUTOR_PATH: _joined(path, os.pathsep, jar().name), **shipped_by("spark.yarn.dist.jars")}
    # Only since Spark 4 do executors fetch jars in time. A builder's list would replace the packages that the
    # launcher has yet to resolve into it.
    if _major() >= 4 and not master.startswith("yarn") and (jvm or "spark.jars.packages" not in settings):
        return {_EXECUTOR_PATH: path, **shipped_by("spark.jars")}
    logging.getLogger(__name__).warning(
        "Spark cannot send Faro's jar to the executors of %s in time. Each host needs it at %s, in Spark's jars "
        "folder, or on %s.",
        master,
        jar(),
        _EXECUTOR_PATH,
    )
    return {_EXECUTOR_PATH: path}


def _refuse_a_connect_server(remote: str | None) -> None:
    if remote and remote.startswith("sc://"):
        raise RuntimeError("A Spark Connect client cannot choose the shuffle: set Faro up on the Connect server")


def _refuse_a_context_without(wanted: Mapping[str, str]) -> None:
    from pyspark import SparkContext

    context = SparkContext._active_spark_context
    for key, value in wanted.items():
        if context and context.getConf().get(key) != value:
            raise RuntimeError(
                f"Spark is already running without {key}={value}, which it reads only when it starts. "
                "Call spark.stop() before faro.configure."
            )
