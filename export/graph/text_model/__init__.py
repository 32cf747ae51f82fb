"""A pretrained text encoder in the graph: from raw cells to tokens, and on to one vector a text."""
