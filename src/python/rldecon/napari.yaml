name: rldecon
display_name: rldecon
contributions:
  commands:
    - id: rldecon.widget
      title: Deconvolve a light field or a 3D stack
      python_name: rldecon.napari:DeconvolveWidget
    - id: rldecon.sample
      title: Open a simulated light field and its PSF
      python_name: rldecon.napari:sample_light_field
    - id: rldecon.reader
      title: Open an ND2, CZI, LIF or DeltaVision file
      python_name: rldecon.napari:get_reader
  readers:
    - command: rldecon.reader
      filename_patterns: ["*.nd2", "*.czi", "*.lif", "*.dv", "*.r3d"]
  widgets:
    - command: rldecon.widget
      display_name: Deconvolve
  sample_data:
    - command: rldecon.sample
      key: light_field
      display_name: Light field
