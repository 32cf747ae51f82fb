"""What a model file holds besides its graph: the card, a checksum and its outputs' names."""
