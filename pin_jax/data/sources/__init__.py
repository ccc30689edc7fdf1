"""Where dialogues come from: files, folders, archives, downloads and the demo corpus."""
