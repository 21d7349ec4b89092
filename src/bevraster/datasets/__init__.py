"""One reader for each format, all giving the same scene and map tables; sampling; collation."""
