"""From a sweep's CSV files to figures, tables and one HTML page."""
