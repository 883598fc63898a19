"""From what a user names to the items of a job."""
