mode <- readLines(file("stdin"), 1, warn = FALSE)
if (mode == "crash") stop(mode)
while (mode == "loop") {}
kept <- list()
while (mode == "hog") kept[[length(kept) + 1]] <- numeric(2^20) + 1
cat(mode, "\n", sep = "")
