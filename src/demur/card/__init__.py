"""What a model file holds besides its graph: the card, the checksum and the names of its outputs."""
