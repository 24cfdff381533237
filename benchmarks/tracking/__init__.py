"""The tracker on real drives and streets, and on rendered kidnappings."""
