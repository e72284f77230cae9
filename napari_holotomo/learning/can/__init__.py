"""The context aggregation network (CAN), which turns a hologram's field into phase."""
