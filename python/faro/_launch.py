"""The driver's JVM: the settings that it has or will have, and how a jar gets on its class path.

A builder's setting replaces the launcher's, so whatever is added to must first be read from where the launcher will.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
from pathlib import Path
from typing import Any

DRIVER_PATH = "spark.driver.extraClassPath"

_ARGUMENTS = "PYSPARK_SUBMIT_ARGS"
_FLAGS = {
    "--driver-class-path": DRIVER_PATH,
    "--jars": "spark.jars",
    "--master": "spark.master",
    "--packages": "spark.jars.packages",
}


def running_jvm() -> Any:
    """The JVM, if `spark-submit` or an earlier session has started it."""
    from pyspark import SparkContext

    if "PYSPARK_GATEWAY_PORT" in os.environ:
        SparkContext._ensure_initialized()
    return SparkContext._jvm


def settings_of(jvm: Any) -> dict[str, str]:
    from pyspark import SparkConf

    return dict(SparkConf(_jvm=jvm).getAll())


def add_to_running(jvm: Any, jar: Path) -> None:
    """Does for the driver what `--jars` would have."""
    loader = jvm.java.lang.Thread.currentThread().getContextClassLoader()
    if jvm.py4j.reflection.TypeUtil.isInstanceOf("org.apache.spark.util.MutableURLClassLoader", loader):
        loader.addURL(jvm.java.io.File(str(jar)).toURI().toURL())
    elif not loader.getResource("faro/core/Client.class"):
        raise RuntimeError(f"Spark's JVM is already running and takes no more jars: start it with {DRIVER_PATH}={jar}")


def planned_settings() -> dict[str, str]:
    """What the launcher will find in its files and in `PYSPARK_SUBMIT_ARGS`."""
    from pyspark.find_spark_home import _find_spark_home

    arguments = _arguments()
    folder = os.environ.get("SPARK_CONF_DIR") or os.path.join(_find_spark_home(), "conf")
    settings = {}
    if arguments.load_spark_defaults or not arguments.properties_file:
        settings.update(_properties(Path(folder, "spark-defaults.conf")))
    if arguments.properties_file:
        settings.update(_properties(Path(arguments.properties_file)))
    return {**settings, **_given(arguments)}


def insist_on_driver_path(path: str) -> None:
    """Puts `path` in `PYSPARK_SUBMIT_ARGS` if that names another, which the launcher would prefer to a builder's."""
    if _given(_arguments()).get(DRIVER_PATH, path) != path:
        words = shlex.split(os.environ[_ARGUMENTS])
        at = words.index("pyspark-shell") if "pyspark-shell" in words else len(words)
        words[at:at] = ["--driver-class-path", path]
        os.environ[_ARGUMENTS] = " ".join(map(shlex.quote, words))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(_ARGUMENTS, add_help=False, allow_abbrev=False)
    parser.add_argument("--conf", "-c", action="append", default=[])
    parser.add_argument("--properties-file")
    parser.add_argument("--load-spark-defaults", action="store_true")
    for flag, key in _FLAGS.items():
        parser.add_argument(flag, dest=key)
    return parser.parse_known_args(shlex.split(os.environ.get(_ARGUMENTS, "")))[0]


def _given(arguments: argparse.Namespace) -> dict[str, str]:
    flags = {key: getattr(arguments, key) for key in _FLAGS.values() if getattr(arguments, key)}
    return {**dict(pair.partition("=")[::2] for pair in arguments.conf), **flags}


def _properties(file: Path) -> dict[str, str]:
    """A Java properties file, trimmed as Spark does."""
    if not file.is_file():
        return {}
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    # A comment ends with its line. Any other line goes on past a backslash that is not itself escaped.
    lines = re.findall(r"^[ \t]*(?:[#!].*|((?:\\[\s\S]|[^\\\n])+))", text, re.MULTILINE)
    pairs = (re.split(r"\s*[=:]\s*|\s+", _unescaped(line).strip(), maxsplit=1) for line in lines)
    return {pair[0]: pair[1] for pair in pairs if len(pair) == 2}


def _unescaped(line: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else escape[2] or ""

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|\n[ \t]*|(.))", meaning, line)
