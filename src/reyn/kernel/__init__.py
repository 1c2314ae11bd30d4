"""The phase loop and the step runner. No I/O, no clock, no provider."""
