"""Files of each format as a `Table`. Arrow, calamine and the json module do the parsing."""
