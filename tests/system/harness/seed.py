"""The seed of a run's random choices: HERMES_SEED, or a new one. Child processes inherit it."""

import os
import random

SEED = int(os.environ.setdefault("HERMES_SEED", str(random.SystemRandom().randrange(1, 2**32))))
REPEAT = f"HERMES_SEED={SEED}"
