"""scripts/check-layers passes a small tree in order, and fails on each kind of fault."""

import sys

import pytest
from harness import build
from harness.process import run

TREE = {
    "src/base/low.h": "",
    "src/survey/survey.h": '#include "base/low.h"\n',
    "src/node/host.h": '#include <stdio.h>\n#include "base/low.h"\n',
    "src/node/runs/run.h": '#include "node/host.h"\n',
    "aux-daemon/log.h": '#include "node/runs/run.h"\n',
    "dealer/plan.h": '#include "survey/survey.h"\n',
}


def check(folder, status, changes=None, last_body=""):
    """a.c calls b.c, which calls c.c, whose function has `last_body`."""
    for path, text in {**TREE, **(changes or {})}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    for name, body in {"a": "b();", "b": "c();", "c": last_body}.items():
        code = f"void a(void), b(void), c(void); void {name}(void) {{ {body} }}\n"
        (folder / f"{name}.c").write_text(code)
        run("cc", "-c", f"{name}.c", "-o", f"{name}.c.o", cwd=folder)
    run("ar", "rc", "node.a", "a.c.o", "b.c.o", "c.c.o", cwd=folder)
    checker = build.SOURCE / "scripts/check-layers"
    return run(sys.executable, checker, "--source", folder, folder / "node.a", status=status).stderr


def test_a_tree_in_order_passes(tmp_path):
    assert check(tmp_path, 0) == ""


@pytest.mark.parametrize(
    ("path", "include", "header"),
    [
        ("src/base/low.h", '"node/host.h"', "src/node/host.h"),
        ("src/base/low.h", "<node/host.h>", "src/node/host.h"),
        ("src/base/low.h", '"../node/host.h"', "src/node/host.h"),
        ("src/survey/survey.h", '"node/host.h"', "src/node/host.h"),
        ("dealer/plan.h", '"aux-daemon/log.h"', "aux-daemon/log.h"),
        ("src/node/host.h", '"node/runs/run.h"', "src/node/runs/run.h"),
    ],
)
def test_an_include_against_the_order_fails(tmp_path, path, include, header):
    findings = check(tmp_path, 1, {path: f"#include {include}\n"})
    assert findings == f"{path}:1: {header} is not in a lower layer\n"


@pytest.mark.parametrize("path", ["src/new/new.c", "src/node/new.c"])
def test_a_file_in_no_layer_fails(tmp_path, path):
    assert f"{path}: it is in no layer" in check(tmp_path, 1, {path: ""})


def test_a_call_cycle_fails(tmp_path):
    findings = check(tmp_path, 1, last_body="a();")
    for step in ("a.c uses b of b.c", "b.c uses c of c.c", "c.c uses a of a.c"):
        assert step in findings


def test_a_missing_build_fails(tmp_path):
    checker = build.SOURCE / "scripts/check-layers"
    assert (
        "build the node first" in run(sys.executable, checker, tmp_path / "no.a", status=1).stderr
    )
