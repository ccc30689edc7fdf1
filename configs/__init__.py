"""Presets: one base config, and what each preset changes."""
