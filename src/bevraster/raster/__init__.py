"""From scenes and maps in plain arrays to geometry and pictures. Knows no file format."""
