"""Published benchmarks as corpus folders, and benchmarks and ingested datasets as TFDS datasets."""
