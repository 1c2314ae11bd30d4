"""Model back ends, behind the one interface in `base`."""
