package rldecon.fiji;

import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import ij.IJ;
import ij.ImagePlus;
import ij.WindowManager;
import ij.util.Tools;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;

/** One run of the job library, with open images as its inputs and ImageJ's windows as its console. */
final class Job implements AutoCloseable {
  private static final String[] SEVERITIES = {"", "note: ", "warning: ", "error: "};

  private final JobLibrary library;
  private final Pointer handle;
  private final Map<String, JobLibrary.Option> table = new HashMap<>();
  /** JNA frees a callback once nothing in Java refers to it, so these are held until the end. */
  private final List<LentImage> lent = new ArrayList<>();
  private final JobLibrary.Callbacks callbacks = new JobLibrary.Callbacks();
  /** The image to deconvolve, unless that is a file. */
  private ImagePlus source;
  /** Null if the settings name the outputs. */
  private VolumeWindow window;

  Job(JobLibrary library) throws Problem {
    this.library = library;
    for (JobLibrary.Option option : JobLibrary.optionsOf(library)) {
      table.put(option.name, option);
      if (option.onByDefault != 0) table.put("no_" + option.name, option);
    }
    PointerByReference made = new PointerByReference();
    check(library.rldecon_job_create(made));
    handle = made.getValue();
    callbacks.progress = (done, total, user) -> advance(done, total);
    callbacks.message = (severity, line, user) -> log(SEVERITIES[severity] + line);
  }

  /** Throws CancellationException if Esc is pressed. */
  void run(List<Setting> settings) throws Problem, IOException {
    IJ.resetEscape();
    for (Setting setting : settings) give(setting);
    if (!hasAny(settings, "image")) {
      ImagePlus current = WindowManager.getCurrentImage();
      if (current == null) throw new Problem("No image is open. Open one, or give a file as the image.");
      lend("image", current);
    }
    if (!hasAny(settings, "output", "projections", "summary", "traces")) {
      window = new VolumeWindow(source);
      give(new Setting("output", window.file.getPath()));
    }

    JobLibrary.Result result = new JobLibrary.Result();
    int status = library.rldecon_job_run(handle, callbacks, result);
    String error = library.rldecon_job_last_error();
    IJ.showStatus("");
    if (status == JobLibrary.CANCELLED) throw new CancellationException();
    if (status == JobLibrary.OK || status == JobLibrary.FRAMES_FAILED) {
      if (hasAny(settings, "json", "dry_run")) log(result.report.trim());
      if (window != null && result.done > 0) window.show(result, channelIn(settings));
    }
    if (status != JobLibrary.OK) throw new Problem(error);
  }

  private static boolean hasAny(List<Setting> settings, String... options) {
    for (String option : options) {
      if (settings.stream().anyMatch(setting -> setting.option.equals(option))) return true;
    }
    return false;
  }

  private static int channelIn(List<Setting> settings) {
    return settings.stream().filter(setting -> setting.option.equals("channel"))
        .mapToInt(setting -> (int) Tools.parseDouble(setting.value)).findAny().orElse(0);
  }

  private void give(Setting setting) throws Problem {
    JobLibrary.Option option = table.get(setting.option);
    if (option == null) {
      throw new Problem("There is no option '" + setting.option
          + "'. A value with spaces goes in [brackets].");
    }
    if (setting.value == null && !option.type.equals("toggle")) {
      throw new Problem(option.name + " needs a value: " + option.name + "=" + option.valueName);
    }
    String value = setting.value == null ? "true" : setting.value;
    // background=10 is a level, even if a window is called 10.
    boolean isLevel = option.type.equals("number") && !Double.isNaN(Tools.parseDouble(value));
    ImagePlus image = option.takesImage == 0 || isLevel ? null : WindowManager.getImage(value);
    if (image != null) {
      lend(option.name, image);
    } else {
      check(library.rldecon_job_set(handle, setting.option, value));
    }
  }

  private void lend(String option, ImagePlus image) throws Problem {
    LentImage planes = new LentImage(image);
    if (!image.lockSilently()) throw new Problem(image.getTitle() + " is in use by another command.");
    lent.add(planes);
    check(library.rldecon_job_lend(handle, option, planes.describe()));
    if (source == null && option.equals("image")) source = image;
  }

  private static int advance(double done, long total) {
    if (total == 0) {
      IJ.showStatus(Plugin.NAME + ": preparing (Esc cancels)");
    } else {
      IJ.showStatus(Plugin.NAME + ": " + (int) (100 * done / total) + "% (Esc cancels)");
      IJ.showProgress(done / total);
    }
    return IJ.escapePressed() || Thread.currentThread().isInterrupted() ? 1 : 0;
  }

  private void log(String line) {
    IJ.log(Plugin.NAME + ": " + (window == null ? line : line.replace(window.file.getPath(), window.title)));
  }

  private void check(int status) throws Problem {
    if (status != JobLibrary.OK) throw new Problem(library.rldecon_job_last_error());
  }

  @Override
  public void close() {
    library.rldecon_job_destroy(handle);
    for (LentImage planes : lent) planes.image.unlock();
    if (window != null) window.removeFiles();
    IJ.showProgress(1.0);
  }
}
