"""Reading logs, keeping them in a store, and handing them on user by user."""
