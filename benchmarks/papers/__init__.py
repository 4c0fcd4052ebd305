"""The experiments of the three papers, beside their published figures."""
