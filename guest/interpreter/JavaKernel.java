// A Java context: JShell, taking cells from the agent. language_kernel.h has the protocol.
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import jdk.jshell.EvalException;
import jdk.jshell.JShell;
import jdk.jshell.Snippet;
import jdk.jshell.SnippetEvent;
import sun.misc.Signal;

public class JavaKernel {
  private final JShell shell = JShell.builder().executionEngine("local").build();
  private final InputStream orders = new BufferedInputStream(new FileInputStream("/dev/fd/3"));
  private final OutputStream reports = new FileOutputStream("/dev/fd/4");
  private volatile boolean interrupted;
  private int count;

  private JavaKernel() throws IOException {
    for (String name : List.of("io", "math", "nio.file", "util", "util.function", "util.stream")) {
      shell.eval("import java." + name + ".*;");
    }
    Signal.handle(new Signal("INT"), signal -> {
      interrupted = true;
      shell.stop();
    });
  }

  public static void main(String[] arguments) throws IOException {
    new JavaKernel().serve();
  }

  // Java cannot change its environment, so variables that come later are system properties.
  private void serve() throws IOException {
    Map<String, String> replaced = new HashMap<>();  // For one cell. Null if there was none.
    send("\0");
    for (String order; (order = readOrder()) != null; ) {
      String[] parts = order.split(" ", 2);
      if (parts[0].equals("set") || parts[0].equals("once")) {
        String[] variable = parts[1].split("=", 2);
        String before = System.setProperty(variable[0], variable[1]);
        if (parts[0].equals("once")) replaced.put(variable[0], before);
      } else if (parts[0].equals("run")) {
        runCell(parts[1]);
        replaced.forEach((name, value) -> {
          if (value == null) System.clearProperty(name);
          else System.setProperty(name, value);
        });
        replaced.clear();
        send("\0");
      }
    }
  }

  private void runCell(String code) throws IOException {
    interrupted = false;
    send("{\"count\":" + ++count + "}\n");
    String value = null;
    while (!code.isBlank()) {
      var analysis = shell.sourceCodeAnalysis().analyzeCompletion(code);
      boolean whole = analysis.completeness().isComplete();
      List<SnippetEvent> events = shell.eval(whole ? analysis.source() : code);
      code = whole ? analysis.remaining() : "";
      if (interrupted) {
        reportError("Interrupted", "");
        return;
      }
      for (SnippetEvent event : events) {
        if (event.causeSnippet() != null) continue;
        if (reportFailure(event)) return;
        Snippet.SubKind kind = event.snippet().subKind();
        boolean shown = kind == Snippet.SubKind.TEMP_VAR_EXPRESSION_SUBKIND
            || kind == Snippet.SubKind.VAR_VALUE_SUBKIND;
        value = shown ? event.value() : null;
      }
    }
    if (value == null || value.isEmpty()) return;
    send("{\"display\":{\"main\":true,\"formats\":{\"text/plain\":" + quote(value) + "}}}\n");
  }

  private boolean reportFailure(SnippetEvent event) throws IOException {
    if (event.status() == Snippet.Status.REJECTED) {
      reportError("CompilationError", shell.diagnostics(event.snippet())
          .map(each -> each.getMessage(Locale.ROOT)).collect(Collectors.joining("\n")));
    } else if (event.exception() != null) {
      String name = event.exception() instanceof EvalException thrown
          ? thrown.getExceptionClassName() : event.exception().getClass().getSimpleName();
      reportError(name, String.valueOf(event.exception().getMessage()));
    }
    return event.status() == Snippet.Status.REJECTED || event.exception() != null;
  }

  private void reportError(String name, String value) throws IOException {
    send("{\"error\":{\"name\":" + quote(name) + ",\"value\":" + quote(value) + ",\"traceback\":"
        + quote(name + ": " + value) + "}}\n");
  }

  // The JDK has no JSON.
  private static String quote(String text) {
    StringBuilder quoted = new StringBuilder("\"");
    for (char c : text.toCharArray()) {
      quoted.append(c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", (int) c) : c);
    }
    return quoted.append('"').toString();
  }

  private String readOrder() throws IOException {
    ByteArrayOutputStream order = new ByteArrayOutputStream();
    int next;
    while ((next = orders.read()) > 0) order.write(next);
    return next < 0 ? null : order.toString(UTF_8);
  }

  private void send(String report) throws IOException {
    System.out.flush();
    reports.write(report.getBytes(UTF_8));
  }
}
