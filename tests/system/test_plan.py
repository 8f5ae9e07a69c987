"""`plan` against tables 5 and 6 of the HERMES paper, and against exact arithmetic."""

import json
import math
from decimal import Decimal, localcontext

import pytest
from harness import build
from harness.errors import assert_explains
from harness.process import run

MODEL = ("--latency-model", "118,-18,31,7")


def plan(*flags, status=0):
    return run(build.DEALER, "plan", *flags, status=status)


def search(theta, budget, limit, *flags, status=0):
    limits = ("--budget", budget, "--vm-cost", 910, "--max-latency", limit)
    return plan("--theta", theta, "--tau", 5, *limits, *flags, status=status)


def rate(theta, nodes, threshold, tau=5):
    flags = ("--theta", theta, "--tau", tau, "--nodes", nodes, "--threshold", threshold, "--json")
    return json.loads(plan(*flags).stdout)


# Where the paper disagrees with its own formulas, these follow the formulas.
@pytest.mark.parametrize(
    ("budget", "limit", "best", "risks"),
    [
        (1820, 151, (2, 2), (6.9e-5, 1.9e-6)),
        (3640, 150, (4, 3), (2.3e-6, 1.07e-8)),
        (7280, 150, (8, 5), (2.2e-9, 2.9e-13)),
        (14560, 150, (15, 9), (9.0e-16, 9.5e-23)),
        (14560, 50, (16, 6), (2.4e-9, 5.7e-14)),
        (14560, 100, (16, 8), (2.7e-13, 1.75e-19)),
        (14560, 152, (16, 10), (1.2e-17, 2.1e-25)),
        (14560, 200, (15, 11), (1.7e-20, 5.0e-29)),
    ],
)
def test_the_papers_tables(budget, limit, best, risks):
    for theta, risk in zip((600, 3600), risks, strict=True):
        found = json.loads(search(theta, budget, limit, *MODEL, "--json").stdout)
        assert (found["nodes"], found["threshold"]) == best
        assert found["risk_per_epoch"] == pytest.approx(risk, rel=0.04, abs=0)
        ranking = [found, *found["runners_up"]]
        assert ranking == sorted(ranking, key=lambda row: row["risk_per_epoch"])
        assert all(row["cost"] <= budget and row["latency_ms"] <= limit for row in ranking)


@pytest.mark.parametrize(
    ("theta", "nodes", "threshold"),
    [(3600, 8, 5), (3600, 16, 16), (2e19, 16, 16), (1e150, 3, 2), (1, 16, 2), (0.001, 2, 2)],
)
def test_risks_are_accurate(theta, nodes, threshold):
    with localcontext() as exact:
        exact.prec = 700
        kept = (Decimal(-5) / Decimal(theta)).exp()
        epoch = sum(
            math.comb(nodes, lost) * (1 - kept) ** lost * kept ** (nodes - lost)
            for lost in range(threshold, nodes + 1)
        )
        year = 1 - (1 - epoch) ** (365 * 86400 // 5)
    found = rate(theta, nodes, threshold)
    assert found["risk_per_epoch"] == pytest.approx(float(epoch), rel=1e-12, abs=0)
    assert found["risk_per_year"] == pytest.approx(float(year), rel=1e-12, abs=0)


def test_a_rating_says_what_survives():
    found = rate(3600, 8, 5)
    assert found["risk_per_year"] == pytest.approx(1.8e-6, rel=0.01)
    assert (found["sign_survives"], found["reshare_survives"]) == (3, 0)
    assert found["ecdsa_sign_survives"] is None
    assert rate(3600, 4, 2)["ecdsa_sign_survives"] == 1


def test_the_table_names_the_best_and_the_assumption():
    table = search(3600, 7280, 150, *MODEL).stdout
    assert "8 nodes with threshold 5" in table
    assert "independent attacks" in table
    assert "docs/security.md" in table


def test_it_says_when_nothing_fits():
    assert_explains(search(3600, 1820, 150, *MODEL, status=1), "no set-up fits", "151.0 ms")
    assert_explains(search(3600, 1000, 150, *MODEL, status=1), "does not buy two nodes")


def test_the_model_is_fitted_to_measurements(lab):
    def fit(rows, status=0, encoding="utf-8"):
        results = lab.file("bench.json", json.dumps({"latency": rows}).encode(encoding))
        return search(3600, 7280, 150, "--latency-from", results, "--json", status=status)

    rows = [
        {"nodes": n, "threshold": k, "latency_ms": 118 - 18 * n + 31 * k + 7 * n / k}
        for n, k in [(2, 2), (3, 2), (5, 3), (10, 2), (10, 5), (10, 10)]
    ]
    assert json.loads(fit(rows).stdout)["latency_model"] == pytest.approx([118, -18, 31, 7])
    for encoding in ("utf-8-sig", "utf-16"):
        assert fit(rows, encoding=encoding).stdout == fit(rows).stdout
    assert_explains(fit(rows[:3], status=1), "too few different set-ups")
    assert_explains(fit([{"nodes": 3}], status=1), 'no "latency" list')


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--theta 0 --nodes 3 --threshold 2", "--theta takes a positive number"),
        ("--theta 1h --nodes 3 --threshold 2", "--theta takes a positive number"),
        ("--theta 9 --nodes 3 --threshold 4", "no higher"),
        ("--theta 9 --budget 9", "needs --budget and --vm-cost"),
        ("--theta 9 --budget 9 --vm-cost 1 --max-latency 9", "needs --latency-model"),
        ("--theta 9 --budget 9 --vm-cost 1 --latency-model 1,2,3", "four numbers"),
    ],
)
def test_wrong_usage(flags, cause):
    assert_explains(plan("--tau", 5, *flags.split(), status=64), cause)
