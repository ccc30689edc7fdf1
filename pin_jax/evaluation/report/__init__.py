"""One self-contained HTML page on how a model does on some dialogues."""
