name: odis-rig
display_name: ODIS cubes
contributions:
  commands:
    - id: odis-rig.read_cube
      title: Open an ODIS cube
      python_name: odis_rig.napari_reader:reader_for
  readers:
    - command: odis-rig.read_cube
      filename_patterns: ["*.tiff", "*.tif"]
