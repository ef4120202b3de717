package rldecon.fiji;

import ij.IJ;
import ij.ImagePlus;
import ij.WindowManager;
import ij.io.OpenDialog;
import java.awt.BorderLayout;
import java.awt.Color;
import java.awt.Dimension;
import java.awt.EventQueue;
import java.awt.Font;
import java.awt.GridBagConstraints;
import java.awt.GridBagLayout;
import java.awt.Insets;
import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import javax.swing.JButton;
import javax.swing.JCheckBox;
import javax.swing.JComboBox;
import javax.swing.JComponent;
import javax.swing.JFileChooser;
import javax.swing.JLabel;
import javax.swing.JOptionPane;
import javax.swing.JPanel;
import javax.swing.JScrollPane;
import javax.swing.JTabbedPane;
import javax.swing.JTextField;

/**
 * A row for each option of the table: first those that most runs need, then a tab for each group.
 */
final class Form {
  private static final List<String> FIRST =
      Arrays.asList("image", "psf", "model", "auto", "iterations", "output");
  /** What the fields held the last time. A toggle holds "true" or "false". */
  private static final Map<String, String> REMEMBERED = new HashMap<>();

  private final JTabbedPane tabs = new JTabbedPane(JTabbedPane.LEFT);
  private final Map<String, JPanel> pages = new HashMap<>();
  private final Map<JobLibrary.Option, Supplier<String>> fields = new LinkedHashMap<>();
  private final String[] titles = WindowManager.getImageTitles();
  private final String current;

  /** Throws CancellationException if the user cancels. */
  static List<Setting> ask(List<JobLibrary.Option> table) {
    ImagePlus image = WindowManager.getCurrentImage();
    Supplier<List<Setting>> dialog =
        () -> new Form(table, image == null ? "" : image.getTitle()).show();
    List<Setting> settings = EventQueue.isDispatchThread()
        ? dialog.get()
        : CompletableFuture.supplyAsync(dialog, EventQueue::invokeLater).join();
    if (settings == null)
      throw new CancellationException();
    return settings;
  }

  private Form(List<JobLibrary.Option> table, String current) {
    this.current = current;
    String image = current;
    for (String title : titles) {
      if (looksLikePsf(current) && !looksLikePsf(title))
        image = title;
    }
    REMEMBERED.put("image", image);
    for (String title : titles) {
      if (!looksLikePsf(title) || title.equals(image))
        continue;
      // The last run's PSF stays, unless its window has been closed.
      String last = REMEMBERED.getOrDefault("psf", "");
      if (!Arrays.asList(titles).contains(last) && !new File(last).exists()) {
        REMEMBERED.put("psf", title);
      }
    }
    for (String name : FIRST) {
      for (JobLibrary.Option option : table) {
        if (option.name.equals(name))
          addRow("Deconvolve", option);
      }
    }
    for (JobLibrary.Option option : table) {
      if (!FIRST.contains(option.name))
        addRow(option.group, option);
    }
  }

  private static boolean looksLikePsf(String title) {
    return title.toLowerCase(Locale.ROOT).contains("psf");
  }

  /** Null if it is cancelled. */
  private List<Setting> show() {
    Object[] content = {tabs,
        "An empty field takes its default. With no psf, a z-stack's is made from the optics.",
        "With no output named, the volumes open in a window."};
    Object[] buttons = {"Deconvolve", "Cancel"};
    int answer = JOptionPane.showOptionDialog(IJ.getInstance(), content, Plugin.NAME,
        JOptionPane.OK_CANCEL_OPTION, JOptionPane.PLAIN_MESSAGE, null, buttons, buttons[0]);
    if (answer != 0)
      return null;
    List<Setting> settings = new ArrayList<>();
    fields.forEach((option, field) -> {
      // The spaces around a title are part of it.
      String value = Arrays.asList(titles).contains(field.get()) ? field.get() : field.get().trim();
      REMEMBERED.put(option.name, value);
      // A recorded macro then works on whichever image is current.
      if (value.equals(defaultOf(option)) || (option.name.equals("image") && value.equals(current)))
        return;
      boolean isBare = isToggle(option) && value.equals("true");
      settings.add(new Setting(option.name, isBare ? null : value));
    });
    return settings;
  }

