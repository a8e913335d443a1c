"""Views of scans, risks, anonymised tables and linkage."""
