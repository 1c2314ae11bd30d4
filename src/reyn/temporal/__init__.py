"""Runs skills on many machines: a second host behind the kernel's seam, and the client that talks to it."""
