"""Training dialogues made by rule: edits of real ones, and simulations over invented schemas."""
