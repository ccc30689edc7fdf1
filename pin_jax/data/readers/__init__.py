"""One reader for each layout. `layouts` recognises a file by its content and calls the right one."""
