"""How the facts of a trace are said."""
