"""From the files that people have to rows of user, app and time."""
