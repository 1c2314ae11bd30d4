"""Aids for writing skills: starting files, diagrams and schemas for editors."""
