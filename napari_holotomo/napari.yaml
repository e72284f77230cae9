name: napari-holotomo
display_name: Holotomo
visibility: public
categories: [Image Processing, Measurement, Segmentation, Visualization]
contributions:
  commands:
    - id: napari-holotomo.holograms
      title: Show the Holograms dock
      python_name: napari_holotomo.gui.holograms_dock:HologramsDock
    - id: napari-holotomo.tomogram
      title: Show the Tomogram dock
      python_name: napari_holotomo.gui.tomogram_dock:TomogramDock
    - id: napari-holotomo.gates
      title: Show the Gates dock
      python_name: napari_holotomo.gui.gates_dock:GatesDock
    - id: napari-holotomo.threshold
      title: Show the Threshold dock
      python_name: napari_holotomo.gui.threshold_dock:ThresholdDock
    - id: napari-holotomo.get_reader
      title: Open holograms, phase maps or a tomogram
      python_name: napari_holotomo.gui.plugin:get_reader
    - id: napari-holotomo.rolling_cell
      title: Simulate a rolling cell
      python_name: napari_holotomo.gui.plugin:rolling_cell
    - id: napari-holotomo.cell_field
      title: Simulate a field of cells
      python_name: napari_holotomo.gui.plugin:cell_field
  widgets:
    - command: napari-holotomo.holograms
      display_name: Holograms
      tabify: true
    - command: napari-holotomo.tomogram
      display_name: Tomogram
      tabify: true
    - command: napari-holotomo.gates
      display_name: Gates
      tabify: true
    - command: napari-holotomo.threshold
      display_name: Threshold
      tabify: true
  readers:
    - command: napari-holotomo.get_reader
      accepts_directories: true
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.tf8",
        "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.pgm", "*.ppm", "*.gif",
        "*.npy", "*.npz", "*.h5", "*.hdf5", "*.hdf", "*.rtdc",
        "*.avi", "*.mp4", "*.m4v", "*.mov", "*.mkv", "*.webm",
      ]
  sample_data:
    - command: napari-holotomo.rolling_cell
      key: rolling_cell
      display_name: Rolling cell (simulated holograms)
    - command: napari-holotomo.cell_field
      key: cell_field
      display_name: Field of cells (simulated hologram)
