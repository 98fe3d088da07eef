"""One module a suite. Its docstring is the method that the report prints."""
