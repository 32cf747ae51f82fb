"""What every package needs: errors and notices, safe files, and notebook tables."""
