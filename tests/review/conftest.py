from logs import clock, seeded_ids, sqlite, store  # noqa: F401
from postgres import postgres, store_location  # noqa: F401
