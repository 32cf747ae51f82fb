"""What is in force on a server: the supervisor posts it in shared memory, and workers follow."""
