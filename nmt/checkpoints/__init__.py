"""Stored models: sharded safetensors, retention, averaging and export."""
