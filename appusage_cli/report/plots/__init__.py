"""Pictures, drawn with matplotlib. Only a command that is asked for one imports this package."""
