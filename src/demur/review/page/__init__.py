"""The reviewer's page: its files, and the server's side of each key that is pressed there."""
