"""What streamdet is measured against. Each is a process that imports nothing of streamdet."""
