"""The licences of all that is linked into the command and the library.

Cargo says which crates those are. Every licence file in a crate is taken, which covers the C libraries inside some.
"""

from __future__ import annotations

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from package.build import CRATES, ROOT, run
from package.platforms import Platform

NAMES = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)(?!.*\.(rs|c|h|go|py|toml)$)", re.IGNORECASE)
RULE = "=" * 100


def write(folder: Path, platforms: Sequence[Platform]) -> None:
    folder.mkdir()
    shutil.copy(ROOT / "LICENSE", folder / "faro.txt")
    (folder / "crates.txt").write_text(of_crates(platforms), encoding="utf-8")
    rust = Path(run("rustc", "--print", "sysroot").strip(), "share/doc/rust/COPYRIGHT-library.html")
    shutil.copy(rust, folder / "rust-standard-library.html")
    # Zig links in its own compiler runtime, and LLVM's unwinder.
    for name, file in {"zig.txt": "LICENSE", "libunwind.txt": "lib/libunwind/LICENSE.TXT"}.items():
        shutil.copy(str(distribution("ziglang").locate_file(f"ziglang/{file}")), folder / name)


def of_crates(platforms: Sequence[Platform]) -> str:
    """A list of the crates, and then each text once, under the files that have it."""
    crates = {f"{crate['name']} {crate['version']}": crate for each in platforms for crate in _linked(each)}
    lines = ["Faro's native code includes these crates. Where there is a choice, it takes a permissive licence.", ""]
    holders = defaultdict(list)
    for name, crate in sorted(crates.items()):
        lines.append(f"{name}: {crate['license']}  {crate['repository'] or ''}".rstrip())
        for file, text in _texts(crate):
            holders[text.strip()].append(f"{name}: {file}")
    for text, files in holders.items():
        lines += ["", RULE, *files, RULE, "", text]
    return "\n".join(lines) + "\n"


def _linked(platform: Platform) -> list[dict[str, Any]]:
    # Unlike the metadata, the tree leaves out what only tests, macros and build scripts use.
    tree = run("cargo", "tree", *CRATES, "--target", platform.triple, "-e", "normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = run("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", platform.triple)
    crates = json.loads(metadata)["packages"]
    return [crate for crate in crates if crate["source"] and (crate["name"], f"v{crate['version']}") in linked]


def _texts(crate: dict[str, Any]) -> Iterator[tuple[str, str]]:
    folder = Path(crate["manifest_path"]).parent
    files = [file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file()]
    files = [file for file in files if NAMES.match(file.name) or NAMES.match(file.parent.name)]
    for file in files:
        yield str(file), (folder / file).read_text(encoding="utf-8", errors="replace")
    if not files:
        terms = crate["license"] or ""
        if "Apache-2.0" not in terms or "AND" in terms:
            raise SystemExit(f"The crate {crate['name']} ({terms}) has no licence file for the packages to carry.")
        yield "no file", "These crates come with no text of their licence, Apache-2.0. It is the one in faro.txt."
