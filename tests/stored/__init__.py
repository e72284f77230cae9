from pathlib import Path

# Here, so that a test can name it without loading torch.
CAN_VERSION_1 = Path(__file__).with_name("cans") / "version_1.safetensors"
