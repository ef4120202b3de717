package rldecon.fiji;

import com.sun.jna.Callback;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import com.sun.jna.Structure.FieldOrder;
import com.sun.jna.ptr.PointerByReference;
import ij.Menus;
import java.io.IOException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** rldecon/job.h, as JNA sees it. */
public interface JobLibrary extends Library {
  String FILE = "librldecon_job.so.1";
  int API_VERSION = 2;
  int OK = 0, CANCELLED = 1, FRAMES_FAILED = 7;

  String rldecon_job_last_error();
  Option rldecon_job_option_at(int index);
  int rldecon_job_create(PointerByReference job);
  void rldecon_job_destroy(Pointer job);
  int rldecon_job_set(Pointer job, String option, String value);
  int rldecon_job_lend(Pointer job, String option, Array array);
  int rldecon_job_run(Pointer job, Callbacks callbacks, Result result);

  /** Throws UnsatisfiedLinkError. */
  static JobLibrary load() {
    if (Menus.getPlugInsPath() != null) {
      // `rldecon fiji` leaves a link. The library finds those that it needs from its real folder.
      try {
        Path library = Paths.get(Menus.getPlugInsPath(), FILE).toRealPath();
        NativeLibrary.addSearchPath(FILE, library.getParent().toString());
      } catch (IOException absent) {
        // It may still be among the system's libraries.
      }
    }
    for (String folder : new String[] {"/.local/lib", "/.local/lib64"}) {
      NativeLibrary.addSearchPath(FILE, System.getProperty("user.home") + folder);
    }
    Map<String, Object> options = new HashMap<>();
    options.put(OPTION_STRING_ENCODING, "UTF-8");
    // RTLD_NOW, without RTLD_GLOBAL: a missing symbol is then an error here and not a crash later,
    // and our HDF5 is not mixed with Fiji's.
    options.put(OPTION_OPEN_FLAGS, 2);
    return Native.load(FILE, JobLibrary.class, options);
  }

  /** The option table, in the order of the help. */
  static List<Option> optionsOf(JobLibrary library) {
    List<Option> table = new ArrayList<>();
    for (Option row; (row = library.rldecon_job_option_at(table.size())) != null; ) table.add(row);
    return table;
  }

  @FieldOrder({"name", "type", "valueName", "help", "group", "takesImage", "onByDefault"})
  class Option extends Structure {
    public String name, type, valueName, help, group;
    public int takesImage, onByDefault;
  }

  @FieldOrder({"value", "unit"})
  class Quantity extends Structure {
    public double value;
    public String unit;

    void set(double itsValue, String itsUnit) {
      value = itsValue;
      unit = itsUnit;
    }
  }

  @FieldOrder({"version", "rank", "shape", "axes", "type", "name", "z", "y", "x", "frameInterval",
      "data", "reader", "user"})
  class Array extends Structure {
    public int version = API_VERSION, rank;
    public Pointer shape;
    public String axes, type, name;
    public Quantity z, y, x, frameInterval;
    public Pointer data;
    public Reader reader;
    public Pointer user;
  }

  @FieldOrder({"version", "progress", "message", "user"})
  class Callbacks extends Structure {
    public int version = API_VERSION;
    public Progress progress;
    public Message message;
    public Pointer user;
  }

  @FieldOrder({"version", "done", "skipped", "failed", "cornerZ", "cornerY", "cornerX", "report"})
  class Result extends Structure {
    public int version = API_VERSION;
    public long done, skipped, failed, cornerZ, cornerY, cornerX;
    public String report;
  }

  interface Reader extends Callback {
    int invoke(long plane, long top, long left, long height, long width, Pointer samples, Pointer user);
  }

  interface Progress extends Callback {
    int invoke(double done, long total, Pointer user);
  }

  interface Message extends Callback {
    void invoke(int severity, String line, Pointer user);
  }
}
