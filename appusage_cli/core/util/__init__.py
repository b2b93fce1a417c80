"""What every job needs: errors, settings, result tables, safe files and workers."""
