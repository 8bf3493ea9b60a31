"""A model folder: sharded safetensors, which checkpoints to keep, and averaging them."""
