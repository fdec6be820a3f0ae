"""One trainer for each peer. Each runs in the peer's own environment, and imports nothing of kbzoo."""
