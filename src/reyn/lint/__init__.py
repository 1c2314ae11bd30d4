"""Finds a skill's mistakes without running any of it."""
