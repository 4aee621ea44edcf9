"""Measures the service beside OpenClaw. `run` starts it."""
