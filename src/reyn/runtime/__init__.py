"""The embedded host: settings, grants, starting and resuming."""
