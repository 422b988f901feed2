# An R context, taking cells from the agent. language_kernel.h has the protocol.
# Its own names are kept out of the global environment, which is the cells'.
local({
  orders <- file("/dev/fd/3", "rb", raw = TRUE)
  reports <- file("/dev/fd/4", "wb", raw = TRUE)
  plots <- tempfile("plots")
  dir.create(plots)
  count <- 0
  options(warn = 1, device = function(...) png(tempfile("", plots, "-%03d.png"), 640, 480))

  as_json <- function(value) {
    if (is.list(value)) {
      members <- paste0('"', names(value), '":', vapply(value, as_json, ""), collapse = ",")
      return(paste0("{", members, "}"))
    }
    if (!is.character(value)) return(tolower(format(value, scientific = FALSE)))
    text <- iconv(paste(value, collapse = "\n"), "UTF-8", "UTF-8", "?")
    text <- gsub('(["\\\\])', "\\\\\\1", text)
    for (code in 1:31) text <- gsub(intToUtf8(code), sprintf("\\u%04x", code), text, fixed = TRUE)
    paste0('"', text, '"')
  }

  send <- function(bytes) {
    flush(stdout())
    writeBin(bytes, reports)
    flush(reports)
  }
  report <- function(...) send(charToRaw(paste0(as_json(list(...)), "\n")))
  report_error <- function(name, value) {
    report(error = list(name = name, value = value, traceback = paste0(name, ": ", value)))
  }

  read_order <- function() {
    bytes <- raw(0)
    while (length(byte <- readBin(orders, "raw")) == 1 && byte != 0) bytes[length(bytes) + 1] <- byte
    if (length(byte) == 0) quit()
    enc2utf8(rawToChar(bytes))
  }

  cut_at <- function(text, separator) {
    regmatches(text, regexpr(separator, text, fixed = TRUE), invert = TRUE)[[1]]
  }
  set_variable <- function(name, value) {
    if (is.na(value)) Sys.unsetenv(name) else do.call(Sys.setenv, setNames(list(value), name))
  }

  evaluate <- function(code) {
    expressions <- parse(text = code, keep.source = FALSE)
    for (i in seq_along(expressions)) {
      result <- withVisible(eval(expressions[[i]], globalenv()))
      if (!result$visible) next
      text <- capture.output(print(result$value))
      if (i < length(expressions)) {
        writeLines(text)
      } else if (length(text) > 0) {
        report(display = list(main = TRUE, formats = list("text/plain" = text)))
      }
    }
  }

  show_plots <- function() {
    for (device in dev.list()) {
      if (startsWith(c(attr(.Devices[[device]], "filepath"), "")[1], plots)) dev.off(device)
    }
    for (plot in list.files(plots, full.names = TRUE)) {
      encoded <- system2("base64", c("-w0", shQuote(plot)), stdout = TRUE)
      formats <- list("image/png" = paste(encoded, collapse = ""), "text/plain" = "<plot>")
      report(display = list(main = FALSE, formats = formats))
      unlink(plot)
    }
  }

  run_cell <- function(code) {
    # One that came too late for the last cell.
    tryCatch(allowInterrupts(Sys.sleep(0.001)), interrupt = identity)
    report(count = count <<- count + 1)
    tryCatch(
      allowInterrupts(evaluate(code)),
      interrupt = function(condition) report_error("Interrupted", ""),
      error = function(condition) report_error(class(condition)[1], conditionMessage(condition))
    )
    show_plots()
  }

  suspendInterrupts({
    replaced <- list()
    send(as.raw(0))
    repeat {
      order <- cut_at(read_order(), " ")
      if (order[1] %in% c("set", "once")) {
        variable <- cut_at(order[2], "=")
        if (order[1] == "once") replaced[[variable[1]]] <- Sys.getenv(variable[1], NA)
        set_variable(variable[1], variable[2])
      } else if (order[1] == "run") {
        run_cell(order[2])
        for (name in names(replaced)) set_variable(name, replaced[[name]])
        replaced <- list()
        send(as.raw(0))
      }
    }
  })
}, envir = new.env(parent = parent.env(globalenv())))
