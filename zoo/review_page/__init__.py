"""The local page on which a curator decides on proposals, suspect facts and duplicates."""
