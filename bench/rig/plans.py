"""How long and how large the experiments are in each mode."""

from collections.abc import Sequence
from dataclasses import dataclass

# The concurrent callers of the targets. Each of three nodes then has two batches of eight.
BUSY = 24


@dataclass(frozen=True)
class Plan:
    name: str
    seconds: float  # of one ordinary measurement; the others are multiples
    rounds: int  # how often the two sides of a comparison take turns
    sharings: Sequence[tuple[int, int]]  # nodes and threshold
    callers: Sequence[int]
    keys: Sequence[int]
    reshare_sizes: Sequence[int]
    ecdsa_sizes: Sequence[int]
    bits: Sequence[int] = (2048, 3072, 4096)
    delays_ms: Sequence[int] = (1, 10, 50)
    server_keys: Sequence[str] = ("RSA-2048", "P-256")
    reshare_period: float = 5.0
    # A second after a reshare, nodes redial the links that it used. One that follows at once has
    # to redial them anyway, so reshares that are spaced as cron's are cost more.
    reshare_pause: float = 1.5
    burst: int = 256
    outage_sites: int = 20
    outage_timeout_ms: int = 5000  # the provider's default

    @property
    def few_rounds(self) -> int:
        """For a comparison whose turns are long."""
        return min(self.rounds, 3)

    @property
    def many_rounds(self) -> int:
        """For a comparison whose turns differ by more than its target's margin."""
        return self.rounds**2


FULL = Plan(
    "full",
    seconds=2.0,
    rounds=5,
    sharings=[(n, k) for n in range(2, 11) for k in range(2, n + 1) if k in (2, n) or n == 10],
    callers=(1, 10, 100, 1000),
    keys=(100, 1000),
    reshare_sizes=(2, 3, 4, 6, 8, 10),
    ecdsa_sizes=(3, 5, 7, 9),
)
QUICK = Plan(
    "quick",
    seconds=0.6,
    rounds=1,
    sharings=((2, 2), (3, 2), (3, 3), (6, 2), (6, 6), (10, 2), (10, 5), (10, 10)),
    callers=(1, 10, 100, 1000),
    keys=(20, 100),
    reshare_sizes=(3, 6, 10),
    ecdsa_sizes=(3, 5, 9),
    outage_timeout_ms=2000,
)
SMOKE = Plan(
    "smoke",
    seconds=0.01,
    rounds=1,
    sharings=((2, 2),),
    callers=(2,),
    keys=(2,),
    reshare_sizes=(2,),
    ecdsa_sizes=(3,),
    bits=(2048,),
    delays_ms=(1,),
    server_keys=("RSA-2048",),
    reshare_period=0.05,
    reshare_pause=0.0,
    burst=4,
    outage_sites=2,
    outage_timeout_ms=2000,  # the first signatures must fit in it, also on a busy machine
)
