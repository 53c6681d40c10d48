"""Files that are not on this machine's disk: URLs, through fsspec, and file objects."""
