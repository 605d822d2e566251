"""Holds the release's number, which the build reads too."""

__version__ = "0.1.0"
