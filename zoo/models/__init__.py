"""One scorer per file, and the Keras model that joins a scorer to its tables."""
