"""What bench/run starts once everything is built. That script describes the options."""

import argparse
import dataclasses
import gc
import math
import signal
import sys
import traceback
from pathlib import Path

from experiments import EXPERIMENTS, GROUPS
from rig import clusters, docs, machine, plans, report, results
from rig.progress import Progress
from rig.results import Outcome, Results

FAILED, MISSED = 1, 3


def factor(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
    return float(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", usage="see bench/run --help")
    modes = parser.add_mutually_exclusive_group()
    for plan in (plans.QUICK, plans.SMOKE):
        modes.add_argument(f"--{plan.name}", dest="plan", action="store_const", const=plan)
    parser.add_argument("--longer", type=factor, default=1.0)
    parser.add_argument("--only", action="append", choices=[*EXPERIMENTS, *GROUPS], default=[])
    parser.add_argument("--json", type=Path)
    parser.add_argument("--plots", type=Path)
    parser.add_argument("--from", dest="earlier", type=Path)
    parser.add_argument("--update-docs", action="store_true")
    parser.set_defaults(plan=plans.FULL)
    options = parser.parse_args()
    options.only = [name for word in options.only for name in GROUPS.get(word, [word])]
    if options.update_docs and options.only and not options.earlier:
        parser.error("--update-docs needs every experiment; add --from with a whole run's results")
    # A short run must not overwrite the results of a long one.
    name = "partial" if options.only else options.plan.name
    options.json = options.json or options.earlier or clusters.PROGRAMS / f"{name}.json"
    return options


def attempt(name: str, plan: plans.Plan) -> Outcome:
    """A failure costs only its own experiment."""
    outcome = Outcome(plan.name)
    # A full collection stops every thread for 30 ms, which would count as a server's stall.
    gc.collect()
    gc.freeze()
    try:
        with machine.observed(outcome):
            EXPERIMENTS[name](plan, outcome)
    except Exception as error:
        traceback.print_exc()
        outcome.error = f"{type(error).__name__}: {error}"
    return outcome


def measure(options: argparse.Namespace) -> Results:
    plan = dataclasses.replace(options.plan, seconds=options.plan.seconds * options.longer)
    found = results.load(options.earlier) if options.earlier else None
    if found and not options.only:
        return found
    clusters.prepare()
    here = machine.describe()
    if found and found.machine != here:
        raise ValueError(f"{options.earlier} is from another machine or set-up; leave out --from")
    found = found or Results(here)
    found.save(options.json)  # a bad path shows now, not after the first experiment
    names = [name for name in EXPERIMENTS if name in options.only or not options.only]
    with Progress(len(names)) as progress:
        for name in names:
            progress.begin(name)
            found.experiments[name] = attempt(name, plan)
            found.save(options.json)
    print(f"The results are in {options.json}", file=sys.stderr)
    return found


def main() -> int:
    options = parse_options()
    found = measure(options)
    print(report.everything(found))
    if options.plots:
        docs.draw(found, options.plots)
    if failed := [name for name, outcome in found.experiments.items() if outcome.error]:
        print(f"bench/run: failed: {', '.join(failed)}; repeat with --only", file=sys.stderr)
        return FAILED
    if options.update_docs:
        docs.update(found)
    return MISSED if any(target.met is False for target in found.targets) else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that nodes and servers stop too
    try:
        sys.exit(main())
    except (OSError, ValueError) as problem:
        sys.exit(f"bench/run: {problem}")
    except KeyboardInterrupt:
        sys.exit("bench/run: interrupted; the finished experiments are saved")
