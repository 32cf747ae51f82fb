"""The server's side of the page at `/`, which reads every cell and computes every figure.

What is tried there is not a decision: it is neither logged nor counted.
"""
