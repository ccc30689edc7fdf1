"""The machine and the process: hardware, heap, hosts, the device mesh and whole-file writes."""
