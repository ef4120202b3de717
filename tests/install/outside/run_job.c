/* run_job PSF FRAME VOLUME H W ITERATIONS lends a frame of raw float32 to a job. PSF and VOLUME are
 * files of the command's formats. It prints the frames done and the report. */
#include <rldecon/job.h>
#include <stdio.h>
#include <stdlib.h>

static void check(rldecon_status status) {
  if (status == RLDECON_OK) return;
  (void)fprintf(stderr, "%s\n", rldecon_job_last_error());
  exit(status);
}

int main(int argc, char** argv) {
  if (argc != 7) return EXIT_FAILURE;
  const int64_t shape[] = {strtol(argv[4], NULL, 10), strtol(argv[5], NULL, 10)};
  const size_t count = shape[0] * shape[1];
  float* samples = malloc(count * sizeof(float));
  FILE* file = fopen(argv[2], "rb");
  if (!samples || !file || fread(samples, sizeof(float), count, file) != count) exit(EXIT_FAILURE);
  (void)fclose(file);

  const rldecon_array frame = {.version = RLDECON_API_VERSION,
                               .rank = 2,
                               .shape = shape,
                               .type = "float32",
                               .data = samples};
  rldecon_job_result result = {.version = RLDECON_API_VERSION};
  rldecon_job* job = NULL;
  check(rldecon_job_create(&job));
  check(rldecon_job_lend(job, "image", &frame));
  check(rldecon_job_set(job, "psf", argv[1]));
  check(rldecon_job_set(job, "output", argv[3]));
  check(rldecon_job_set(job, "auto", "false"));
  check(rldecon_job_set(job, "iterations", argv[6]));
  check(rldecon_job_run(job, NULL, &result));
  printf("%d\n%s", (int)result.frames_done, result.report);
  rldecon_job_destroy(job);
  free(samples);
  return EXIT_SUCCESS;
}
