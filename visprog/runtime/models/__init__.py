"""The models behind the roles: which are chosen, and calls to them."""
