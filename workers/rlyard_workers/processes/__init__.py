"""Starting job processes, listening to them and ending them, from the supervisor's side."""
