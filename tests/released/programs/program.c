/* Written against the first release. It must build and print the same in every later one, so do
 * not edit it to follow a change. */
#include <rldecon/rldecon.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kDepth = 3, kHeight = 12, kWidth = 16, kPixels = kHeight * kWidth, kIterations = 4 };

static float psf_data[kDepth * kPixels], stack_data[kDepth * kPixels], mask_data[kPixels];
static const rldecon_stack psf = {psf_data, {kDepth, kHeight, kWidth}, RLDECON_HOST};
static const rldecon_stack stack = {stack_data, {kDepth, kHeight, kWidth}, RLDECON_HOST};
static const rldecon_stack frame = {stack_data, {1, kHeight, kWidth}, RLDECON_HOST};
static const rldecon_stack mask = {mask_data, {1, kHeight, kWidth}, RLDECON_HOST};

static void require(rldecon_status status) {
  if (status == RLDECON_OK) return;
  printf("failed: %s\n", rldecon_last_error());
  exit(1);
}

/* The shape, the place, and sums that change with any voxel's value or place. */
static void print_volume(const char* name, rldecon_plan* plan) {
  rldecon_plan_info info = {.version = RLDECON_API_VERSION};
  const float* volume = NULL;
  double sums[3] = {0};
  require(rldecon_plan_get_info(plan, &info));
  require(rldecon_plan_fetch_volume(plan, &volume));
  for (int i = 0; i < info.volume.depth * info.volume.height * info.volume.width; ++i) {
    sums[0] += volume[i];
    sums[1] += volume[i] * (i % 7);
    sums[2] += volume[i] * volume[i];
  }
  printf("%s: %dx%dx%d at %d,%d origin %d,%d %.7e %.7e %.7e\n", name, (int)info.volume.depth,
         (int)info.volume.height, (int)info.volume.width, (int)info.corner.y, (int)info.corner.x,
         (int)info.psf_origin.y, (int)info.psf_origin.x, sums[0], sums[1], sums[2]);
}

static rldecon_plan* plan_for(const rldecon_stack* image, rldecon_options options) {
  rldecon_plan* plan = NULL;
  options.version = RLDECON_API_VERSION;
  options.device = "cpu";
  require(rldecon_plan_create(&psf, &image->shape, &options, &plan));
  return plan;
}

static void solve(const char* name, const rldecon_stack* image, rldecon_options options) {
  rldecon_plan* plan = plan_for(image, options);
  rldecon_result result = {.version = RLDECON_API_VERSION};
  require(rldecon_plan_run(plan, image, kIterations, NULL, &result));
  print_volume(name, plan);
  printf("%s result: %d %.7e %d %d\n", name, result.iterations, result.background,
         (int)result.saturated_pixels, (int)result.divergence_count);
  rldecon_plan_destroy(plan);
}

static void count_warning(const char* message, void* user) { *(int*)user += message[0] != '\0'; }

static int32_t stop_after(int32_t done, int32_t total, void* user) {
  return total == kIterations && done == *(int*)user;
}

static void try_options(void) {
  const int64_t planes[] = {2, 0};
  const rldecon_point origin = {0, 5, 9};
  const rldecon_disc disc = {6, 8, 4.5};
  const rldecon_box crop = {{0, 2, 3}, {1, 7, 9}};
  const float offset = 0.5F;
  solve("default", &frame, (rldecon_options){0});
  solve("portable", &frame, (rldecon_options){.threads = 1, .simd = "portable", .engine = "auto"});
  solve("tf", &frame, (rldecon_options){.convention = "tf"});
  solve("padded", &frame, (rldecon_options){.normalize = "stack", .boundary = "pad"});
  solve("z-stack", &stack, (rldecon_options){.model = "volume"});
  solve("planes", &frame,
        (rldecon_options){.psf_origin = &origin, .planes = planes, .plane_count = 2});
  solve("offset", &frame, (rldecon_options){.psf_background = &offset});
  solve("estimated", &frame,
        (rldecon_options){.psf_background_auto = 1, .psf_origin_auto = 1, .background_auto = 1});
  solve("masked", &frame, (rldecon_options){.background = 7.3F, .mask = &mask, .saturation = 300});
  solve("images", &frame, (rldecon_options){.background_image = &mask, .support_image = &mask});
  solve("disc", &frame, (rldecon_options){.support_disc = &disc});
  solve("crop", &frame, (rldecon_options){.crop = &crop, .tv = 0.01F});
}

