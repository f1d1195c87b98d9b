"""From sweep folders and result folders to findings, figures, tables and one HTML page."""
