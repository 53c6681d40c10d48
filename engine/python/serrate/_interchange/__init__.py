"""Other libraries' arrays, in and out, and their functions on ours."""
