"""From embeddings and features to ranked answers and probabilities."""
