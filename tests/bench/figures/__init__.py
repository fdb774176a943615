"""One module for each group of figures; the runner finds them by itself."""