  private static boolean isToggle(JobLibrary.Option option) {
    return option.type.equals("toggle");
  }

  private static String defaultOf(JobLibrary.Option option) {
    return isToggle(option) ? String.valueOf(option.onByDefault != 0) : "";
  }

  private void addRow(String group, JobLibrary.Option option) {
    JPanel page = pages.computeIfAbsent(group, this::addPage);
    GridBagConstraints cell = new GridBagConstraints();
    cell.gridy = 2 * fields.size();
    cell.anchor = GridBagConstraints.WEST;
    cell.insets = new Insets(6, 8, 0, 8);
    page.add(new JLabel(option.name), cell);
    cell.gridx = 1;
    cell.weightx = 1;
    cell.fill = GridBagConstraints.HORIZONTAL;
    page.add(fieldFor(option), cell);

    boolean isOffered = isToggle(option) || option.type.equals("inputs") || isChoice(option);
    JLabel help = new JLabel((isOffered ? "" : option.valueName + ":  ") + option.help);
    help.setFont(help.getFont().deriveFont(Font.PLAIN, help.getFont().getSize2D() - 1));
    help.setForeground(Color.GRAY);
    cell.gridy++;
    cell.insets = new Insets(0, 8, 0, 8);
    page.add(help, cell);
  }

  private JPanel addPage(String group) {
    JPanel rows = new JPanel(new GridBagLayout());
    JPanel page = new JPanel(new BorderLayout());
    page.add(rows, BorderLayout.NORTH);
    // The first page sets the height, and longer ones scroll.
    JScrollPane view = new JScrollPane(page) {
      private static final long serialVersionUID = 1;

      @Override
      public Dimension getPreferredSize() {
        Dimension size = super.getPreferredSize();
        int height = tabs.getComponentAt(0) == this ? size.height + 8 : 0;
        return new Dimension(size.width + getVerticalScrollBar().getPreferredSize().width, height);
      }
    };
    view.getVerticalScrollBar().setUnitIncrement(16);
    tabs.addTab(group.contains("optics") ? "The optics" : group, view);
    return rows;
  }

  private static boolean isChoice(JobLibrary.Option option) {
    return option.valueName.matches("[a-z0-9.|-]+");
  }

  private JComponent fieldFor(JobLibrary.Option option) {
    String value = REMEMBERED.getOrDefault(option.name, defaultOf(option));
    if (isToggle(option)) {
      JCheckBox box = new JCheckBox("", value.equals("true"));
      return enlist(option, box, () -> String.valueOf(box.isSelected()));
    }
    if (option.takesImage == 0 && !option.type.equals("path") && !isChoice(option)) {
      JTextField text = new JTextField(value, 1);
      return enlist(option, text, text::getText);
    }
    JComboBox<String> list = new JComboBox<>(isChoice(option) ? option.valueName.split("\\|")
            : option.takesImage != 0                          ? titles
                                                              : new String[0]);
    list.insertItemAt("", 0);
    // Channels may differ, as in widefield/transmitted.
    list.setEditable(!isChoice(option) || option.name.equals("microscope"));
    list.setSelectedItem(value);
    // Otherwise a long title would widen the form.
    list.setPrototypeDisplayValue(" ");
    Supplier<String> text =
        () -> (list.isEditable() ? list.getEditor().getItem() : list.getSelectedItem()).toString();
    if (isChoice(option))
      return enlist(option, list, text);

    JButton browse = new JButton("File...");
    browse.addActionListener(event -> {
      JFileChooser chooser = new JFileChooser(OpenDialog.getDefaultDirectory());
      chooser.setFileSelectionMode(JFileChooser.FILES_AND_DIRECTORIES);
      if (chooser.showDialog(tabs, "Choose") == JFileChooser.APPROVE_OPTION) {
        list.setSelectedItem(chooser.getSelectedFile().getPath());
      }
    });
    JPanel both = new JPanel(new BorderLayout(4, 0));
    both.add(enlist(option, list, text));
    both.add(browse, BorderLayout.EAST);
    return both;
  }

  private JComponent enlist(JobLibrary.Option option, JComponent field, Supplier<String> text) {
    field.setName(option.name);
    field.getAccessibleContext().setAccessibleName(option.name);
    fields.put(option, text);
    return field;
  }
}
