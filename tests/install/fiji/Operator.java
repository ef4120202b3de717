import ij.Executer;
import ij.IJ;
import ij.ImageJ;
import ij.Menus;
import ij.gui.ImageWindow;
import ij.gui.MultiLineLabel;
import ij.plugin.frame.Recorder;
import java.awt.AWTEvent;
import java.awt.Component;
import java.awt.Container;
import java.awt.Dialog;
import java.awt.EventQueue;
import java.awt.GraphicsEnvironment;
import java.awt.Menu;
import java.awt.Rectangle;
import java.awt.Robot;
import java.awt.Toolkit;
import java.awt.Window;
import java.awt.event.KeyEvent;
import java.awt.event.WindowEvent;
import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.Collections;
import java.util.Hashtable;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.imageio.ImageIO;
import javax.swing.JButton;
import javax.swing.JCheckBox;
import javax.swing.JComboBox;
import javax.swing.JDialog;
import javax.swing.JLabel;
import javax.swing.JTextField;

/**
 * Starts ImageJ, and runs each line of its input as a macro. It prints what a user would see, and
 * then "end". Macros reach its public methods with call(), to do what a user's hands would.
 */
public class Operator {
  private static final BlockingQueue<JDialog> FORMS = new ArrayBlockingQueue<>(1);
  private static volatile long escapedAt;
  private static Thread command;
  private static JDialog form;
  private static Recorder recorder;

  public static void main(String[] unused) throws Exception {
    System.setOut(new PrintStream(System.out, true, "UTF-8"));
    if (GraphicsEnvironment.isHeadless()) {
      // Plain ImageJ keeps its commands in menus, which need a display. Fiji patches that away too.
      field(Menus.class, "pluginsTable")
          .set(null, new Hashtable<>(Collections.singletonMap("rldecon", "rldecon.fiji.Plugin")));
    } else {
      Toolkit.getDefaultToolkit().addAWTEventListener(Operator::notice, AWTEvent.WINDOW_EVENT_MASK);
      new ImageJ(null, ImageJ.EMBEDDED);
    }
    BufferedReader macros = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String macro; (macro = macros.readLine()) != null; ) {
      escapedAt = 0;
      String returned = IJ.runMacro(macro);
      if (escapedAt != 0) System.out.println("after Esc: " + (System.nanoTime() - escapedAt) / 1e9);
      if (returned != null) System.out.println("returned: " + returned);
      if (IJ.getLog() != null) {
        System.out.println(IJ.getLog());
        IJ.log("\\Clear");
      }
      System.out.println("end");
    }
    System.exit(0);
  }

  private static void notice(AWTEvent event) {
    if (event.getID() != WindowEvent.WINDOW_OPENED) return;
    Window window = (Window) event.getSource();
    if (window instanceof JDialog) FORMS.add((JDialog) window);
    if (window instanceof JDialog || !(window instanceof Dialog)) return;
    try {
      MultiLineLabel label = find(window, MultiLineLabel.class).findAny().get();
      Object lines = field(MultiLineLabel.class, "lines").get(label);
      System.out.println("dialog: " + String.join(" ", (String[]) lines));
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException(error);
    }
    dismiss(window);
  }

  /** AWT waits for ever for a dialog that is closed before its own event loop has begun. */
  private static void dismiss(Window dialog) {
    if (Arrays.toString(Thread.currentThread().getStackTrace()).contains("WaitDispatchSupport")) {
      dialog.dispose();
    } else {
      EventQueue.invokeLater(() -> dismiss(dialog));
    }
  }

  /** Picks Plugins > rldecon with the recorder open, and returns the names of the form's fields. */
  public static String openForm() throws Exception {
    Menu plugins = Menus.getImageJMenu("Plugins");
    String label = IntStream.range(0, plugins.getItemCount()).mapToObj(i -> plugins.getItem(i).getLabel())
        .filter("rldecon"::equals).findAny().get();
    recorder = new Recorder();
    command = new Thread(new Executer(label));
    command.start();
    form = FORMS.take();
    return String.join(" ", fields().map(Component::getName).toArray(String[]::new));
  }

  public static void fill(String name, String value) throws Exception {
    Component field = fields().filter(one -> one.getName().equals(name)).findAny().get();
    EventQueue.invokeAndWait(() -> {
      if (field instanceof JCheckBox) ((JCheckBox) field).setSelected(value.equals("true"));
      if (field instanceof JComboBox) ((JComboBox<?>) field).setSelectedItem(value);
      if (field instanceof JTextField) ((JTextField) field).setText(value);
    });
  }

  /** Returns what the recorder has written when the command ends. */
  public static String press(String button) throws Exception {
    JButton found = find(form, JButton.class).filter(one -> one.getText().equals(button)).findAny().get();
    EventQueue.invokeLater(found::doClick);
    command.join();
    String recorded = recorder.getText().trim();
    recorder.close();
    return recorded;
  }

  /** Takes the form, in the top left corner, and the image windows. */
  public static void photograph(String file) throws Exception {
    Robot robot = new Robot();
    Rectangle all = null;
    EventQueue.invokeAndWait(() -> {
      for (Window window : Window.getWindows()) {
        if (window != form && !(window instanceof ImageWindow)) window.setLocation(0, 800);
      }
      form.setLocation(0, 0);
    });
    for (Window window : Window.getWindows()) {
      if (window.isVisible() && (window == form || window instanceof ImageWindow)) {
        all = all == null ? window.getBounds() : all.union(window.getBounds());
      }
    }
    // The windows are painted once the display has told them that they are uncovered.
    robot.delay(700);
    ImageIO.write(robot.createScreenCapture(all), "png", new File(file));
  }

  /** Presses Esc once the status line shows that iterations have been done. */
  public static void pressEscapeDuringRun() {
    ImageJ window = IJ.getInstance();
    JLabel status = find(window, JLabel.class).findAny().get();
    new Thread(() -> {
      while (!status.getText().matches("rldecon: [1-9]\\d?%.*")) IJ.wait(5);
      escapedAt = System.nanoTime();
      EventQueue.invokeLater(() -> window.keyPressed(
          new KeyEvent(window, KeyEvent.KEY_PRESSED, 0, 0, KeyEvent.VK_ESCAPE, (char) KeyEvent.VK_ESCAPE)));
    }).start();
  }

  private static Stream<Component> fields() {
    return find(form, Component.class)
        .filter(one -> one.getName() != null && one.getName().matches("[a-z_]+"));
  }

  private static <T> Stream<T> find(Component root, Class<T> kind) {
    Component[] children = root instanceof Container ? ((Container) root).getComponents() : new Component[0];
    return Stream.concat(Stream.of(root).filter(kind::isInstance).map(kind::cast),
        Arrays.stream(children).flatMap(child -> find(child, kind)));
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
