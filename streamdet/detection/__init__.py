"""Arrays in, arrays out: the compiled kernels and the methods built from them."""
