"""A runtime for LLM workflows."""
