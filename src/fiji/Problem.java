package rldecon.fiji;

/** What stops a run, in words for the user. */
final class Problem extends Exception {
  private static final long serialVersionUID = 1;

  Problem(String message) {
    super(message);
  }
}
