"""Whatever is opened becomes events: rows with an image, features, labels and gates."""
