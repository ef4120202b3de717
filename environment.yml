# Everything that building and testing need, for a machine where you are not root:
#
#   conda env create -f environment.yml && conda activate rldecon && scripts/demo
#
# CUDA is used if the machine has a toolkit (module load cuda, say), or after
# conda install cuda-nvcc cuda-cudart-dev cuda-cudart-static libcufft-dev.
name: rldecon
channels:
  - conda-forge
  - nodefaults
dependencies:
  - blosc
  - catch2
  - ccache
  - cli11
  - cmake>=3.22
  - fftw
  - fmt
  - gcc_linux-64=13
  - gxx_linux-64=13
  - hdf5
  - isa-l
  - libdeflate
  - liblzf
  - libmatio
  - libpng
  - libtiff
  - ninja
  - nlohmann_json
  - pkg-config
  - pugixml
  - python=3.12
  - tomlplusplus
  - xxhash
  - zlib
  - zstd
