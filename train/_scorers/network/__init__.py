"""The networks: `recipe` trains a stack of them, by way of the other files."""
