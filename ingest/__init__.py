"""Files to dataset."""
