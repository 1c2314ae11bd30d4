"""Proving that a skill works: offline tests, and evaluation on a data set."""
