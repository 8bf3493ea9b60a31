"""The shipped recipes, installed as nmt.configs."""
