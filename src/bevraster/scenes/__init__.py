"""Scenes and maps, and the tables that hold them. They know no file format and no pixel."""
