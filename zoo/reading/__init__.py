"""A pretrained encoder, and the heads that read relations from its states."""
