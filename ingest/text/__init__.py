"""Documents to textual relations."""
