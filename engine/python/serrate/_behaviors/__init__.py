"""Behaviors, attrs and named axes."""
