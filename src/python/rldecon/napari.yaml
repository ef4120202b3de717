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
  widgets:
    - command: rldecon.widget
      display_name: Deconvolve
  sample_data:
    - command: rldecon.sample
      key: light_field
      display_name: Light field
