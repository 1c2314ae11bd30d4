"""Runs Python steps in child processes: `safe` ones confined by the operating system."""
