"""What must hold of any build, for it to be packaged."""

import re
import subprocess
import sys
import zipfile

import pytest
import yaml

from harness.systems import DIST, ROOT
from package import build, platforms


def test_cargo_maven_helm_and_the_deploy_files_agree_on_the_version():
    version = subprocess.check_output([DIST / "faro", "--version"], text=True).split()[1]
    chart = yaml.safe_load((ROOT / "deploy/helm/faro/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version
    for pom in (ROOT / "jvm/pom.xml", *ROOT.glob("jvm/*/pom.xml")):
        assert re.findall(r"faro-parent</artifactId>\s*<version>(.*?)<", pom.read_text()) == [version], pom
    for file in ("deploy/Dockerfile", "deploy/README.md", "docs/install.md"):
        assert set(re.findall(r"faro[:-](\d+\.\d+\.\d+)", (ROOT / file).read_text())) == {version}, file


def test_jars_hold_no_class_but_faros_own():
    jars = list(DIST.glob("*.jar"))
    assert jars
    for jar in jars:
        names = [name for name in zipfile.ZipFile(jar).namelist() if name.endswith((".class", ".jar"))]
        assert "faro/core/Client.class" in names
        assert [name for name in names if not re.search(r"(^|/)faro/|/Faro[^/]*\.class$", name)] == [], jar.name


def test_only_one_crate_asks_which_system_it_is_on():
    asking = [file for file in ROOT.glob("crates/**/*.rs") if re.search(r"target_(os|env)|os::linux", file.read_text())]
    assert {file.relative_to(ROOT).parts[1] for file in asking} == {"faro-platform"}


def test_a_source_build_names_every_missing_tool(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(SystemExit, match=r"(?s)Rust.*C compiler.*Maven.*JDK 17 or later: `javac` does not run"):
        build.require_tools()


def test_a_source_build_refuses_an_old_jdk(monkeypatch, tmp_path):
    javac = tmp_path / "bin/javac"
    javac.parent.mkdir()
    javac.write_text("#!/bin/sh\necho javac 1.8.0_452 >&2\n")
    javac.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(SystemExit, match="is of Java 8"):
        build.require_tools()


def test_an_unknown_platform_is_refused_by_name():
    done = subprocess.run([sys.executable, "-m", "package", "plan9"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Faro does not build for plan9, only for linux-x86_64")


def test_a_wheel_built_for_one_machine_does_not_claim_manylinux():
    assert platforms.find("aarch64-unknown-linux-gnu").wheel_tag(portable=False) == "linux_aarch64"
    assert platforms.find("aarch64-apple-darwin").wheel_tag(portable=False) == "macosx_11_0_arm64"
