"""What every job needs: errors, settings, paths, clocks, arrays and workers."""
