"""Builds what users install. `make package` runs it, and so does pip for an install from source."""
