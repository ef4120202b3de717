#pragma once

#include <cufft.h>

namespace rldecon::cuda {

/// The calls that we make of cuFFT. It is loaded on first use and not linked, so that the program
/// starts on machines that lack it.
struct CufftLibrary {
  decltype(&cufftCreate) create;
  decltype(&cufftDestroy) destroy;
  decltype(&cufftSetAutoAllocation) set_auto_allocation;
  decltype(&cufftMakePlanMany64) make_plan;
  decltype(&cufftSetWorkArea) set_work_area;
  decltype(&cufftSetStream) set_stream;
  decltype(&cufftExecR2C) forward;
  decltype(&cufftExecC2R) inverse;
  decltype(&cufftGetVersion) get_version;
};

/// Throws DeviceError, with a message that can stand as the reason for not using a GPU.
const CufftLibrary& cufft_library();

}  // namespace rldecon::cuda
