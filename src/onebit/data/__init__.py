"""Labels, coding, reading and splitting. Nothing here knows of models."""
