"""Make the manual's picture of the CAN beside the classical method: python docs/images/can.py"""

from pathlib import Path

from matplotlib.figure import Figure

from napari_holotomo.workflows.compare import compare_on_example

example = compare_on_example()
classical_rad, can_rad = example.errors_rad
pictures = {
    f"Classical: error {classical_rad:.3f} rad": example.classical,
    f"CAN: error {can_rad:.3f} rad": example.can,
    "Truth (simulated)": example.truth,
}
figure = Figure((9, 3), layout="constrained")
for axes, (title, phase) in zip(figure.subplots(1, 3), pictures.items(), strict=True):
    image = axes.imshow(phase, vmin=-0.3, vmax=example.truth.max(), interpolation="bicubic")
    axes.set_title(title)
    axes.set_axis_off()
figure.colorbar(image, label="Phase (rad)")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
