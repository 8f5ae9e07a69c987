"""The benchmark still works. Its figures are not judged here."""

import json
import sys

import pytest
from harness import build
from harness.process import run

BENCH = build.SOURCE / "bench"
# The rest start many servers or nodes, or need Go; `bench/run --smoke` has them all.
CHEAP = ("rsa", "p256", "idle", "many-keys", "kernels", "first", "sharing", "reshare", "delay")

pytestmark = pytest.mark.skipif(build.sanitizer_runtimes() != (), reason="it refuses sanitizers")


def bench(*arguments, status=0):
    return run(sys.executable, "-B", BENCH / "main.py", *arguments, status=status)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "results.json"
    bench("--smoke", "--json", path, *(f"--only={name}" for name in CHEAP))
    return path


def test_the_json_has_every_experiment_and_the_machine(saved):
    document = json.loads(saved.read_text())
    assert document["format"] == 1
    assert document["machine"]["openssl"].startswith("OpenSSL ")
    assert document["machine"]["protection"]
    assert [list(row) for row in document["latency"]] == [["nodes", "threshold", "latency_ms"]]
    assert tuple(document["experiments"]) == CHEAP
    for outcome in document["experiments"].values():
        assert outcome["targets"] or outcome["tables"]
        assert all(table["rows"] for table in outcome["tables"].values())


def test_a_missed_target_shows_in_the_table_and_the_status(saved, tmp_path):
    assert "missed" not in bench("--from", saved).stdout
    missed = tmp_path / "missed.json"
    missed.write_text(saved.read_text().replace('"met": null', '"met": false', 1))
    assert "missed" in bench("--from", missed, status=3).stdout


def test_the_page_has_a_place_for_every_table(saved, monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    from rig import docs, report, results

    found = results.load(saved)
    page = docs.fill(docs.PAGE.read_text(), found, {})
    assert all(report.table(table) in page for table in found.tables.values())
    assert docs.fill(page, found, {}) == page
    with pytest.raises(ValueError, match="lacks the markers for kernels"):
        docs.fill(page.replace("bench: kernels", ""), found, {})


def test_it_plots(saved, tmp_path):
    pytest.importorskip("matplotlib")
    bench("--from", saved, "--plots", tmp_path)
    assert "Throughput" in (tmp_path / "performance-sharing.svg").read_text()


def test_a_file_of_another_kind_or_format_is_refused(tmp_path):
    path = tmp_path / "other.json"
    for text, complaint in (("[]", "not a file that --json wrote"), ('{"format": 2}', "format 2")):
        path.write_text(text)
        assert complaint in bench("--from", path, status=1).stderr
