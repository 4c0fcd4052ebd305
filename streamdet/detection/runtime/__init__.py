"""What the kernels stand on: the compiler, the layout of rows and the directory of entities."""
