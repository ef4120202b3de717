# The command and the Python package, for conda. From the top of the checkout:
#
#   rattler-build build --recipe scripts/conda --output-dir build/conda
#
# variants.yaml has the compilers and the Python. $CUDAARCHS shortens the build, as in "80;90".
context:
  version: 0.2.0

package:
  name: rldecon
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  skip: not linux
  python:
    entry_points:
      - rldecon = _rldecon_launcher.command:main
  script:
    env:
      CUDAARCHS: ${{ env.get("CUDAARCHS", default="75;80;86;90;100;120") }}
    content:
      # conda-forge has no ImageJ to compile the Fiji plugin against.
      - >-
        $PYTHON -m pip install . --no-deps --no-build-isolation -v
        -C cmake.define.RLDECON_CUDA=ON
        -C cmake.define.RLDECON_CUDA_LINEINFO=OFF
        -C cmake.define.RLDECON_CUDA_LIBRARY_DIR=/usr/local/cuda/lib64
        -C cmake.define.CMAKE_DISABLE_FIND_PACKAGE_Java=ON

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ compiler("cuda") }}
    - ${{ stdlib("c") }}
    - cmake >=3.22
    - libcufft-dev
    - ninja
  host:
    - blosc
    - cli11
    - fmt
    - hdf5
    - isa-l
    - libdeflate
    - libgomp
    - liblzf
    - libmatio
    - libpng
    - libtiff
    # conda-forge has no nanobind 3 yet.
    - nanobind >=2.12,<4
    - nlohmann_json
    - pip
    - pugixml
    - python
    - scikit-build-core >=1.0
    - tomlplusplus
    - xxhash
    - zlib
    - zstd
  run:
    - numpy >=1.24
    - python
  run_constraints:
    # Only a GPU needs it, and it is loaded on first use.
    - libcufft >=12,<13
  ignore_run_exports:
    # Only their headers are used.
    from_package: [cli11, fmt, libcufft-dev, tomlplusplus, xxhash]

tests:
  - python:
      imports: [rldecon, rldecon._files]
      pip_check: false
  - files:
      source: [data/frame.tif, data/psf.tif]
    script:
      - test "$(rldecon --version)" = "rldecon ${{ version }}"
      - rldecon run data/frame.tif --psf data/psf.tif -o volume.h5
      - rldecon info volume.h5

about:
  summary: Richardson-Lucy deconvolution on the CPU or a CUDA GPU
  license: MIT
  license_file: LICENSE
