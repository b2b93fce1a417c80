"""The two methods that learn their weights from the log: `habit` and `blend`."""
