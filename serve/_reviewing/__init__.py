"""The service's side of the log. All but `bodies` is imported only where there is a log."""
