"""What scripts/soak starts once everything is built. That script describes the run."""

import io
import random
import shutil
import signal
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median_low

from harness import procfs, seed, shares, wait
from harness.cluster import Cluster
from harness.lab import Lab
from harness.traffic import Chore, Traffic, all_hold_both_keys, nginx_with_both_keys

RESHARE_PERIOD = 5
LONGEST_PAUSE = 8  # above the period, so that some nodes come back an epoch or two behind

# What each may gain. Links come and go, at 50 KiB or so each, and stocks fill and drain.
GAUGES = {
    "KiB": (lambda pid: procfs.private_memory(pid) // 1024, 512),
    "descriptors": (procfs.descriptor_count, 4),
}


class Footprint:
    def __init__(self, name, pid, unit):
        self._name, self._pid, self._unit = name, pid, unit
        self._measure, self._slack = GAUGES[unit]
        self._samples = []

    def sample(self):
        self._samples.append(self._measure(self._pid))

    def _levels(self):
        """The medians of the second and the last quarter. The first is the warm-up."""
        quarter = len(self._samples) // 4
        early, late = self._samples[quarter : 2 * quarter + 1], self._samples[3 * quarter :]
        return median_low(early or [0]), median_low(late or [0])

    @property
    def grew(self):
        early, late = self._levels()
        return late > early + self._slack

    def __str__(self):
        early, late = self._levels()
        return f"{self._name}: {early} -> {late} {self._unit} (may gain {self._slack})"


class Soak:
    def __init__(self, lab):
        self.cluster = Cluster(lab, 4).start()
        self.nginx = nginx_with_both_keys(self.cluster).start()
        self.traffic = Traffic(self.nginx)
        self.kills = 0
        self.reshares = []
        spared, *self.mortals = self.cluster
        watched = {f"nginx worker {pid}": pid for pid in sorted(self.nginx.workers)}
        watched[f"node {spared.name}"] = spared.process.pid
        self.footprints = [Footprint(*each, unit) for unit in GAUGES for each in watched.items()]

    def reshare(self):
        """A kill may end one reshare, but not the next too."""
        self.reshares.append(self.cluster.reshare(status=None))
        latest = self.reshares[-2:]
        assert sum(result.status != 0 for result in latest) < 2, latest

    def kill_a_node(self):
        """Four nodes tolerate one fault, and a node counts as one until it has caught up."""
        time.sleep(random.uniform(0, LONGEST_PAUSE))
        node = random.choice(self.mortals)
        node.kill()
        self.kills += 1
        time.sleep(random.uniform(0, LONGEST_PAUSE))
        node.start()
        wait.until(lambda: all_hold_both_keys(self.cluster), f"node {node.name} to catch up")

    def run(self, minutes):
        with (
            self.traffic,
            Chore(self.reshare, RESHARE_PERIOD) as reshares,
            Chore(self.kill_a_node, 0) as kills,
        ):
            for minute in range(1, minutes + 1):
                self.watch_for_a_minute(reshares, kills)
                print(f"minute {minute} of {minutes}: {self.tally()}", file=sys.stderr)
        shares.settle(self.cluster)
        grown = [str(footprint) for footprint in self.footprints if footprint.grew]
        assert not grown, f"growth in {grown}"

    def watch_for_a_minute(self, *chores):
        end = time.monotonic() + 60
        while time.monotonic() < end:
            self.traffic.advance(1)
            for chore in chores:
                chore.check()
            for footprint in self.footprints:
                footprint.sample()
            time.sleep(1)

    def tally(self):
        failed = sum(result.status != 0 for result in self.reshares)
        return f"{len(self.reshares)} reshares, {failed} failed, {self.kills} kills"

    def __str__(self):
        return "\n".join(map(str, [self.traffic, self.tally(), *self.footprints]))


def main(minutes):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix="hermes-soak-"))
    print(f"{seed.REPEAT}. The logs are in {directory}", file=sys.stderr)
    random.seed(seed.SEED)
    soak = None
    try:
        with redirect_stdout(io.StringIO()), Lab(directory) as lab:  # it prints every log's end
            soak = Soak(lab)
            soak.run(minutes)
    except (AssertionError, OSError, KeyboardInterrupt) as failure:
        print(soak or "The set-up did not finish.")
        cause = str(failure) or "interrupted"
        sys.exit(f"FAILED with {seed.REPEAT}: {cause}\nThe logs stay in {directory}")
    shutil.rmtree(directory)
    print(f"{soak}\nPassed after {minutes} min.")


if __name__ == "__main__":
    main(int(sys.argv[1]))
