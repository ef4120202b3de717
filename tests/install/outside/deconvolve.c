/* deconvolve PSF FRAME VOLUME K H W ITERATIONS, on files of raw float32. */
#include <rldecon/rldecon.h>
#include <stdio.h>
#include <stdlib.h>

static void fail(const char* why, int status) {
  (void)fprintf(stderr, "%s\n", why);
  exit(status);
}

static void check(rldecon_status status) {
  if (status != RLDECON_OK) fail(rldecon_last_error(), status);
}

static size_t size_of(rldecon_shape shape) { return shape.depth * shape.height * shape.width; }

static rldecon_stack read_raw(const char* name, rldecon_shape shape) {
  float* samples = malloc(size_of(shape) * sizeof(float));
  FILE* file = fopen(name, "rb");
  if (!samples || !file || fread(samples, sizeof(float), size_of(shape), file) != size_of(shape)) {
    fail(name, EXIT_FAILURE);
  }
  (void)fclose(file);
  return (rldecon_stack){samples, shape, RLDECON_HOST};
}

int main(int argc, char** argv) {
  if (argc != 8) fail("usage: deconvolve PSF FRAME VOLUME K H W ITERATIONS", EXIT_FAILURE);
  const rldecon_shape shape = {strtol(argv[4], NULL, 10), strtol(argv[5], NULL, 10),
                               strtol(argv[6], NULL, 10)};
  const rldecon_stack psf = read_raw(argv[1], shape);
  const rldecon_stack frame = read_raw(argv[2], (rldecon_shape){1, shape.height, shape.width});

  const rldecon_options options = {.version = RLDECON_API_VERSION, .device = "auto"};
  rldecon_plan* plan = NULL;
  const float* volume = NULL;
  check(rldecon_plan_create(&psf, &frame.shape, &options, &plan));
  check(rldecon_plan_run(plan, &frame, (int32_t)strtol(argv[7], NULL, 10), NULL, NULL));
  check(rldecon_plan_fetch_volume(plan, &volume));

  FILE* file = fopen(argv[3], "wb");
  if (!file || fwrite(volume, sizeof(float), size_of(shape), file) != size_of(shape) ||
      fclose(file) != 0) {
    fail(argv[3], EXIT_FAILURE);
  }
  rldecon_plan_destroy(plan);
  free((void*)psf.data);
  free((void*)frame.data);
  return EXIT_SUCCESS;
}
