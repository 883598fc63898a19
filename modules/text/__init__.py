"""What the reading modules are made of: a page's layout, the candidates for an answer, and their weighing."""
