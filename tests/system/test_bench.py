"""The benchmark still works. Its figures are not judged here."""

import json
import re
import sys

import pytest
from harness import build, keys
from harness.nginx import load_module
from harness.process import run

BENCH = build.SOURCE / "bench"
sys.path.append(str(BENCH))

from experiments import EXPERIMENTS, GROUPS  # noqa: E402
from rig import docs, load, plans, report, results  # noqa: E402
from rig.relay import DelayedCluster  # noqa: E402

# One for each part of the rig; `bench/run --smoke` has them all.
CHEAP = ("rsa", "many-keys", "kernels", "sharing", "delay")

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
    assert "missed" not in report.everything(results.load(saved))
    missed = tmp_path / "missed.json"
    missed.write_text(saved.read_text().replace('"met": null', '"met": false', 1))
    assert "missed" in bench("--from", missed, status=3).stdout


def test_a_target_is_judged_in_its_own_direction():
    outcome = results.Outcome("full")
    for at_least in (False, True):
        for figure in (1, 3):
            outcome.target("figure", figure, "x", 2, at_least=at_least)
    assert [target.met for target in outcome.targets] == [True, False, False, True]


def test_the_page_has_a_place_for_every_table(saved):
    found = results.load(saved)
    page = docs.fill(docs.PAGE.read_text(), found, {})
    assert all(report.table(table) in page for table in found.tables.values())
    assert docs.fill(page, found, {}) == page
    with pytest.raises(ValueError, match="lacks the markers for kernels"):
        docs.fill(page.replace("bench: kernels", ""), found, {})


def test_the_relay_delays_what_it_forwards(lab):
    cluster = DelayedCluster(lab)
    key_file = cluster.split(keys.rsa())
    cluster.delay(20)
    assert load.sign(cluster, key_file, keys.rsa(), 0.01).median >= 0.02


def test_the_worker_experiments_see_a_stall_and_a_burst(tmp_path):
    load_module()
    bench("--smoke", "--json", tmp_path / "results.json", "--only=outage", "--only=burst")
    found = results.load(tmp_path / "results.json")
    _, blocking, _ = found.rows("outage")
    assert blocking["longest_ms"] > plans.SMOKE.outage_timeout_ms / 2
    assert [row["failures"] for row in found.rows("burst")] == [0, 0, 0]
    docs.fill(docs.PAGE.read_text(), found, {})


def test_the_help_names_every_experiment():
    words = set(re.findall(r"[\w-]+", run(BENCH / "run", "--help").stdout))
    assert {*EXPERIMENTS, "server-cost"} <= words
    assert all(name in EXPERIMENTS for group in GROUPS.values() for name in group)


def test_it_plots(saved, tmp_path):
    pytest.importorskip("matplotlib")
    assert list(docs.draw(results.load(saved), tmp_path)) == ["sharing-plot"]
    assert "Throughput" in (tmp_path / "performance-sharing.svg").read_text()


def test_a_file_of_another_kind_or_format_is_refused(tmp_path):
    path = tmp_path / "other.json"
    for text, complaint in (("[]", "not a file that --json wrote"), ('{"format": 2}', "format 2")):
        path.write_text(text)
        with pytest.raises(ValueError, match=complaint):
            results.load(path)
