from .summary import listed as listed
