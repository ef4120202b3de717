/* The C interface of rldecon, in librldecon_c.so.1. It is C99, and keeps its binary interface.
 *
 * A struct that begins with `version` may gain members. Zero it and set `version` to
 * RLDECON_API_VERSION: zero is the default of every member, and a later library reads and writes
 * only the members that this version has.
 *
 * Use a plan from one thread at a time. Separate plans are independent. No call prints, exits or
 * throws, and none keeps a pointer that it was given. */
#ifndef RLDECON_RLDECON_H
#define RLDECON_RLDECON_H

/* NOLINTBEGIN(modernize-use-using, modernize-deprecated-headers, readability-identifier-naming) */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RLDECON_API_VERSION 3

typedef int32_t rldecon_status;
enum {
  RLDECON_OK = 0,
  /* The progress function asked to stop. */
  RLDECON_CANCELLED = 1,
  /* The data or the options are wrong. The plan stays usable. */
  RLDECON_INPUT_ERROR = 2,
  /* The device is missing or has failed. */
  RLDECON_DEVICE_ERROR = 3,
  RLDECON_OUT_OF_MEMORY = 4,
  RLDECON_UNEXPECTED_ERROR = 5,
  /* Only job.h returns this. Writing failed: a full disk, a quota, a failing drive. */
  RLDECON_STORAGE_ERROR = 6,
  /* Some frames of a batch or a recording failed. The others have their volumes. */
  RLDECON_FRAMES_FAILED = 7
};

/* Why this thread's last call that returned a status failed, or "". Valid until its next one. */
const char* rldecon_last_error(void);

/* "major.minor.patch". */
const char* rldecon_version(void);

typedef struct rldecon_shape {
  int64_t depth, height, width;
} rldecon_shape;

typedef struct rldecon_point {
  int64_t z, y, x;
} rldecon_point;

typedef struct rldecon_box {
  rldecon_point corner;
  rldecon_shape shape;
} rldecon_box;

typedef struct rldecon_disc {
  double y, x, radius;
} rldecon_disc;

/* Where a buffer lies. One on a GPU is used after the work queued on that GPU's default stream,
 * and is free again on return. Synchronise any other stream that writes to it yourself. */
typedef int32_t rldecon_memory;
enum { RLDECON_HOST = 0, RLDECON_CARD = 1 };

/* Contiguous row-major samples. A single image has depth 1. */
typedef struct rldecon_stack {
  const float* data;
  rldecon_shape shape;
  rldecon_memory memory;
} rldecon_stack;

/* Each member is the flag of `rldecon run` with that name, and takes the same words. Of members
 * that stand for one flag, set at most one. */
typedef struct rldecon_options {
  int32_t version;
  int32_t threads;
  const char* device;
  const char* simd;
  const char* engine;

  const char* model;
  const char* convention;
  const char* normalize;
  const char* boundary;

  const float* psf_background;
  const rldecon_point* psf_origin;
  int32_t psf_background_auto;
  int32_t psf_origin_auto;
  const int64_t* planes;
  int64_t plane_count;

  float background;
  int32_t background_auto;
  const rldecon_stack* background_image;
  const rldecon_stack* mask;
  const rldecon_disc* support_disc;
  const rldecon_stack* support_image;
  /* For a light field, z is 0 and the depth 1. */
  const rldecon_box* crop;
  float saturation;

  float tv;
  int32_t accelerate;
  /* Measures the I-divergence at every iteration, which rldecon_run_options.stop needs. */
  int32_t track_divergence;

  /* Receives warnings while the plan is made. Without it they are dropped. */
  void (*warn)(const char* message, void* user);
  void* user;

  /* Since version 2: "plain", "momentum" or "fast". */
  const char* method;

  /* Since version 3. With a batch of 0, the plan chooses one. */
  const char* views;
  int32_t batch;
  float psf_trim;

  /* The camera. The image may be a stack of dark frames, and a hot pixel's z is ignored. */
  float offset;
  float gain;
  const rldecon_stack* offset_image;
  const rldecon_point* hot_pixels;
  int64_t hot_pixel_count;
  float read_noise;
} rldecon_options;

