name: napari-holotomo
display_name: Holotomo
visibility: public
categories: [Annotation, Image Processing, IO, Measurement, Segmentation, Visualization]
contributions:
  commands:
    - id: napari-holotomo.start
      title: Show the Start dock
      python_name: napari_holotomo.gui.shell.plugin:StartDock
    - id: napari-holotomo.holograms
      title: Show the Holograms dock
      python_name: napari_holotomo.gui.shell.plugin:HologramsDock
    - id: napari-holotomo.tomogram
      title: Show the Tomogram dock
      python_name: napari_holotomo.gui.shell.plugin:TomogramDock
    - id: napari-holotomo.can
      title: Show the CAN dock
      python_name: napari_holotomo.gui.shell.plugin:CanDock
    - id: napari-holotomo.flow
      title: Show the Flow dock
      python_name: napari_holotomo.gui.shell.plugin:FlowDock
    - id: napari-holotomo.events
      title: Show the Events dock
      python_name: napari_holotomo.gui.shell.plugin:EventsDock
    - id: napari-holotomo.compare
      title: Show the Compare dock
      python_name: napari_holotomo.gui.shell.plugin:CompareDock
    - id: napari-holotomo.samples
      title: Show the Samples dock
      python_name: napari_holotomo.gui.shell.plugin:SamplesDock
    - id: napari-holotomo.gallery
      title: Show the Gallery dock
      python_name: napari_holotomo.gui.shell.plugin:GalleryDock
    - id: napari-holotomo.label
      title: Show the Label dock
      python_name: napari_holotomo.gui.shell.plugin:LabelDock
    - id: napari-holotomo.groups
      title: Show the Groups dock
      python_name: napari_holotomo.gui.shell.plugin:GroupsDock
    - id: napari-holotomo.gates
      title: Show the Gates dock
      python_name: napari_holotomo.gui.shell.plugin:GatesDock
    - id: napari-holotomo.threshold
      title: Show the Threshold dock
      python_name: napari_holotomo.gui.shell.plugin:ThresholdDock
    - id: napari-holotomo.classify
      title: Show the Classify dock
      python_name: napari_holotomo.gui.shell.plugin:ClassifyDock
    - id: napari-holotomo.plan
      title: Show the Plan dock
      python_name: napari_holotomo.gui.shell.plugin:PlanDock
    - id: napari-holotomo.recognise
      title: Show the Recognise dock
      python_name: napari_holotomo.gui.shell.plugin:RecogniseDock
    - id: napari-holotomo.get_reader
      title: Open measurements, holograms, phase maps or tomograms
      python_name: napari_holotomo.gui.shell.plugin:get_reader
    - id: napari-holotomo.rolling_cell
      title: Simulate a rolling cell
      python_name: napari_holotomo.gui.shell.plugin:rolling_cell
    - id: napari-holotomo.cell_field
      title: Simulate a field of cells
      python_name: napari_holotomo.gui.shell.plugin:cell_field
    - id: napari-holotomo.flow_video
      title: Simulate a flow video
      python_name: napari_holotomo.gui.shell.plugin:flow_video
    - id: napari-holotomo.measurement
      title: Simulate an RT-DC measurement
      python_name: napari_holotomo.gui.shell.plugin:measurement
    - id: napari-holotomo.experiment
      title: Simulate an experiment
      python_name: napari_holotomo.gui.shell.plugin:experiment
    - id: napari-holotomo.inline_field
      title: Simulate an in-line hologram
      python_name: napari_holotomo.gui.shell.plugin:inline_field
  widgets:
    - command: napari-holotomo.start
      display_name: Start
      tabify: true
    - command: napari-holotomo.holograms
      display_name: Holograms
      tabify: true
    - command: napari-holotomo.tomogram
      display_name: Tomogram
      tabify: true
    - command: napari-holotomo.recognise
      display_name: Recognise
      tabify: true
    - command: napari-holotomo.can
      display_name: CAN
      tabify: true
    - command: napari-holotomo.flow
      display_name: Flow
      tabify: true
    - command: napari-holotomo.events
      display_name: Events
      tabify: true
    - command: napari-holotomo.label
      display_name: Label
      tabify: true
    - command: napari-holotomo.groups
      display_name: Groups
      tabify: true
    - command: napari-holotomo.gates
      display_name: Gates
      tabify: true
    - command: napari-holotomo.classify
      display_name: Classify
      tabify: true
    - command: napari-holotomo.threshold
      display_name: Threshold
      tabify: true
    - command: napari-holotomo.plan
      display_name: Plan
      tabify: true
    - command: napari-holotomo.compare
      display_name: Compare
      tabify: true
    - command: napari-holotomo.samples
      display_name: Samples
      default_dock_area: left
    - command: napari-holotomo.gallery
      display_name: Gallery
      default_dock_area: bottom
  readers:
    - command: napari-holotomo.get_reader
      accepts_directories: true
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.tf8",
        "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.pgm", "*.ppm", "*.gif",
        "*.npy", "*.npz", "*.h5", "*.hdf5", "*.hdf", "*.rtdc", "*.tdms",
        "*.mat", "*.mrc", "*.mrcs", "*.tcf", "*.TCF",
        "*.poly", "*.safetensors", "*.holoref", "*.holotomo", "*.fcs",
        "*.avi", "*.mp4", "*.m4v", "*.mov", "*.mkv", "*.webm",
      ]
  sample_data:
    - command: napari-holotomo.rolling_cell
      key: rolling_cell
      display_name: Rolling cell (simulated holograms)
    - command: napari-holotomo.cell_field
      key: cell_field
      display_name: Crowded cells (simulated hologram)
    - command: napari-holotomo.flow_video
      key: flow_video
      display_name: Flow video (simulated holograms)
    - command: napari-holotomo.measurement
      key: measurement
      display_name: RT-DC measurement (simulated cells)
    - command: napari-holotomo.experiment
      key: experiment
      display_name: Experiment with three donors (simulated blood)
    - command: napari-holotomo.inline_field
      key: inline_field
      display_name: Plankton (simulated in-line hologram)
