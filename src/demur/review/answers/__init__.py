"""What people and other systems say that a case is."""
