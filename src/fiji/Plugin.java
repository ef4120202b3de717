package rldecon.fiji;

import ij.IJ;
import ij.Macro;
import ij.macro.Interpreter;
import ij.plugin.PlugIn;
import ij.plugin.frame.Recorder;
import java.awt.GraphicsEnvironment;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CancellationException;

/** Plugins > rldecon. It takes its settings from a macro, or else from the form. */
public final class Plugin implements PlugIn {
  static final String NAME = "rldecon";

  @Override
  public void run(String unused) {
    String macroOptions = Macro.getOptions();
    // The recorder mistakes psf_background for a second background, so MacroOptions writes the line.
    Recorder.disableCommandRecording();
    try {
      JobLibrary library = loadLibrary();
      List<Setting> settings;
      if (macroOptions != null || GraphicsEnvironment.isHeadless()) {
        settings = MacroOptions.parse(macroOptions == null ? "" : macroOptions);
      } else {
        settings = Form.ask(JobLibrary.optionsOf(library));
        MacroOptions.record(settings);
      }
      try (Job job = new Job(library)) {
        job.run(settings);
      }
    } catch (CancellationException cancelled) {
      IJ.showStatus(NAME + ": cancelled");
      stopMacro(Macro.MACRO_CANCELED);
    } catch (Problem problem) {
      complain(problem.getMessage());
    } catch (IOException error) {
      complain("The temporary folder cannot be used: " + error);
    }
  }

  private static JobLibrary loadLibrary() throws Problem {
    try {
      return JobLibrary.load();
    } catch (NoClassDefFoundError error) {
      throw new Problem("This plugin needs JNA 5, which Fiji ships. In plain ImageJ, put jna.jar "
          + "in the plugins folder.\n(" + error + ")");
    } catch (LinkageError error) {
      throw new Problem("The native library " + JobLibrary.FILE + " could not be loaded. It runs "
          + "on Linux.\nInstall rldecon with pip or from its .deb, run this, and restart Fiji:\n \n"
          + "    rldecon fiji FIJI_FOLDER\n \n"
          + error.getMessage());
    }
  }

  /** Shows a dialog, or prints where there are no windows, and stops the macro. */
  private static void complain(String message) {
    if (IJ.getInstance() == null) {
      IJ.log(NAME + ": error: " + message);
      stopMacro(message);
    } else {
      // ImageJ's dialog is as wide as the longest line.
      IJ.error(NAME, message.replaceAll("(.{80}\\S*) ", "$1\n"));
    }
  }

  /** Without a dialog. Macro.abort stops a script, but lets a macro go on. */
  private static void stopMacro(String reason) {
    Interpreter macro = Interpreter.getInstance();
    // IJ.run names its thread so. Any other macro that is running did not call us.
    if (macro != null && Thread.currentThread().getName().startsWith("Run$_")) {
      macro.setIgnoreErrors(true);
      macro.abort(reason);
    }
    Macro.abort();
  }
}
