"""Views of what a run has learned."""
