"""What every benchmark shares. A benchmark is a module with `run(bench: Bench) -> Results`."""

from cmax_ros.bench.harness.results import Panel, Results, Row, summarise
from cmax_ros.bench.harness.trials import Bench

__all__ = ["Bench", "Panel", "Results", "Row", "summarise"]
