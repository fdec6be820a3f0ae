"""What a curator asks of a run: new facts, and a view of what it learned."""
