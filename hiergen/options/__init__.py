"""Every option, declared once. Its flag, keyword, experiment key and provenance follow from that."""
