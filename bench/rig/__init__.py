"""What the benchmarks share: real clusters on loopback, measurements, and Markdown tables.

Processes are started by the harness of the system tests, so the benchmarks need what scripts/test
installs and builds. HERMES_BUILD names the build directory.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/system"))
