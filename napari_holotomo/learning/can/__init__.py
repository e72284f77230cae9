"""The context aggregation network (CAN), which gives a hologram's phase."""
