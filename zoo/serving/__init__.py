"""The SavedModel and the local server."""
