"""What text and graph say about one entity pair."""
