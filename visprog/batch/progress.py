from .runner import progress_bar as progress_bar
