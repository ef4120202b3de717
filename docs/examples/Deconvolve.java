// java -cp /usr/share/java/jna.jar Deconvolve.java PSF FRAME VOLUME K H W ITERATIONS
//
// Deconvolves files of raw float32 through rldecon.h, and prints the seconds that running and
// reading took. Add -Djna.library.path=FOLDER if librldecon_c.so is outside the system's folders.
import com.sun.jna.Callback;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import com.sun.jna.Structure.FieldOrder;
import com.sun.jna.ptr.PointerByReference;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

public class Deconvolve {
  static final int API_VERSION = 3;

  public interface Rldecon extends Library {
    String rldecon_last_error();
    int rldecon_plan_create(Stack psf, long[] frameShape, Options options, PointerByReference plan);
    int rldecon_plan_run(Pointer plan, Stack frame, int iterations, RunOptions run, Pointer result);
    int rldecon_plan_fetch_volume(Pointer plan, PointerByReference volume);
    void rldecon_plan_destroy(Pointer plan);
  }

  public interface Warn extends Callback {
    void invoke(String message, Pointer user);
  }

  public interface Progress extends Callback {
    int invoke(int done, int total, Pointer user);
  }

  @FieldOrder({"data", "shape", "memory"})
  public static class Stack extends Structure {
    public ByteBuffer data;  // direct, so that nothing is copied on the way
    public long[] shape = new long[3];
    public int memory;
  }

  @FieldOrder({"version", "threads", "device", "simd", "engine", "model", "convention", "normalize",
      "boundary", "psfBackground", "psfOrigin", "psfBackgroundAuto", "psfOriginAuto", "planes",
      "planeCount", "background", "backgroundAuto", "backgroundImage", "mask", "supportDisc",
      "supportImage", "crop", "saturation", "tv", "accelerate", "trackDivergence", "warn", "user",
      "method", "views", "batch", "psfTrim", "offset", "gain", "offsetImage", "hotPixels",
      "hotPixelCount", "readNoise"})
  public static class Options extends Structure {
    public int version = API_VERSION, threads;
    public String device, simd, engine, model, convention, normalize, boundary;
    public Pointer psfBackground, psfOrigin;
    public int psfBackgroundAuto, psfOriginAuto;
    public Pointer planes;
    public long planeCount;
    public float background;
    public int backgroundAuto;
    public Pointer backgroundImage, mask, supportDisc, supportImage, crop;
    public float saturation, tv;
    public int accelerate, trackDivergence;
    public Warn warn;
    public Pointer user;
    public String method, views;
    public int batch;
    public float psfTrim, offset, gain;
    public Pointer offsetImage, hotPixels;
    public long hotPixelCount;
    public float readNoise;
  }

  @FieldOrder({"version", "warmStart", "init", "initVolume", "stop", "progress", "user"})
  public static class RunOptions extends Structure {
    public int version = API_VERSION, warmStart;
    public float init;
    public Pointer initVolume;
    public double stop;
    public Progress progress;
    public Pointer user;
  }

  static final Rldecon RLDECON = Native.load("rldecon_c", Rldecon.class);

  static void check(int status) {
    if (status != 0) throw new IllegalStateException(RLDECON.rldecon_last_error());
  }

  static Stack map(String name, long... shape) throws IOException {
    try (FileChannel file = FileChannel.open(Path.of(name))) {
      Stack stack = new Stack();
      stack.shape = shape;
      stack.data = file.map(FileChannel.MapMode.READ_ONLY, 0, bytesOf(shape));
      return stack;
    }
  }

  static long bytesOf(long[] shape) {
    return Float.BYTES * shape[0] * shape[1] * shape[2];
  }

  public static void main(String[] words) throws IOException {
    long height = Long.parseLong(words[4]), width = Long.parseLong(words[5]);
    Stack psf = map(words[0], Long.parseLong(words[3]), height, width);
    Stack frame = map(words[1], 1, height, width);

    Options options = new Options();
    options.device = "auto";
    options.warn = (message, user) -> System.err.println("warning: " + message);
    RunOptions run = new RunOptions();
    run.progress = (done, total, user) -> {
      System.err.println(done + " of " + total);
      return Thread.currentThread().isInterrupted() ? 1 : 0;
    };

    // Make the plan once, and keep it for every frame: it holds the PSF on its device.
    PointerByReference plan = new PointerByReference(), volume = new PointerByReference();
    check(RLDECON.rldecon_plan_create(psf, frame.shape, options, plan));
    try (FileChannel file = FileChannel.open(Path.of(words[2]), StandardOpenOption.WRITE,
             StandardOpenOption.CREATE, StandardOpenOption.TRUNCATE_EXISTING)) {
      long begun = System.nanoTime();
      check(RLDECON.rldecon_plan_run(plan.getValue(), frame, Integer.parseInt(words[6]), run, null));
      check(RLDECON.rldecon_plan_fetch_volume(plan.getValue(), volume));
      System.out.println((System.nanoTime() - begun) / 1e9);

      ByteBuffer samples = volume.getValue().getByteBuffer(0, bytesOf(psf.shape));
      while (samples.hasRemaining()) file.write(samples);
    } finally {
      RLDECON.rldecon_plan_destroy(plan.getValue());
    }
  }
}
