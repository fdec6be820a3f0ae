"""From mentions in text to the relations that they state."""
