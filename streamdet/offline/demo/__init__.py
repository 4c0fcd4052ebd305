"""A self-contained tour: a broker, sensors with planted faults, and the real worker."""
