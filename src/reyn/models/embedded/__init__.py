"""The embedded back end: a small model, run in this process under a grammar."""
