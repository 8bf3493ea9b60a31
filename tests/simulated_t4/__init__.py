"""A simulated T4, on which the tests marked `gpu` run without a card:  pytest -p simulated_t4.plugin -m gpu

Tensors claim to be on cuda:0 and keep real values on the CPU, so the product takes all of its CUDA branches.
docs/design.md says what that proves, and what it does not.
"""
