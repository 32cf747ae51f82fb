"""A pretrained text encoder as one more source for the blend. It needs the extra `text`."""
