"""The only place that imports torch, and only when it is needed."""
