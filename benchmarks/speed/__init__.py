"""Speed and memory, side by side with peers and with bare loops."""
