"""What `streamdet check` finds out about a topic, and how it says so."""
