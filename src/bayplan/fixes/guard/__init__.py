"""Keeps harmful advice out. Every remedy passes through it, the add-ons' too."""
