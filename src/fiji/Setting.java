package rldecon.fiji;

/** An option and its value. */
final class Setting {
  final String option;
  /** The text that the flag would take, the title of an open image, or null to turn a toggle on. */
  final String value;

  Setting(String option, String value) {
    this.option = option;
    this.value = value;
  }
}
