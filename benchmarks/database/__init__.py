"""Large databases, and changes to them."""
