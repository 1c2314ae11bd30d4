"""From files to an immutable, checked Skill."""
