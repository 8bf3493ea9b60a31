"""Training. run.py goes from start to end, trainer.py is the loop, and the other modules are its parts."""
