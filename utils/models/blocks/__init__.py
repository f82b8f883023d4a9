"""What a layer is made of. A block says which tensors it has, how they split, and what it caches."""
