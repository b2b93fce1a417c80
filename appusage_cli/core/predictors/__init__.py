"""The next-app methods, one module each, behind one protocol."""
