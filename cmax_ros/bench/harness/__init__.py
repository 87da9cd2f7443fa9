"""What every benchmark shares. A benchmark is a module with `run(bench: Bench) -> Results`."""
