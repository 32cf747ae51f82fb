"""How dates are spelt, and which date a cell stands for."""
