package rldecon.fiji;

import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import ij.IJ;
import ij.ImagePlus;
import ij.ImageStack;
import ij.io.FileInfo;
import ij.measure.Calibration;
import java.util.regex.Pattern;

/** Serves an open image a plane at a time, so that it is never copied and a virtual stack stays on disk. */
final class LentImage implements JobLibrary.Reader {
  private static final Pattern DEPTH_OF_ONE =
      Pattern.compile("(\nspacing=|PhysicalSizeZ=\")1(\\.0*)?[\n\"]");

  final ImagePlus image;
  private final ImageStack stack;
  /** The library's buffers are made for this, even if the image is converted meanwhile. */
  private final int bits;
  /** ImageJ stores such samples with 32768 added. */
  private final boolean signed;

  LentImage(ImagePlus image) throws Problem {
    if (image.getBitDepth() == 24) {
      throw new Problem(image.getTitle() + " is an RGB image. Make channels of its colours first, "
          + "with Image > Color > Make Composite.");
    }
    this.image = image;
    stack = image.getStack();
    bits = image.getBitDepth();
    signed = image.getLocalCalibration().isSigned16Bit();
  }

  JobLibrary.Array describe() {
    long[] shape = {image.getNFrames(), image.getNSlices(), image.getNChannels(), image.getHeight(),
        image.getWidth()};
    JobLibrary.Array array = new JobLibrary.Array();
    array.rank = shape.length;
    array.shape = new Memory((long) Long.BYTES * shape.length);
    array.shape.write(0, shape, 0, shape.length);
    array.axes = "TZCYX";
    array.type = bits == 32 ? "float32" : signed ? "int16" : "uint" + bits;
    array.name = image.getTitle();
    Calibration calibration = image.getCalibration();
    if (image.getNSlices() > 1 && !hasPlaceholderDepth(image)) {
      array.z.set(Math.abs(calibration.pixelDepth), calibration.getZUnit());
    }
    array.y.set(calibration.pixelHeight, calibration.getYUnit());
    array.x.set(calibration.pixelWidth, calibration.getXUnit());
    array.frameInterval.set(calibration.frameInterval, calibration.getTimeUnit());
    array.reader = this;
    return array;
  }

  /**
   * ImageJ has a depth of 1 for every stack that was never given one, in the unit of its
   * pixels. A true 1 is in the header, which Bio-Formats keeps as OME-XML.
   */
  private static boolean hasPlaceholderDepth(ImagePlus image) {
    FileInfo file = image.getOriginalFileInfo();
    boolean isStated = file != null && file.description != null
        && DEPTH_OF_ONE.matcher(file.description).find();
    return image.getCalibration().pixelDepth == 1 && !isStated;
  }

  @Override
  public int invoke(long plane, long top, long left, long height, long width, Pointer samples, Pointer user) {
    try {
      Object pixels = stack.getPixels((int) plane + 1);
      if (pixels == null) throw new IllegalStateException("it has been closed");
      for (long y = 0; y < height; y++) {
        copyRow(pixels, (int) ((top + y) * stack.getWidth() + left), (int) width, samples, y * width);
      }
      return 0;
    } catch (Throwable error) {
      // JNA would swallow it and return 0, which means success.
      IJ.log(Plugin.NAME + ": " + image.getTitle() + ": " + error);
      return 1;
    }
  }

  private void copyRow(Object pixels, int first, int count, Pointer samples, long place) {
    if (bits == 8) {
      samples.write(place, (byte[]) pixels, first, count);
    } else if (bits == 32) {
      samples.write(place * Float.BYTES, (float[]) pixels, first, count);
    } else if (signed) {
      short[] row = new short[count];
      for (int x = 0; x < count; x++) row[x] = (short) (((short[]) pixels)[first + x] - 32768);
      samples.write(place * Short.BYTES, row, 0, count);
    } else {
      samples.write(place * Short.BYTES, (short[]) pixels, first, count);
    }
  }
}
