"""The facts that a curator is asked to review."""
