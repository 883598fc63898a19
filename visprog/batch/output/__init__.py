"""The output folder, and the files derived from its rows."""
