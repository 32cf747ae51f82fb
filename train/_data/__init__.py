"""From a user's table to encoded rows: `prepare` leads through the other files."""