typedef struct rldecon_run_options {
  int32_t version;
  /* The first estimate: the plan's last volume, a level, or a volume of the result's shape. */
  int32_t warm_start;
  float init;
  const rldecon_stack* init_volume;
  double stop;

  /* Called on the calling thread: after every iteration on the CPU, and every fifth on a GPU. It
   * may read the volume, but not run or destroy the plan. Anything but 0 cancels the run. */
  int32_t (*progress)(int32_t done, int32_t total, void* user);
  void* user;
} rldecon_run_options;

/* Its pointers are valid until the plan's next run, or its end. */
typedef struct rldecon_result {
  int32_t version;
  /* Fewer than asked for if the run stopped early or the frame was dark. */
  int32_t iterations;
  double background;
  int64_t saturated_pixels;
  /* Element i is the I-divergence after i iterations. There are none unless it is tracked. */
  const double* divergence;
  int64_t divergence_count;
} rldecon_result;

/* Its pointers are valid while the plan lives. */
typedef struct rldecon_plan_info {
  int32_t version;
  int32_t threads;
  rldecon_shape volume;
  /* Where the volume's first voxel lies in the frame: not 0 with a support or a crop. */
  rldecon_point corner;
  rldecon_point psf_origin;
  /* The memory that the plan holds on its device. */
  int64_t bytes;
  /* "cpu" or "cuda:I", why it was chosen, and the engine on it. */
  const char* device;
  const char* device_reason;
  const char* engine;

  /* Since version 3: its lenslet views, or 0 on the full grid, and the most frames in a batch. */
  int32_t views;
  int32_t batch;
} rldecon_plan_info;

/* The PSF's spectrum, the estimate and all scratch memory, on one device. */
typedef struct rldecon_plan rldecon_plan;

/* `options` may be null. With the device "auto", a PSF on a GPU picks that GPU. On failure *plan
 * is null. */
rldecon_status rldecon_plan_create(const rldecon_stack* psf, const rldecon_shape* frame,
                                   const rldecon_options* options, rldecon_plan** plan);

/* `plan` may be null. */
void rldecon_plan_destroy(rldecon_plan* plan);

rldecon_status rldecon_plan_get_info(const rldecon_plan* plan, rldecon_plan_info* info);

/* Deconvolves one frame and waits for it. The volume stays on the device until it is read.
 * `options` and `result` may be null. */
rldecon_status rldecon_plan_run(rldecon_plan* plan, const rldecon_stack* frame, int32_t iterations,
                                const rldecon_run_options* options, rldecon_result* result);

/* Copies the current estimate into `volume`, which holds exactly `count` samples. */
rldecon_status rldecon_plan_read_volume(rldecon_plan* plan, float* volume, int64_t count,
                                        rldecon_memory memory);

/* Copies the current estimate into host memory that the plan owns and that its device fills fastest
 * (pinned, for a GPU). Each call overwrites the same memory, which lives as long as the plan. */
rldecon_status rldecon_plan_fetch_volume(rldecon_plan* plan, const float** volume);

/* Since version 3. Deconvolves `count` frames together, at most the info's `batch`. Each gets the
 * bits that rldecon_plan_run gives it. A bad frame fails alone, and the status is then
 * RLDECON_FRAMES_FAILED. `options` may be null. */
rldecon_status rldecon_plan_run_batch(rldecon_plan* plan, const rldecon_stack* frames,
                                      int32_t count, int32_t iterations,
                                      const rldecon_run_options* options);

/* The result and the volume of one frame of the last batch, counted from 0. `result` may be null.
 * For a frame that failed, it returns RLDECON_INPUT_ERROR with the reason. */
rldecon_status rldecon_plan_read_frame(rldecon_plan* plan, int32_t frame, rldecon_result* result,
                                       float* volume, int64_t count, rldecon_memory memory);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, modernize-deprecated-headers, readability-identifier-naming) */

#endif
