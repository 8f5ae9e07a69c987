"""What the experiments share: real clusters on loopback, measurements, and their presentation.

Processes are started by the harness of the system tests. HERMES_BUILD names the build directory.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/system"))
