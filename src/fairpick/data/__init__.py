"""Read and write tables; column roles, encoding and the pool."""
