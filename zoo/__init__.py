"""Dataset to run to SavedModel."""
