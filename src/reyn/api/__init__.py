"""The Python API. `reyn` itself exports it."""
