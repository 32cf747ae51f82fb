"""What every route builds on: who may ask, how a body is read, and where the work is done."""
