/* Whole jobs, as `rldecon run` does them, in librldecon_job.so.1. That library reads and writes
 * files, so it needs the same system libraries as the command. It does not need librldecon_c.
 *
 * It is C99 and keeps its binary interface. Statuses and `version` are as in rldecon.h. Use a job
 * from one thread at a time. Separate jobs are independent. No call prints, exits or throws. */
#ifndef RLDECON_JOB_H
#define RLDECON_JOB_H

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */
#include "rldecon.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Why this thread's last call that returned a status failed, or "". Valid until its next one. */
const char* rldecon_job_last_error(void);

/* "major.minor.patch". */
const char* rldecon_job_version(void);

/* A flag of `rldecon run`, to make a form from. Later versions add members at the end. */
typedef struct rldecon_job_option {
  /* "psf_origin", for --psf-origin. */
  const char* name;
  /* "toggle" takes no value, and "inputs" may be given many times. Any other takes one value:
   * "word", "path", "whole", "number", "wholes", "numbers", "ranges", "size", or a later kind. */
  const char* type;
  /* What the help calls the value: "N", "VALUE|FILE|auto". What is in lower case stands as it is.
   */
  const char* value_name;
  const char* help;
  /* The heading that it is under. */
  const char* group;
  /* Whether it can take an image, and so an array. */
  int32_t takes_image;
  /* For a toggle. A form must give it "false" when its box is not ticked. */
  int32_t on_by_default;
} rldecon_job_option;

/* The options in the order of the help, from 0, and null past the last. They are never freed. */
const rldecon_job_option* rldecon_job_option_at(int32_t index);

/* Inputs, options and outputs. */
typedef struct rldecon_job rldecon_job;

/* On failure *job is null. */
rldecon_status rldecon_job_create(rldecon_job** job);

/* `job` may be null. */
void rldecon_job_destroy(rldecon_job* job);

/* Gives an option, once, the text that its flag would take. A toggle takes "true" or "false".
 * The settings that are not given are chosen from the data, unless "auto" is "false" or "no_auto"
 * is "true". */
rldecon_status rldecon_job_set(rldecon_job* job, const char* option, const char* value);

/* 0.65 and "um", or 20 and "ms". It is unknown if the value is 0, or the unit null or strange. So
 * is a length in inches or centimetres that comes from a screen's or a printer's resolution. */
typedef struct rldecon_quantity {
  double value;
  const char* unit;
} rldecon_quantity;

/* An image, a stack or a recording that the caller holds. Set either `data` or `read`. */
typedef struct rldecon_array {
  int32_t version;
  /* The number of axes, and their sizes, slowest first. The last two are a plane's. */
  int32_t rank;
  const int64_t* shape;
  /* A letter of TZCYX for each axis, or null. */
  const char* axes;
  /* "uint8", "uint16", "uint32", "int8", "int16", "int32", "float32" or "float64". */
  const char* type;
  /* What messages, and the files in an output folder, call it. The default is the option's name. */
  const char* name;
  /* Along z, y and x. */
  rldecon_quantity voxel_size[3];
  rldecon_quantity frame_interval;

  /* Contiguous row-major samples in host memory. */
  const void* data;
  /* Fills `samples` with a window of one plane, row by row. Planes are counted from 0, in row-major
   * order. It is called from any thread, one call at a time for each array. Anything but 0 says
   * that the plane cannot be read, which has the effect of a damaged file. */
  int32_t (*read)(int64_t plane, int64_t top, int64_t left, int64_t height, int64_t width,
                  void* samples, void* user);
  void* user;
} rldecon_array;

/* Gives an option an array in place of a file. The description is copied and the samples are not:
 * `data`, or `read` and `user`, must stay valid until the job's last run returns. */
rldecon_status rldecon_job_lend(rldecon_job* job, const char* option, const rldecon_array* array);

typedef int32_t rldecon_severity;
enum { RLDECON_INFO = 0, RLDECON_NOTE = 1, RLDECON_WARNING = 2, RLDECON_FRAME_ERROR = 3 };

/* They are called from any of the run's threads, one at a time, and must not use the job. */
typedef struct rldecon_job_callbacks {
  int32_t version;
  /* Told how many frames are done, parts of one included; `total` is 0 during set-up. Anything but
   * 0 cancels the run, which first stores its finished frames for the option "resume". */
  int32_t (*progress)(double done, int64_t total, void* user);
  /* Receives the lines that the command writes to standard error. */
  void (*message)(rldecon_severity severity, const char* line, void* user);
  void* user;
} rldecon_job_callbacks;

typedef struct rldecon_job_result {
  int32_t version;
  /* A frame is skipped if an earlier run did it. */
  int64_t frames_done, frames_skipped, frames_failed;
  /* Where the volumes' first voxel lies in the frame: not 0 with a support or a crop. */
  rldecon_point corner;
  /* The JSON of `rldecon run --json`, or the text of a dry run without "json". It is valid until
   * the job's next run, or its end. */
  const char* report;
} rldecon_job_result;

/* Does the job, writes its outputs and waits for them. `callbacks` and `result` may be null. The
 * result is filled in for RLDECON_OK and for RLDECON_FRAMES_FAILED. */
rldecon_status rldecon_job_run(rldecon_job* job, const rldecon_job_callbacks* callbacks,
                               rldecon_job_result* result);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#endif
