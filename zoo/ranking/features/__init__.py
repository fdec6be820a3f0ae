"""The sources of the named features that describe a candidate fact."""
