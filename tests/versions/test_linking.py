"""The jars link against every supported Spark, and the wrong jar is refused by name."""

import os
import shutil
import subprocess
from collections import defaultdict

import pytest

from harness.releases import COMPAT, RELEASES, classpaths, dependency, release, to_link

ASM = dependency("org.ow2.asm:asm-tree:9.8")
NEWEST, OLDEST = RELEASES[-1], RELEASES[0]


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    """What the check finds, by the kind of case and the release. One JVM serves them all."""
    jars = classpaths(RELEASES, lambda spark: [*to_link(spark), ASM])
    planted = plant(tmp_path_factory.mktemp("planted"), jars[release("3.0")])
    arguments = []
    for spark in RELEASES:
        other = NEWEST.jar if spark.jar == OLDEST.jar else OLDEST.jar
        cases = [("link", "own", spark.jar), ("start", "other", other)]
        cases += [("link", "planted", planted)] if spark in (OLDEST, release("3.0"), NEWEST) else []
        cases += [("link", "misplaced", other)] if spark == NEWEST else []
        for mode, case, jar in cases:
            path = os.pathsep.join(map(str, [jar, *jars[spark]]))
            arguments += [mode, f"{case}:{spark}", "{}.{}".format(*spark.minor), path]
    asm = os.pathsep.join(str(jar) for jar in jars[NEWEST] if jar.name.startswith("asm"))
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", asm, COMPAT / "LinkCheck.java", *arguments]
    found = defaultdict(list)
    for line in subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout.splitlines():
        label, _, finding = line.partition(" ")
        found[label].append(finding)
    return found


def plant(folder, spark_jars):
    """Faro's jar with mistakes added."""
    jar = shutil.copy(NEWEST.jar, folder)
    path = os.pathsep.join(map(str, [jar, *spark_jars]))
    javac = ["javac", "--release", "8", "-nowarn", "-cp", path, "-d", folder, COMPAT / "Planted.java"]
    subprocess.run(javac, check=True)
    subprocess.run(["jar", "uf", jar, "-C", folder, "org"], check=True)
    return jar


@pytest.mark.parametrize("spark", RELEASES, ids=str)
def test_every_reference_and_look_up_resolves(findings, spark):
    assert not findings[f"own:{spark}"], "\n".join(findings[f"own:{spark}"])


@pytest.mark.parametrize("spark", RELEASES, ids=str)
def test_the_other_jar_names_the_right_one(findings, spark):
    (refusal,) = findings[f"other:{spark}"]
    assert refusal.startswith(f"faro.core.FaroException: Spark {spark.spark} needs {spark.jar.name}.")


@pytest.mark.parametrize(
    ("spark", "finding"),
    [
        (NEWEST, "Planted calls the missing method org/apache/spark/scheduler/MapStatus$.apply"),
        (NEWEST, "Planted$UsesAFieldThatChanged uses the missing field"),
        (NEWEST, "Planted$LacksALaterMethod does not implement getPartitionLengths"),
        (NEWEST, "Planted$OverridesWhatBecameFinal overrides the final"),
        (OLDEST, "Planted$LooksUpALaterField fails to initialize: java.lang.NoSuchFieldException"),
        (OLDEST, "Planted has a lambda that does not implement scala/Function0"),
        (
            OLDEST,
            "Planted$OverridesWhatBecameFinal needs the missing class org/apache/spark/shuffle/ShuffleReadMetrics",
        ),
    ],
    ids=["method", "field", "abstract", "final", "reflection", "lambda", "class"],
)
def test_a_planted_mistake_is_found_where_it_is_one(findings, spark, finding):
    assert finding in "\n".join(findings[f"planted:{spark}"])
    assert not findings[f"planted:{release('3.0')}"]


def test_a_manager_whose_methods_spark_would_pass_by_is_found(findings):
    assert any(found.startswith("FaroShuffleManager leaves to Spark") for found in findings[f"misplaced:{NEWEST}"])
