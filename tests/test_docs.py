"""The manual is true: its examples run, and its tables name what the code has."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

import nnsim
from nnsim.cli import main
from nnsim.config.study import EXPERIMENTS, keys, load
from nnsim.registry import DEFINITIONS
from tests.helpers import ROOT, code_blocks, csv_bytes, wait_for
from tests.servers import drained

PAGES = {
    path.stem: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
}


LEAST = {name: {"d": 1, "m": 9, "eta": "ramp"} for name in ("risk", "erm")}
LEAST["regression"] = {"m": 9, "f": "x1"}
LEAST["dataset"] = {"file": ROOT / "configs/dataset.csv", "label": "class", "ignore": "id", "m": 9}


def follow(page, **environment):
    """Do what the page says, in order. A block that starts with `# NAME` is a file to save."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, text in code_blocks(PAGES[page]):
        if saved := re.match(r"# (\S+)\n", text):
            Path(saved[1]).write_text(text)
        elif language == "yaml":
            assert nnsim.run(yaml.safe_load(text), jobs=1).passed
        elif language == "python":
            exec(compile(text, page, "exec"), {"__name__": "__main__"})
        elif language == "sh":
            subprocess.run(
                ["sh", "-ec", text], check=True, env=os.environ | environment | {"PATH": path}
            )
        else:
            assert language in ("text", "console")  # output; installing, which .ci/run does


@pytest.mark.parametrize(
    "page", sorted(p for p in PAGES.keys() - {"clusters"} if "```" in PAGES[p])
)
@pytest.mark.slow
def test_the_examples_run(page):
    follow(page)


def test_the_cluster_examples_run(slurm, cluster):
    follow("clusters", SCHEDULER=cluster[0])
    wait_for(drained, 240)
    assert (
        csv_bytes("results/study")
        == csv_bytes("on-slurm")
        == csv_bytes("sharded")
        == csv_bytes("on-dask")
    )


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_config_reference_has_every_key_and_default(name):
    titles = (
        f"every experiment|`{name}`|`risk` and `erm`"
        if name in ("risk", "erm")
        else f"every experiment|`{name}`"
    )
    sections = re.findall(
        rf"## Keys of (?:{titles})\n\n(.*?)\n\n",
        PAGES["config"] + PAGES["dataset"] + PAGES["regression"],
        re.S,
    )
    documented = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", "\n".join(sections), re.M))
    tunes = name in ("risk", "regression")
    assert set(documented) - ({"tune_over"} if not tunes else set()) == set(keys(EXPERIMENTS[name]))
    least = {"experiment": name} | LEAST[name]
    resolved = load(least).resolved
    for key in documented.keys() - least.keys():
        if documented[key].startswith("`"):
            assert yaml.safe_load(documented[key].strip("`")) == resolved[key]
    assert f"{resolved['replicates']:,}" in documented["replicates"]


def test_every_option_column_check_and_family_is_documented():
    manual = "\n".join(PAGES.values())
    options = [p for c in main.commands.values() for p in c.params if isinstance(p, click.Option)]
    assert [option.opts[0] for option in options if f"`{option.opts[0]}" not in manual] == []
    documented = set(
        re.findall(
            r"`(\w+)`",
            "".join(PAGES[p] for p in ("output", "answers", "dataset", "own-rule", "regression")),
        )
    )
    for experiment in EXPERIMENTS.values():
        names = {
            name
            for table in experiment.declaration.tables
            if not table.for_pictures
            for name in table.column_names
        }
        assert [
            name for name in names if not {name, re.sub("_(se|lo|hi)$", "", name)} & documented
        ] == []
    for config in ({"experiment": name, "replicates": 30} | LEAST[name] for name in EXPERIMENTS):
        checks = set(nnsim.run(config).checks.check.str.replace("proof_.*", "proof_*", regex=True))
        assert [check for check in checks if f"`{check}`" not in PAGES["ci"]] == []
    assert [
        name for known in DEFINITIONS.values() for name in known if f"`{name}`" not in manual
    ] == []


def test_the_table_of_reach_is_what_the_stages_say():
    assert runpy.run_path(str(ROOT / "docs/reach.py"))["table"]() in PAGES["estimators"]


@pytest.mark.parametrize("page", ["architecture", "references"])
def test_the_modules_that_are_named_exist(page):
    names = re.findall(r"`([\w/]+\.py)`", PAGES[page])
    assert [name for name in names if not any((ROOT / "nnsim").rglob(name))] == []


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (ROOT if page == "README" else ROOT / "docs") / (target or f"{page}.md")
        assert path.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in re.sub("[`?]", "", path.read_text().lower())


@pytest.mark.parametrize(
    "config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem
)
@pytest.mark.long
def test_a_shipped_example_runs_as_init_says(cli, config):
    """In miniature; `make results` runs them whole."""
    command = cli("init", config.stem).stdout.split("nnsim ")[1].split()
    small = ["--set=replicates=2", "--set=expect=", "--no-report", "--jobs=1"]
    small += ["--set=test_points=20"] * ("\nexperiment: " not in config.read_text())
    small += ["--set=replicates=20"] * (config.stem == "dataset")
    assert "checks passed" in cli(*command, *small).stdout


def test_each_study_of_the_gallery_is_short_and_checks_itself():
    names = set(re.findall(r"`nnsim init (\w+)`", PAGES["gallery"])) - {"NAME"}
    assert len(names) >= 7
    for path in (ROOT / "configs" / f"{name}.yaml" for name in names):
        assert len(path.read_text().splitlines()) <= 25
        assert load(path).expectations
