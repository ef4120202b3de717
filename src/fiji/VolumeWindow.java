package rldecon.fiji;

import ij.CompositeImage;
import ij.IJ;
import ij.ImagePlus;
import ij.WindowManager;
import ij.io.Opener;
import ij.measure.Calibration;
import ij.process.LUT;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.concurrent.CancellationException;

/**
 * Shows a job's volumes. They come through a temporary ImageJ TIFF, which brings their axes, their
 * voxel size and the record of how they were made.
 */
final class VolumeWindow {
  final File file;
  final String title;
  /** Null if the input is a file. */
  private final ImagePlus source;
  private boolean virtual;

  VolumeWindow(ImagePlus source) throws IOException {
    this.source = source;
    file = Files.createTempDirectory("rldecon-").resolve("volumes.tif").toFile();
    String stem =
        source == null ? "" : source.getTitle().replaceFirst("(\\.ome)?\\.[a-zA-Z]\\w{1,3}$", "") + "-";
    // ImageJ's makeUniqueName does not see the images of batch mode.
    String unused = stem + "rldecon";
    for (int n = 1; WindowManager.getImage(unused) != null; n++) unused = stem + "rldecon-" + n;
    title = unused;
  }

  /** `channel` is the one that the job picked, from 0, if it picked one. */
  void show(JobLibrary.Result result, int channel) throws Problem {
    // ImageJ opens only the first planes of a stack that is too large for its memory.
    Runtime java = Runtime.getRuntime();
    virtual = file.length() > 0.8 * (java.maxMemory() - java.totalMemory() + java.freeMemory());
    ImagePlus volumes = virtual
        ? IJ.openVirtual(file.getPath())
        : new Opener().openTiff(file.getParent() + File.separator, file.getName());
    if (volumes == null && IJ.escapePressed()) throw new CancellationException();
    if (volumes == null) throw new Problem("ImageJ could not open the volumes. Name an output file.");
    if (virtual) IJ.log(Plugin.NAME + ": " + title + " is a virtual stack, which lasts until Fiji quits");
    volumes.setTitle(title);
    volumes.setFileInfo(null);
    calibrate(volumes, result);
    volumes.show();
    volumes.setPosition(1, (volumes.getNSlices() + 1) / 2, 1);
    if (source != null) copyColours(volumes, channel);
    if (volumes.isComposite()) {
      ((CompositeImage) volumes).resetDisplayRanges();
    } else {
      volumes.resetDisplayRange();
    }
    volumes.updateAndDraw();
  }

  private void copyColours(ImagePlus volumes, int channel) {
    if (volumes.isComposite()) {
      ((CompositeImage) volumes).copyLuts(source);
      return;
    }
    // A hyperstack that is no composite has one for all its channels.
    LUT[] luts = source.getLuts();
    volumes.setLut((LUT) luts[Math.min(channel, luts.length - 1)].clone());
  }

  private void calibrate(ImagePlus volumes, JobLibrary.Result result) {
    Calibration own = volumes.getCalibration();
    Calibration given = source == null ? new Calibration() : source.getCalibration();
    if (given.scaled() && !own.scaled()) {
      // The library took it for no calibration, but coordinates must still agree with the source's.
      own.pixelWidth = given.pixelWidth;
      own.pixelHeight = given.pixelHeight;
      own.pixelDepth = given.pixelDepth;
      own.setUnit(given.getUnit());
    }
    if (own.frameInterval == 0) {
      own.frameInterval = given.frameInterval;
      own.setTimeUnit(given.getTimeUnit());
    }
    // A file's position has come with the volumes.
    if (source == null && (own.xOrigin != 0 || own.yOrigin != 0 || own.zOrigin != 0)) return;
    // A voxel keeps its coordinates when a support or a crop cuts the volume.
    own.xOrigin = given.xOrigin - result.cornerX;
    own.yOrigin = given.yOrigin - result.cornerY;
    own.zOrigin = given.zOrigin - result.cornerZ;
  }

  void removeFiles() {
    File folder = file.getParentFile();
    if (virtual) {
      // Java deletes these in the reverse order.
      folder.deleteOnExit();
      file.deleteOnExit();
      return;
    }
    File[] files = folder.listFiles();
    for (File made : files == null ? new File[0] : files) made.delete();
    folder.delete();
  }
}