static void try_runs(void) {
  rldecon_plan* plan = plan_for(&frame, (rldecon_options){.track_divergence = 1});
  rldecon_plan* fast = plan_for(&frame, (rldecon_options){.accelerate = 1});
  rldecon_result result = {.version = RLDECON_API_VERSION};
  rldecon_result fast_result = result;
  rldecon_plan_info info = {.version = RLDECON_API_VERSION};
  const int32_t version = RLDECON_API_VERSION;
  float volume[kDepth * kPixels];
  int last = 2;

  require(rldecon_plan_run(plan, &frame, 10, NULL, &result));
  require(rldecon_plan_run(fast, &frame, 10, NULL, &fast_result));
  printf("divergence: %.7e %.7e\n", result.divergence[0], result.divergence[1]);
  printf("accelerated: %d\n", fast_result.divergence[10] < result.divergence[10]);
  require(rldecon_plan_read_volume(plan, volume, kDepth * kPixels, RLDECON_HOST));
  printf("read: %.7e\n", volume[5] + volume[kPixels + 70] + volume[2 * kPixels + 100]);
  require(rldecon_plan_get_info(plan, &info));
  printf("info: %s %d\n", info.device,
         info.threads > 0 && info.bytes > 0 && *info.device_reason && *info.engine);

  require(rldecon_plan_run(plan, &frame, 1, &(rldecon_run_options){version, .warm_start = 1}, 0));
  print_volume("warm", plan);
  require(rldecon_plan_run(plan, &frame, 0, &(rldecon_run_options){version, .init = 2.5F}, 0));
  print_volume("level", plan);
  require(
      rldecon_plan_run(plan, &frame, 1, &(rldecon_run_options){version, .init_volume = &stack}, 0));
  print_volume("start", plan);
  require(
      rldecon_plan_run(plan, &frame, 99, &(rldecon_run_options){version, .stop = 0.9}, &result));
  printf("stopped: %d\n", result.iterations);
  printf("cancelled: %d\n",
         rldecon_plan_run(plan, &frame, kIterations,
                          &(rldecon_run_options){version, .progress = stop_after, .user = &last},
                          NULL));
  printf("wrong shape: %d\n", rldecon_plan_run(plan, &stack, 1, NULL, NULL));
  printf("explained: %d\n", strlen(rldecon_last_error()) > 0);
  rldecon_plan_destroy(plan);
  rldecon_plan_destroy(fast);
}

int main(void) {
  int warnings = 0;
  for (int i = 0; i < kDepth * kPixels; ++i) {
    psf_data[i] = i * 37 % 41 == 0 ? (float)(20 + i % 13) : 0.5F;
    stack_data[i] = (float)(10 + i * i % 97 + (i % 23 == 0) * 400);
    mask_data[i % kPixels] = (float)(i % kPixels % 11 != 0);
  }
  try_options();
  try_runs();
  memset(psf_data, 0, kPixels * sizeof(float));
  rldecon_plan_destroy(
      plan_for(&frame, (rldecon_options){.warn = count_warning, .user = &warnings}));
  printf("warned of a dark plane: %d\n", warnings > 0);
  printf("constants: %d %d %d %d %d %d %d\n", RLDECON_CANCELLED, RLDECON_INPUT_ERROR,
         RLDECON_DEVICE_ERROR, RLDECON_OUT_OF_MEMORY, RLDECON_UNEXPECTED_ERROR, RLDECON_CARD,
         strchr(rldecon_version(), '.') != NULL);
  return 0;
}
