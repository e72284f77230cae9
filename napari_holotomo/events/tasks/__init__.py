"""How labelling tasks are worked out from the log in the label store."""
