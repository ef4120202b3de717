package rldecon.fiji;

import ij.macro.Interpreter;
import ij.plugin.frame.Recorder;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads and writes "psf=[my psf.tif] resume". ImageJ's own reader needs a dialog to go with it, passes
 * over misspelt keys, and finds the key background in psf_background.
 */
final class MacroOptions {
  private static final Pattern SETTING = Pattern.compile("\\s*(?:--)?([\\w-]+)(?:=(?:"
      + "\\[((?:[^\\[\\]]++|\\[[^\\[\\]]*+\\])*+)\\]" // in brackets, with pairs of them inside
      + "|\\[(.*?)\\]" // in brackets, with a lone one inside
      + "|'(.*?)'"
      + "|&(\\w+)" // a macro's variable
      + "|(?!\\[)(\\S*)))?(?:\\s+|$)");
  private static final int VARIABLE = 5;

  private MacroOptions() {}

  static List<Setting> parse(String text) throws Problem {
    List<Setting> settings = new ArrayList<>();
    String options = text.trim();
    Matcher match = SETTING.matcher(options);
    for (int at = 0; at < options.length(); at = match.end()) {
      if (!match.region(at, options.length()).lookingAt()) {
        throw new Problem("The options cannot be read from '" + options.substring(at)
            + "' on. Write them as in: psf=[my psf.tif] iterations=30 resume");
      }
      String value = valueOf(match);
      String option = match.group(1).toLowerCase(Locale.ROOT).replace('-', '_');
      settings.add(new Setting(option, value));
    }
    return settings;
  }

  /** Null for a bare key. */
  private static String valueOf(Matcher match) throws Problem {
    String variable = match.group(VARIABLE);
    if (variable != null) {
      Interpreter macro = Interpreter.getInstance();
      String value = macro == null ? null : macro.getVariableAsString(variable);
      if (value == null) throw new Problem("The macro has no variable " + variable + ".");
      // A macro's numbers are all doubles, and 5.0 is not a number of iterations.
      return value.replaceFirst("^(\\d+)\\.0$", "$1");
    }
    for (int group = 2; group <= match.groupCount(); group++) {
      if (match.group(group) != null) return match.group(group);
    }
    return null;
  }

  /** Tells the macro recorder, if it is open. */
  static void record(List<Setting> settings) {
    if (!Recorder.record) return;
    StringJoiner options = new StringJoiner(" ");
    for (Setting setting : settings) {
      String value = setting.value;
      boolean plain = value == null || value.matches("[^\\s\\['&]\\S*");
      options.add(setting.option + (value == null ? "" : plain ? "=" + value : "=[" + value + "]"));
    }
    String literal = options.toString().replace("\\", "\\\\").replace("\"", "\\\"");
    Recorder.recordString((Recorder.scriptMode() ? "IJ." : "") + "run(\"" + Plugin.NAME + "\", \""
        + literal + "\");\n");
  }
}
