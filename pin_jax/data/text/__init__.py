"""How text becomes words, and how labels are spelled."""
